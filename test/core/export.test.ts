import { expect, test } from 'vitest';
import { requireOneMessage } from '../../src/export/bytes.ts';
import { exportModel } from '../../src/export/export.ts';
import { freeze } from '../../src/export/freeze.ts';
import { onnxGraph } from '../../src/export/onnx-graph.ts';
import { subtract } from '../../src/graph/expression.ts';
import { classifier } from '../../src/models/heads.ts';
import { layersUpTo } from '../../src/models/layer.ts';
import { conv } from '../../src/models/layers.ts';
import { customLayer, jsonIn, loadTfjs, trainedOf } from '../support/exports.ts';
import { NARROW } from '../support/families.ts';

function operatorsOf(model) {
  const { network, state } = trainedOf(model);
  return onnxGraph(freeze(network, state, { hasLayerNorm: true }), network.size).nodes.map(({ opType }) => opType);
}

test.each([
  ['mobilenet v2', 'Conv Clip Conv Clip Conv Clip Conv Add Conv Clip GlobalAveragePool Flatten Gemm'],
  ['vgg with batch norm', 'Conv Relu Conv Relu MaxPool Conv Relu Conv Relu Flatten Gemm'],
  [
    'seresnext',
    'Conv Relu MaxPool Conv Relu Conv Relu Conv GlobalAveragePool Conv Relu Conv Sigmoid Mul Conv Add Relu ' +
      'GlobalAveragePool Flatten Gemm',
  ],
  [
    'convnext',
    'Conv Transpose LayerNormalization Transpose Conv Transpose LayerNormalization MatMul Add Div Erf Add Mul Mul MatMul Add Add ' +
      'LayerNormalization Transpose Conv Conv Transpose LayerNormalization MatMul Add Div Erf Add Mul Mul MatMul Add Transpose Add ' +
      'ReduceMean Flatten LayerNormalization Gemm',
  ],
])('%s is folded into the operators that runtimes fuse', (name, operators) => {
  expect(operatorsOf(NARROW[name]).join(' ')).toBe(operators);
});

const OF_MAPS_ALONE = Object.values(NARROW).filter(({ name }) => !/vit|dinov2|convnext|mobilenet v4/.test(name));

test.each(OF_MAPS_ALONE)('$name stays channels first, with each layer once and no auxiliary head', (model) => {
  const { network, state } = trainedOf(model);
  const { nodes } = onnxGraph(freeze(network, state), network.size);
  expect(nodes.filter(({ opType }) => /Transpose|Reshape|Div|Reduce/.test(opType))).toEqual([]);
  expect(nodes.filter(({ name }) => /^(loss[12]|outa)|auxiliary/.test(name))).toEqual([]);
  const products = nodes.filter(({ opType }) => opType === 'Conv' || opType === 'Gemm').length;
  const layers = layersUpTo(network.layers.at(-1));
  expect(products).toBe(layers.filter(({ kind }) => /^(conv|linear|response)/.test(kind)).length);
});

test('tfjs gets fused kernels, and large weights in shards that its loader joins', async () => {
  const { files } = await exportModel(trainedOf(NARROW['mobilenet v1']), 'tfjs');
  const operations = jsonIn(files, 'model.json').modelTopology.node.map(({ op }) => op);
  expect(operations.filter((op) => op !== 'Const').join(' ')).toBe(
    'Placeholder PadV2 _FusedConv2D PadV2 FusedDepthwiseConv2dNative _FusedConv2D Mean Reshape _FusedMatMul Identity',
  );

  const architecture = (x, head) => classifier(conv(x, 'wide', { channels: 400, kernel: 31 }), 'fc', head);
  const wide = trainedOf({ name: 'wide', size: 2, architecture });
  const sharded = (await exportModel(wide, 'tfjs')).files;
  expect([...sharded.keys()]).toEqual(['model.json', 'group1-shard1of2.bin', 'group1-shard2of2.bin', 'tandem.json']);
  const [filter] = Object.values((await loadTfjs(sharded)).weights).find(([{ rank }]) => rank === 4);
  expect(filter.dataSync().every((value, index) => value === wide.state['wide.weight'][index])).toBe(true);
});

test.each([
  [(builder, x) => builder.map(subtract(x, builder.reduce('sum', x, [0]))), /custom, it does not keep the batch's/],
  [(builder, x) => builder.batchNorm(x, builder.map(1, [3]), builder.map(0, [3]), 1).y, /custom, it uses batchNorm/],
])('a layer that cannot leave is named', async (write, message) => {
  const architecture = (x, head) => classifier(customLayer(x, write), 'fc', head);
  await expect(exportModel(trainedOf({ name: 'odd', size: 2, architecture }), 'onnx')).rejects.toThrow(message);
});

test('weights that a protocol buffer cannot hold are refused', () => {
  const dense = (inputs) => ({ kind: 'dense', inputs, weight: { values: { byteLength: 1.1e9 } } });
  requireOneMessage(dense([]));
  expect(() => requireOneMessage(dense([dense([])]))).toThrow(/take 2.20 GB.*Export to tfjs/);
});
