// The peer on WebGPU: the same networks in stock tfjs-layers, on tfjs-backend-webgpu with its default flags.

import * as tf from '@tensorflow/tfjs';
import { makeCurrent } from '../src/backends/eager/platform.ts';
import { registerTfjsWebGpu } from '../src/backends/eager/webgpu.ts';
import type { Gpu } from '../src/backends/webgpu/device.ts';
import { sizeOf } from '../src/graph/shape.ts';
import { MOBILENET_STAGES } from '../src/models/mobilenet.ts';
import { buildNetwork, countParameters } from '../src/models/network.ts';
import { findModel } from '../src/models/registry.ts';
import { Random } from '../src/random.ts';

const CLASSES = 1000;

type Features = tf.SymbolicTensor;

function through(x: Features | Features[], ...layers: tf.layers.Layer[]): Features {
  return layers.reduce((y, layer) => layer.apply(y) as Features, x) as Features;
}

const norm = (): tf.layers.Layer => tf.layers.batchNormalization({ momentum: 0.9, epsilon: 1e-5 });
const relu = (): tf.layers.Layer => tf.layers.activation({ activation: 'relu' });
const relu6 = (): tf.layers.Layer => tf.layers.activation({ activation: 'relu6' });

/** Padding is 'same', as is usual in tfjs. At stride 2 that shifts the window by a pixel, and the work is the same. */
function convNorm(x: Features, filters: number, kernelSize: number, strides = 1): Features {
  const shape = { filters, kernelSize, strides, padding: 'same' } as const;
  return through(x, tf.layers.conv2d({ ...shape, useBias: false, kernelInitializer: 'heUniform' }), norm());
}

function resnet18(input: Features): Features {
  const pool = tf.layers.maxPooling2d({ poolSize: 3, strides: 2, padding: 'same' });
  let x = through(convNorm(input, 64, 7, 2), relu(), pool);
  for (const width of [64, 64, 128, 128, 256, 256, 512, 512]) {
    const stride = width === x.shape[3] ? 1 : 2;
    const main = convNorm(through(convNorm(x, width, 3, stride), relu()), width, 3);
    x = through([main, stride === 1 ? x : convNorm(x, width, 1, stride)], tf.layers.add(), relu());
  }
  return x;
}

function mobileNetV2(input: Features): Features {
  let x = through(convNorm(input, 32, 3, 2), relu6());
  for (const [expansion, channels, blocks, stride] of MOBILENET_STAGES) {
    for (let index = 0; index < blocks; index++) {
      const wide = expansion === 1 ? x : through(convNorm(x, x.shape[3]! * expansion, 1), relu6());
      const depthwise = tf.layers.depthwiseConv2d({
        kernelSize: 3,
        strides: index === 0 ? stride : 1,
        padding: 'same',
        useBias: false,
        depthwiseInitializer: 'heUniform',
      });
      const y = convNorm(through(wide, depthwise, norm(), relu6()), channels, 1);
      x = index === 0 ? y : through([y, x], tf.layers.add());
    }
  }
  return through(convNorm(x, 1280, 1), relu6());
}

const BODIES = { resnet18, mobilenetv2_100: mobileNetV2 };

export type PeerModel = keyof typeof BODIES;

function buildModel(name: PeerModel, size: number): tf.LayersModel {
  const input = tf.input({ shape: [size, size, 3] });
  const head = [tf.layers.globalAveragePooling2d({}), tf.layers.dense({ units: CLASSES })];
  const model = tf.model({ inputs: input, outputs: through(BODIES[name](input), ...head) });
  const theirs = model.trainableWeights.reduce((count, { shape }) => count + sizeOf(shape as number[]), 0);
  const ours = countParameters(buildNetwork(findModel(name), [size, size], { classes: CLASSES, dropout: 0 }).tensors);
  if (theirs !== ours) throw new Error(`${name} has ${theirs} parameters in tfjs-layers, and ${ours} in Tandem`);
  return model;
}

export interface Peer {
  /** Uploads one fixed batch, trains on it, and gives its mean loss once the device is idle. */
  step(): Promise<number>;
  dispose(): void;
}

export async function openTfjsLayers(gpu: Gpu, name: PeerModel, size: number, batch: number): Promise<Peer> {
  const { registered, backend } = registerTfjsWebGpu(gpu);
  const model = await gpu.checked(() => {
    makeCurrent(registered);
    return buildModel(name, size);
  });
  const optimizer = tf.train.momentum(0.001, 0.9);
  const variables = model.trainableWeights.map((weight) => weight.read() as tf.Variable);

  const random = new Random(0);
  const pictures = random.normals(batch * size * size * 3, 1);
  const labels = Int32Array.from({ length: batch }, () => random.below(CLASSES));

  const train = (): tf.Scalar => {
    const x = tf.tensor(pictures, [batch, size, size, 3]);
    const targets = tf.oneHot(tf.tensor1d(labels, 'int32'), CLASSES);
    const loss = (): tf.Scalar =>
      tf.losses.softmaxCrossEntropy(targets, model.apply(x, { training: true }) as tf.Tensor);
    return optimizer.minimize(loss, true, variables)!;
  };
  return {
    step: () =>
      gpu.checked(async () => {
        makeCurrent(registered);
        const loss = tf.tidy(train);
        // tfjs holds its last few commands back, and sends them with a read.
        const [value] = await loss.data().finally(() => loss.dispose());
        await gpu.device.queue.onSubmittedWorkDone();
        return value!;
      }),
    dispose() {
      optimizer.dispose();
      model.dispose();
      backend.dispose();
    },
  };
}
