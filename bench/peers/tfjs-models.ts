// Tandem's three main models, written as a user of tfjs-layers would.

import * as tf from '@tensorflow/tfjs';
import { MOBILENET_STAGES } from '../../src/models/mobilenet.ts';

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

type Branch = (x: Features, width: number, stride: number) => Features;

const basic: Branch = (x, width, stride) => convNorm(through(convNorm(x, width, 3, stride), relu()), width, 3);

const bottleneck: Branch = (x, width, stride) => {
  const narrow = through(convNorm(x, width, 1), relu());
  return convNorm(through(convNorm(narrow, width, 3, stride), relu()), 4 * width, 1);
};

function resNet(input: Features, branch: Branch, depths: readonly number[]): Features {
  const pool = tf.layers.maxPooling2d({ poolSize: 3, strides: 2, padding: 'same' });
  let x = through(convNorm(input, 64, 7, 2), relu(), pool);
  for (const [stage, depth] of depths.entries()) {
    for (let index = 0; index < depth; index++) {
      const stride = stage > 0 && index === 0 ? 2 : 1;
      const main = branch(x, 64 << stage, stride);
      const channels = main.shape[3]!;
      x = through([main, channels === x.shape[3] ? x : convNorm(x, channels, 1, stride)], tf.layers.add(), relu());
    }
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

const BODIES: Record<string, (input: Features) => Features> = {
  resnet18: (input) => resNet(input, basic, [2, 2, 2, 2]),
  resnet50: (input) => resNet(input, bottleneck, [3, 4, 6, 3]),
  mobilenetv2_100: mobileNetV2,
};

export function buildModel(name: string, size: number, classes: number): tf.LayersModel {
  const body = BODIES[name];
  if (!body) throw new Error(`only ${Object.keys(BODIES).join(', ')} are written in tfjs-layers`);
  const input = tf.input({ shape: [size, size, 3] });
  const head = [tf.layers.globalAveragePooling2d({}), tf.layers.dense({ units: classes })];
  return tf.model({ inputs: input, outputs: through(body(input), ...head) });
}
