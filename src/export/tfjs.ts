// A tfjs graph model: a GraphDef in protobuf's JSON form, with the values of its constants in files beside it.

import { type Attribute, attribute, type ConstantTensor, type NodeDef } from '../backends/tensorflow/graph-def.ts';
import { graphOf, signatureDef } from '../backends/tensorflow/protobuf.ts';
import { joined } from '../util/bytes.ts';
import { mapValues } from '../util/records.ts';
import { base64, jsonBytes } from './bytes.ts';
import type { TrainedModel, Writing, Written } from './formats.ts';
import { freeze } from './freeze.ts';
import { tensorflowGraph } from './tensorflow-graph.ts';

/** As tfjs's converter cuts them, so that browsers cache them. */
const SHARD_BYTES = 4 * 2 ** 20;

const FUSED = new Map([
  ['Conv2D', '_FusedConv2D'],
  ['DepthwiseConv2dNative', 'FusedDepthwiseConv2dNative'],
  ['MatMul', '_FusedMatMul'],
]);
const FUSED_ACTIVATIONS = ['Relu', 'Relu6'];

function textJson(text: string): string {
  return base64(new TextEncoder().encode(text));
}

/** Joins each product with its bias and activation. TensorFlow does that as it loads a graph, and tfjs does not. */
function fuse(nodes: readonly NodeDef[]): NodeDef[] {
  const readers = new Map<string, NodeDef[]>();
  for (const node of nodes) for (const input of node.input) readers.set(input, [...(readers.get(input) ?? []), node]);
  const soleReader = ({ name }: NodeDef, ops: readonly string[]): NodeDef[] =>
    readers.get(name)?.filter(({ op }, _, all) => all.length === 1 && ops.includes(op)) ?? [];
  const absorbed = new Set<NodeDef>();
  return nodes.flatMap((node) => {
    if (absorbed.has(node)) return [];
    const [op, [bias]] = [FUSED.get(node.op), soleReader(node, ['BiasAdd'])];
    if (!op || !bias) return [node];
    const parts = [bias, ...soleReader(bias, FUSED_ACTIVATIONS)];
    for (const part of parts) absorbed.add(part);
    const fusedOps = { list: { s: parts.map((part) => textJson(part.op)) } };
    const attr = { ...node.attr, fused_ops: fusedOps, num_args: attribute.integer(1) };
    return [{ ...node, name: parts.at(-1)!.name, op, input: [...node.input, bias.input[1]!], attr }];
  });
}

function attributeJson(value: Attribute): Attribute {
  if (typeof value.s === 'string') return { s: textJson(value.s) };
  if (!value.tensor) return value;
  const { dtype, tensorShape } = value.tensor as ConstantTensor;
  return { tensor: { dtype, tensorShape } };
}

function shardsOf(parts: readonly Uint8Array[]): Map<string, Uint8Array> {
  const whole = joined(parts);
  const count = Math.ceil(whole.length / SHARD_BYTES);
  return new Map(
    Array.from({ length: count }, (_, index) => [
      `group1-shard${index + 1}of${count}.bin`,
      whole.subarray(index * SHARD_BYTES, (index + 1) * SHARD_BYTES),
    ]),
  );
}

export function write(trained: TrainedModel, { pixels }: Writing): Written {
  const { network, state } = trained;
  const { nodes, signature } = tensorflowGraph(freeze(network, state), network.size, pixels ? trained : undefined);
  const constants = nodes
    .filter(({ op }) => op === 'Const')
    .map(({ name, attr }) => ({ name, ...(attr.value!.tensor as ConstantTensor) }));
  const weights = constants.map(({ name, dtype, tensorShape }) => ({
    name,
    shape: tensorShape.dim.map(({ size }) => size),
    dtype: dtype === attribute.type('int32').type ? 'int32' : 'float32',
  }));
  const shards = shardsOf(constants.map(({ tensorContent }) => tensorContent));
  const model = {
    format: 'graph-model',
    generatedBy: 'tandem',
    signature: signatureDef(signature),
    modelTopology: graphOf(fuse(nodes).map((node) => ({ ...node, attr: mapValues(node.attr, attributeJson) }))),
    weightsManifest: [{ paths: [...shards.keys()], weights }],
  };
  return { files: new Map([['model.json', jsonBytes(model, 0)], ...shards]) };
}
