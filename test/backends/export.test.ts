// Each family's exports, in the runtimes that they are for.

import * as tf from '@tensorflow/tfjs';
import protobuf from 'protobufjs';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openEagerWasm } from '../../node/host/backends/eager-wasm.ts';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { registerTfjsWebGpu } from '../../src/backends/eager/webgpu.ts';
import { toDeviceLayout, toFileLayout } from '../../src/checkpoint/layout.ts';
import { rounded } from '../../src/checkpoint/narrow.ts';
import { exportModel } from '../../src/export/export.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { traceNetwork } from '../../src/models/network.ts';
import { findModel } from '../../src/models/registry.ts';
import { onDawn } from '../support/backends.ts';
import { loadTfjs, runOnnx, trainedOf, UNUSUAL } from '../support/exports.ts';
import { CLASSES, NARROW } from '../support/families.ts';
import { describeWith } from '../support/needs.ts';
import { drawn, expectClose } from '../support/oracle.ts';
import { scratch } from '../support/scratch.ts';

const MODELS = [...Object.values(NARROW), UNUSUAL];
const BATCH_SIZES = [1, 3];
const TOLERANCE = 1e-4;

/** By model: what is exported, and batches with our own logits. */
const cases = new Map();

async function batchOf(backend, { network, state }, size) {
  const shape = [size, ...network.size, 3];
  // Each image has its own brightness, which outlives pooling.
  const pictures = drawn(`pictures ${size}`, shape, -2, 2).map(
    (x, i) => x + Math.floor(i / sizeOf(shape.slice(1))) - 1,
  );
  const builder = new ProgramBuilder();
  const values = traceNetwork(builder, network, { layer: network.layers[0], value: builder.input('pictures', shape) });
  const forward = builder.finish({ logits: values.get(network.layers.at(-1)) });
  const compiled = await backend.compile(programSet({ forward }, 'fp32', network.tensors));
  await compiled.writeState(state);
  const { logits } = await compiled.run('forward', { pictures });
  compiled.dispose();
  return { shape, pictures, logits };
}

beforeAll(async () => {
  const backend = await openWasm(1);
  for (const model of MODELS) {
    const [trained, batches] = [trainedOf(model), []];
    for (const size of BATCH_SIZES) batches.push(await batchOf(backend, trained, size));
    cases.set(model, { trained, batches });
  }
});

/** `run` takes the export's files and the batches, and gives each one's logits. */
function givesOurLogits(format, run) {
  test.each(MODELS)('$name', async (model) => {
    const { trained, batches } = cases.get(model);
    const results = await run((await exportModel(trained, format)).files, batches);
    for (const [index, { logits }] of batches.entries()) expectClose(results[index], logits, { absolute: TOLERANCE });
  });
}

test.each(MODELS)('the logits of $name depend on the image by far more than the tolerance', (model) => {
  const { logits } = cases.get(model).batches[1];
  const changes = logits.subarray(2 * CLASSES).map((logit, index) => Math.abs(logit - logits[index]));
  expect(Math.max(...changes)).toBeGreaterThan(20 * TOLERANCE);
});

describe('ONNX Runtime gives our logits', () => {
  givesOurLogits('onnx', (files, batches) => runOnnx(files.get('model.onnx'), batches));
});

function onTfjs(backendName) {
  beforeAll(async () => expect(await tf.setBackend(await backendName())).toBe(true));
  givesOurLogits('tfjs', async (files, batches) => {
    const model = await loadTfjs(files);
    expect([model.inputNodes, model.outputNodes]).toEqual([['input'], ['logits']]);
    return Promise.all(batches.map(({ pictures, shape }) => model.predict(tf.tensor(pictures, shape)).data()));
  });
}

describe('tfjs in plain JavaScript gives our logits', () => onTfjs(() => 'cpu'));
describe('tfjs on wasm gives our logits', () =>
  onTfjs(async () => {
    await openEagerWasm(1);
    return Object.keys(tf.engine().registryFactory).find((name) => name.startsWith('wasm-'));
  }));
describeWith(['webgpu', 'thorough'], 'tfjs on WebGPU gives our logits', () =>
  onTfjs(async () => (await onDawn(registerTfjsWebGpu)).registered),
);

/** The binding loads by tag and feeds by name, but has no reader for signatures. These are meta_graph.proto's fields. */
const SavedModel = protobuf
  .parse(`
    syntax = "proto3";
    message Dim { int32 size = 1; }
    message Shape { repeated Dim dim = 2; }
    message Info { string name = 1; int32 dtype = 2; Shape shape = 3; }
    message Signature { map<string, Info> inputs = 1; map<string, Info> outputs = 2; }
    message MetaGraph { map<string, Signature> signatures = 5; }
    message SavedModel { repeated MetaGraph graphs = 2; }`)
  .root.lookupType('SavedModel');

describeWith(['tensorflow'], "TensorFlow gives our logits from a SavedModel's signature", () => {
  givesOurLogits('savedmodel', (files, batches) => {
    const { inputs, outputs } = SavedModel.decode(files.get('saved_model.pb')).graphs[0].signatures.serving_default;
    const shapes = [inputs.input, outputs.logits].map(({ shape }) => shape.dim.map(({ size }) => size));
    expect(shapes).toEqual([batches[0].shape.with(0, -1), [-1, CLASSES]]);

    const binding = loadBinding(installedRuntime());
    const model = binding.loadSavedModel(scratch(Object.fromEntries(files)), 'serve');
    onTestFinished(() => binding.deleteSavedModel(model));
    return batches.map(({ pictures, shape }) => {
      const fed = binding.createTensor(shape, inputs.input.dtype, pictures);
      return binding.tensorDataSync(binding.runSavedModel(model, [fed], inputs.input.name, outputs.logits.name)[0].id);
    });
  });
});

test.each([
  ['fp16', 0.55],
  ['int8', 0.33],
])(
  'an ONNX file in %s is that much smaller, and gives the logits of its rounded weights',
  async (weights, fraction) => {
    const trained = trainedOf({ ...findModel('convnext_atto'), size: 32 });
    const state = Object.fromEntries(
      trained.network.tensors.map(({ name, shape }) => [
        name,
        toDeviceLayout(rounded(toFileLayout({ shape, values: trained.state[name] }), weights)).values,
      ]),
    );
    const [full, narrow] = await Promise.all(
      ['fp32', weights].map(async (type) => (await exportModel(trained, 'onnx', { weights: type })).files),
    );
    expect(narrow.get('model.onnx').length).toBeLessThan(fraction * full.get('model.onnx').length);
    const batch = await batchOf(await openWasm(1), { ...trained, state }, 1);
    // fp16 is rounded after the layer scales are folded in.
    expectClose((await runOnnx(narrow.get('model.onnx'), [batch]))[0], batch.logits, {
      relative: weights === 'int8' ? 1e-3 : 1e-2,
    });
  },
);
