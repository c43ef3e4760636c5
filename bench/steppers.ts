// The contenders for a training step: normalisation, forward, backward and SGD with momentum, on one random batch.

import { environmentFor, recordedRuntime } from '../node/host/backends/tensorflow/runtime.ts';
import type { KernelTime } from '../src/backends/backend.ts';
import { buildNetwork, countParameters, type Network } from '../src/models/network.ts';
import { findModel } from '../src/models/registry.ts';
import { SYNTHETIC_CLASSES, WARM_UP_STEPS } from '../src/train/synthetic.ts';
import { grouped } from '../src/util/format.ts';
import { type Arithmetic, requireSameLosses } from './losses.ts';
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
  /** By default, fp32. */
  readonly arithmetic?: Arithmetic;
  /** What Tandem's first steps must give. */
  readonly losses?: readonly number[];
  readonly isProfiled?: boolean;
}

/** To a request for a number of steps. */
export interface StepAnswer extends Omit<Sample, 'value'> {
  readonly imagesPerSecond: number;
  /** Only peers tell. */
  readonly parameters?: number;
  /** Only Tandem's step tells. */
  readonly loss?: number;
  /** The whole answer to a request for the profile. */
  readonly kernels?: readonly KernelTime[];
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
  const losses: number[] = [];
  let speed = 0;
  async function time(steps: number): Promise<Sample> {
    const { imagesPerSecond, parameters, loss, peakMemoryBytes, deviceMemoryBytes, description } = await ask(steps);
    if (parameters !== undefined) requireSameModel(step, parameters);
    if (step.losses && loss !== undefined && losses.length < step.losses.length) losses.push(loss);
    speed = imagesPerSecond;
    return { value: speed, peakMemoryBytes, deviceMemoryBytes, description, ...(losses.length > 0 && { losses }) };
  }
  async function warmUp(): Promise<void> {
    for (let done = 0; done < Math.max(WARM_UP_STEPS, step.losses?.length ?? 0); done++) await time(1);
    if (losses.length > 0) requireSameLosses(losses, step.losses!, step.arithmetic ?? 'fp32');
  }
  return {
    name,
    compile: () => ask('compile'),
    warmUp,
    measure: () => time(Math.max(1, Math.round((step.seconds * speed) / step.batchSize))),
    ...(step.isProfiled && { profile: async () => (await ask('profile')).kernels }),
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
    ...(step.arithmetic === 'mixed' ? ['--precision', 'mixed'] : []),
    ...(step.forward ? ['--forward'] : []),
  ];
  const name = step.arithmetic === 'mixed' ? 'Tandem, mixed' : 'Tandem';
  return stepper(name, step, tandem('bench', ...work, ...hardware, '--on-request'));
}

export interface PyTorchForm {
  readonly name: string;
  readonly device?: 'cpu' | 'cuda';
  readonly compiled?: boolean;
  readonly keepsMemory?: boolean;
  readonly channelsLast?: boolean;
}

/** Which layout suits cuDNN depends on the card and on the arithmetic, so both run. */
export const CUDA_FORMS: readonly PyTorchForm[] = [
  { name: 'Channels last', device: 'cuda' },
  { name: 'Channels first', device: 'cuda', channelsLast: false },
  { name: 'With torch.compile', device: 'cuda', compiled: true },
];

/** By default glibc maps each large block anew, and every page of it faults again. */
export const KEEPING_MALLOC = { MALLOC_MMAP_MAX_: '0', MALLOC_TRIM_THRESHOLD_: String(2 ** 40) };

export function pytorchStepper(step: Step, { name, keepsMemory, ...form }: PyTorchForm): Contender {
  const options = {
    forward: false,
    arithmetic: 'fp32',
    ...step,
    device: 'cpu',
    compiled: false,
    channelsLast: true,
    ...form,
  };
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
