// A few steps of a small network on fixed images, for comparing one way of computing with another.

import type { Backend } from '../backends/backend.ts';
import { add, relu } from '../graph/expression.ts';
import { type Precision, programSet } from '../graph/program.ts';
import { classifier } from '../models/heads.ts';
import { initialValues } from '../models/initialise.ts';
import { isParameter } from '../models/layer.ts';
import { conv, convNorm, elementwise, maxPool } from '../models/layers.ts';
import type { Model } from '../models/model.ts';
import type { Settings } from '../settings/settings.ts';
import { DEFAULTS } from '../settings/settings.ts';
import { hash, Random } from '../util/random.ts';
import { batchInputs, evaluateProgram, stepInputs, stepProgram } from './programs/programs.ts';
import { paddedBatch } from './programs/replicas.ts';
import { trainingSpec } from './run/run.ts';

interface TrialOptions {
  readonly precision: Precision;
  /** Replicas each normalise their own share, so only a network without batch norm trains on them as on one device. */
  readonly hasBatchNorm: boolean;
}

interface TrialResult {
  readonly losses: readonly number[];
  /** Of every weight, from the first step to the last. */
  readonly changes: readonly number[];
  /** After the last step. With replicas, each gives a part, from its own copy of the weights. */
  readonly logits: readonly number[];
}

const [STEPS, BATCH, SIDE, CLASSES, RATE] = [3, 16, 24, 8, 0.01];

/** One of each kind of layer that a device has its own kernels for. */
function smallModel(hasBatchNorm: boolean): Model['architecture'] {
  const block: typeof convNorm = (x, names, options) =>
    hasBatchNorm ? convNorm(x, names, options, relu) : elementwise([conv(x, names[0], options)], relu);
  return (pixels, head) => {
    const stem = maxPool(block(pixels, ['conv1', 'bn1'], { channels: 16, kernel: 3, stride: 2 }), 'pool', {
      kernel: 3,
      stride: 2,
    });
    const depthwise = block(stem, ['conv2', 'bn2'], { channels: 16, kernel: 3, groups: 16 });
    const grouped = block(depthwise, ['conv3', 'bn3'], { channels: 16, kernel: 3, groups: 2 });
    const wide = block(elementwise([stem, grouped], add), ['conv4', 'bn4'], { channels: 32, kernel: 1 });
    return classifier(wide, 'fc', head);
  };
}

/** `size` may be larger than `BATCH`, and the places beyond do not count. */
function batchAt(step: number, size: number): { pixels: Uint8Array; labels: Int32Array; weights: Float32Array } {
  const random = new Random(hash('trial', step));
  const labels = new Int32Array(size).map((_, place) => hash('label', step, place) % CLASSES);
  const length = SIDE * SIDE * 3;
  // Each class has a colour, so that the steps have something to learn and their gradients are not mere noise.
  const isLit = (index: number): number => (labels[Math.floor(index / length)]! >> (index % 3)) & 1;
  const pixels = new Uint8Array(size * length).map((_, index) => 128 * isLit(index) + random.below(128));
  return { pixels, labels, weights: new Float32Array(size).fill(1, 0, BATCH) };
}

export async function runTrial(backend: Backend, { precision, hasBatchNorm }: TrialOptions): Promise<TrialResult> {
  const settings: Settings = {
    ...DEFAULTS,
    batchSize: BATCH,
    size: [SIDE, SIDE],
    optimizer: 'sgd',
    weightDecay: 0,
    dropout: 0.1,
    precision,
  };
  const model: Model = { name: 'trial', origin: 'timm', size: SIDE, architecture: smallModel(hasBatchNorm) };
  const spec = { ...trainingSpec(settings, CLASSES, model), replicas: backend.replicas };
  const size = paddedBatch(backend, BATCH);
  const programs = { step: stepProgram(spec, size), evaluate: evaluateProgram(spec, size) };
  const before = Object.fromEntries(spec.network.tensors.map((tensor) => [tensor.name, initialValues(tensor, 0)]));
  const batches = Array.from({ length: STEPS + 1 }, (_, step) => batchAt(step, size));

  const compiled = await backend.compile(programSet(programs, precision));
  try {
    await compiled.writeState(before);
    const losses: number[] = [];
    for (let step = 0; step < STEPS; step++) {
      const inputs = stepInputs(spec, batches[step]!, { seed: 0, step, rate: RATE });
      losses.push((await compiled.run('step', inputs, batchInputs(batches[step + 1]!))).loss![0]!);
    }
    const { logits } = await compiled.run('evaluate', batchInputs(batches[STEPS]!));
    const after = await compiled.readState(spec.network.tensors.filter(isParameter).map(({ name }) => name));
    const changes = Object.entries(after).flatMap(([name, values]) =>
      Array.from(values, (x, i) => x - before[name]![i]!),
    );
    return { losses, changes, logits: [...logits!.subarray(0, BATCH * CLASSES)] };
  } finally {
    compiled.dispose();
  }
}

/** The largest of the three parts' distances from the reference, each as a share of its own length. NaN stays NaN. */
export function trialError(result: TrialResult, reference: TrialResult): number {
  const errors = (['losses', 'changes', 'logits'] as const).map((part) => {
    const expected = reference[part];
    return Math.hypot(...expected.map((x, index) => result[part][index]! - x)) / Math.hypot(...expected);
  });
  return Math.max(...errors);
}

/**
 * Rounding explains about 1e-6 in fp32, but 1e-3 each time that it tips a ReLU's input over zero, and 2e-2 in bf16. A
 * replica's lost gradients make 0.5.
 */
export const TRIAL_TOLERANCES: Readonly<Record<Precision, number>> = { fp32: 5e-3, mixed: 0.1 };
