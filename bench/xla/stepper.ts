// The CUDA step without TensorFlow: its HLO, run by JAX's client.

import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { syntheticInputs, syntheticState } from '../../src/train/synthetic.ts';
import { temporaryFolder } from '../folders.ts';
import { python } from '../processes.ts';
import type { Contender } from '../rounds.ts';
import { specOf } from '../spec.ts';
import { type Step, stepper } from '../steppers.ts';
import type { ExportedStep, XlaStep } from './export.ts';

/** `file` holds the exported step as JSON. */
export function xlaStepper(step: Step, xlaStep: XlaStep, file: string): Contender {
  const { parameters }: ExportedStep = JSON.parse(readFileSync(file, 'utf8'));
  const { spec, settings } = specOf(xlaStep);
  const given = { state: syntheticState(spec, settings), input: syntheticInputs(spec, step.batchSize)(0) };
  const values = join(temporaryFolder(), 'values');
  const lengths = parameters.map(({ kind, name }) => {
    // The optimizer's state starts as zeros.
    const array = given[kind][name] ?? new Uint8Array();
    appendFileSync(values, new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return array.length;
  });
  // Else JAX takes most of the card, which the peers share.
  const env = { XLA_PYTHON_CLIENT_PREALLOCATE: 'false' };
  return stepper('Tandem', step, python('xla_step.py', { file, values, lengths, batchSize: step.batchSize }, env));
}
