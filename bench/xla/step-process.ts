// Starts a step under TensorFlow's XLA on the CPU, whose dumps `exportStep` waits for. Arguments: the step, and a folder.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { compileSession } from '../../node/host/backends/tensorflow/session.ts';
import { zeroInputs } from '../../src/backends/backend.ts';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { programSet } from '../../src/graph/program.ts';
import { stepProgram } from '../../src/train/programs/programs.ts';
import { specOf } from '../spec.ts';
import type { StepNames, XlaStep } from './export.ts';

const step: XlaStep = JSON.parse(process.argv[2]!);
const program = stepProgram(specOf(step).spec, step.batchSize);
const set = programSet({ step: program }, step.precision);
const options = { xla: true, fusesAttention: !step.isForCpu };
const { feeds, fetches } = lowerProgramSet(set, CPU, options).programs.step!;
const names: StepNames = { feeds, loss: fetches.loss!, written: Object.keys(program.writes) };
writeFileSync(join(process.argv[3]!, 'names.json'), JSON.stringify(names));
const compiled = await compileSession(loadBinding(installedRuntime()), set, [CPU], options);
await compiled.run('step', zeroInputs(program));
