// The peer of `tandem bench` in stock tfjs-layers, with tfjs's default flags. A turn is a number of steps.
// Arguments: "node" or "webgpu", and the step as JSON.

import { createInterface } from 'node:readline';
import * as tf from '@tensorflow/tfjs';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { loadTfjsNode } from '../../node/host/backends/tensorflow/tfjs-node.ts';
import { openDawn } from '../../node/host/backends/webgpu/dawn.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { SYNTHETIC_CLASSES } from '../../src/train/synthetic.ts';
import { Random } from '../../src/util/random.ts';
import type { Step, StepAnswer } from '../steppers.ts';
import { buildModel } from './tfjs-models.ts';

interface Platform {
  readonly description: string;
  /** Settles once the device is idle, and fails if the device did. */
  finish<Result>(work: () => Promise<Result>): Promise<Result>;
}

async function onNode(): Promise<Platform> {
  const runtime = installedRuntime();
  const binding = loadBinding(runtime);
  const backend = loadTfjsNode(runtime, binding);
  tf.registerBackend('tensorflow', () => backend);
  await tf.setBackend('tensorflow');
  return { description: `tfjs-node with TensorFlow ${binding.TF_Version}`, finish: (work) => work() };
}

async function onWebGpu(): Promise<Platform> {
  const gpu = await openDawn();
  if (typeof gpu === 'string') throw new Error(gpu);
  (await import('../../src/backends/eager/webgpu.ts')).registerTfjsWebGpu(gpu);
  return {
    description: `tfjs-backend-webgpu on ${gpu.name}`,
    finish: (work) => gpu.checked(() => work().finally(() => gpu.device.queue.onSubmittedWorkDone())),
  };
}

const { description, finish } = await (process.argv[2] === 'webgpu' ? onWebGpu() : onNode());
const { model: name, size, batchSize }: Step = JSON.parse(process.argv[3]!);
const model = await finish(async () => buildModel(name, size, SYNTHETIC_CLASSES));
const variables = model.trainableWeights.map((weight) => weight.read() as tf.Variable);
const optimizer = tf.train.momentum(0.001, 0.9);

// It is spared normalisation and weight decay.
const random = new Random(0);
const pictures = random.normals(batchSize * size * size * 3, 1);
const labels = Int32Array.from({ length: batchSize }, () => random.below(SYNTHETIC_CLASSES));

function step(): tf.Scalar {
  const x = tf.tensor(pictures, [batchSize, size, size, 3]);
  const targets = tf.oneHot(tf.tensor1d(labels, 'int32'), SYNTHETIC_CLASSES);
  const loss = (): tf.Scalar => tf.losses.softmaxCrossEntropy(targets, model.apply(x, { training: true }) as tf.Tensor);
  return optimizer.minimize(loss, true, variables)!;
}

/** As `model.fit` does, it reads each step's loss. */
async function train(steps: number): Promise<void> {
  for (let done = 0; done < steps; done++) {
    const loss = tf.tidy(step);
    const [value] = await loss.data();
    loss.dispose();
    if (!Number.isFinite(value)) throw new Error('the loss is not finite');
  }
}

for await (const line of createInterface(process.stdin)) {
  const start = performance.now();
  await finish(() => train(Number(line)));
  const answer: StepAnswer = {
    imagesPerSecond: (1000 * Number(line) * batchSize) / (performance.now() - start),
    peakMemoryBytes: 1024 * process.resourceUsage().maxRSS,
    parameters: variables.reduce((count, { shape }) => count + sizeOf(shape), 0),
    description: `tfjs-layers ${tf.version_layers} on ${description}`,
  };
  console.log(JSON.stringify(answer));
}
