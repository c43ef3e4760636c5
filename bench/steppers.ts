// The contenders for a training step: normalisation, forward, backward and SGD with momentum, on one random batch.

import { environmentFor, recordedRuntime } from '../node/backends/tensorflow/runtime.ts';
import { buildNetwork, countParameters, type Network } from '../src/models/network.ts';
import { findModel } from '../src/models/registry.ts';
import { grouped } from '../src/report/format.ts';
import { SYNTHETIC_CLASSES, WARM_UP_STEPS } from '../src/train/synthetic.ts';
import { type Argument, builtScript, type Command, node, python, resident, tandem } from './processes.ts';
import type { Contender, Sample } from './rounds.ts';

export interface Step {
  readonly model: string;
  readonly size: number;
  readonly batchSize: number;
  /** A turn is the whole number of steps that comes nearest to this. */
  readonly seconds: number;
  /** The forward pass alone, as in evaluation. */
  readonly forward?: boolean;
}

/** To a request for a number of steps. */
export interface StepAnswer extends Omit<Sample, 'value'> {
  readonly imagesPerSecond: number;
  /** Only peers tell. */
  readonly parameters?: number;
}

export function networkOf({ model, size }: Step): Network {
  return buildNetwork(findModel(model), [size, size], { classes: SYNTHETIC_CLASSES, dropout: 0 });
}

function requireSameModel(step: Step, theirs: number): void {
  const ours = countParameters(networkOf(step).tensors);
  if (theirs !== ours)
    throw new Error(`its ${step.model} has ${grouped(theirs)} parameters, and Tandem's ${grouped(ours)}`);
}

export function stepper(name: string, step: Step, command: Command): Contender {
  const { ask, stop } = resident<StepAnswer>(command);
  let speed = 0;
  async function time(steps: number): Promise<Sample> {
    const { imagesPerSecond, parameters, peakMemoryBytes, deviceMemoryBytes, description } = await ask(steps);
    if (parameters !== undefined) requireSameModel(step, parameters);
    speed = imagesPerSecond;
    return { value: speed, peakMemoryBytes, deviceMemoryBytes, description };
  }
  return {
    name,
    async warmUp() {
      for (let done = 0; done < WARM_UP_STEPS; done++) await time(1);
    },
    measure: () => time(Math.max(1, Math.round((step.seconds * speed) / step.batchSize))),
    stop,
  };
}

export function tandemStepper(step: Step, ...hardware: Argument[]): Contender {
  const work = [
    '--model',
    step.model,
    '--size',
    step.size,
    '--batch-size',
    step.batchSize,
    ...(step.forward ? ['--forward'] : []),
  ];
  return stepper('Tandem', step, tandem('bench', ...work, ...hardware, '--on-request'));
}

export interface PyTorchForm {
  readonly name: string;
  readonly device?: 'cpu' | 'cuda';
  readonly compiled?: boolean;
  readonly keepsMemory?: boolean;
  readonly channelsLast?: boolean;
  readonly tf32?: boolean;
}

/** By default glibc maps each large block anew, and every page of it faults again. */
const KEEPING_MALLOC = { MALLOC_MMAP_MAX_: '0', MALLOC_TRIM_THRESHOLD_: String(2 ** 40) };

export function pytorchStepper(step: Step, { name, keepsMemory, ...form }: PyTorchForm): Contender {
  const options = { forward: false, ...step, device: 'cpu', compiled: false, channelsLast: true, tf32: true, ...form };
  return stepper(name, step, python('pytorch_step.py', options, keepsMemory ? KEEPING_MALLOC : {}));
}

export function onnxStepper(step: Step): Contender {
  return stepper('ONNX Runtime', step, python('onnx_forward.py', step, KEEPING_MALLOC));
}

export function tfjsStepper(step: Step, platform: 'node' | 'webgpu'): Contender {
  const runtime = platform === 'node' && recordedRuntime();
  const env = runtime ? { ...environmentFor(runtime), CUDA_VISIBLE_DEVICES: '-1' } : {};
  const command = node(builtScript('peers/tfjs-step.js'), platform, JSON.stringify(step));
  return stepper('tfjs-layers', step, { ...command, env });
}
