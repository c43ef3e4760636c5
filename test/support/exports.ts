// Small trained models to export, and the other runtimes that run them.

import * as tf from '@tensorflow/tfjs';
import { describeTask } from '../../src/checkpoint/checkpoint.ts';
import {
  add,
  detach,
  equal,
  exp,
  greater,
  log,
  multiply,
  relu,
  sigmoid,
  sqrt,
  subtract,
  where,
} from '../../src/graph/expression.ts';
import { globalPool } from '../../src/models/heads.ts';
import { defineLayer } from '../../src/models/layer.ts';
import { averagePool, conv, elementwise, linear, maxPool } from '../../src/models/layers.ts';
import { buildNetwork } from '../../src/models/network.ts';
import { batchNorm } from '../../src/models/norms.ts';
import { preprocessingOf } from '../../src/settings/recipes.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { CLASSES, calmWeights } from './families.ts';

/** A layer that is `write(builder, x)`. */
export function customLayer(x, write) {
  return defineLayer({
    name: 'custom',
    kind: 'custom',
    inputs: [x],
    forward: ({ builder, inputs }) => write(builder, inputs[0]),
  });
}

/** What a user's model may have, and no family has. */
export const UNUSUAL = {
  name: 'a model of its own',
  size: [13, 10],
  architecture(input, { classes }) {
    const shared = conv(input, '_é 1', { channels: 6, kernel: [3, 2], stride: 2, padding: 1, groups: 3, bias: true });
    let x = elementwise([batchNorm(shared, 'norm'), shared], (a, b) => multiply(a, sigmoid(b)));
    x = averagePool(x, 'average', { kernel: 3, stride: 2, ceil: true });
    x = maxPool(x, 'most', { kernel: 2, padding: 1 });
    x = elementwise([x], (v) =>
      where(greater(v, 0), log(add(sqrt(relu(v)), 1)), subtract(exp(detach(v)), equal(v, 9))),
    );
    x = customLayer(x, (builder, y) => builder.map(subtract(y, builder.reduce('max', y, [2]))));
    x = customLayer(x, (builder, y) => builder.slice(builder.transpose(y, [0, 3, 1, 2]), 1, 4));
    x = customLayer(x, (builder, y) => builder.reshape(y, [y.shape[0], 3, y.shape[2], 8]));
    x = customLayer(x, (builder, y) => builder.map(builder.reduce('sum', y, [1]), y.shape));
    x = globalPool(conv(x, 'last', { channels: 5, kernel: 3 }));
    return linear(x, 'fc', classes, { bias: false });
  },
};

/** With drawn weights and running statistics. */
export function trainedOf(model) {
  const size = Array.isArray(model.size) ? model.size : [model.size, model.size];
  const network = buildNetwork(model, size, { classes: CLASSES, dropout: 0.5 });
  const state = calmWeights(network);
  // Or the image would fade from a narrow network before its logits, and a fault in an early layer with it.
  for (const { name, role, shape } of network.tensors) {
    if (shape.length > 1) state[name] = state[name].map((weight) => 1.5 * weight);
    if (role === 'bias') state[name] = state[name].map((bias) => bias + 0.5);
  }
  const classes = Array.from({ length: CLASSES }, (_, index) => `class ${index}`);
  return {
    model,
    network,
    state,
    classes,
    scoring: { task: describeTask({}), flipAverage: false },
    preprocessing: preprocessingOf({ ...DEFAULTS, size }),
  };
}

export const jsonIn = (files, name) => JSON.parse(new TextDecoder().decode(files.get(name)));

/** With tfjs's own reader of a served model. */
export function loadTfjs(files) {
  const fetchFunc = async (url) => new Response(files.get(url.split('/').at(-1)));
  return tf.loadGraphModel('http://localhost/model.json', { fetchFunc });
}

/** Each batch has `pictures`, channels last, and their `shape`. */
export async function runOnnx(bytes, batches) {
  const ort = await import('onnxruntime-web');
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(bytes);
  const logits = [];
  for (const { pictures, shape } of batches) {
    const [batch, height, width] = shape;
    const area = height * width;
    const planes = pictures.map((_, i) => pictures[i - (i % (3 * area)) + 3 * (i % area) + (Math.floor(i / area) % 3)]);
    const outputs = await session.run({ input: new ort.Tensor(planes, [batch, 3, height, width]) });
    logits.push(outputs.logits.data);
  }
  await session.release();
  return logits;
}
