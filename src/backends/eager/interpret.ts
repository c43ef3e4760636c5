// Runs a program node by node on tfjs's current back end.

import * as tf from '@tensorflow/tfjs-core';
import { type Node, type NodeOf, type Program, productAxes, resultsOf, type Value } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import { fillUniform } from '../../util/random.ts';
import { mapValues } from '../../util/records.ts';
import type { HostArray } from '../backend.ts';
import { batchNorm, batchNormGradient } from './batch-norm.ts';
import { allFinite, asFloat, evaluateExpression, nanAsInfinity, stretch } from './elementwise.ts';
import type { Kernels } from './kernels.ts';
import { averager, convolver, maxPool, maxPoolGradient } from './windows.ts';

export interface Context {
  readonly kernels: Kernels;
  readonly inputs: Readonly<Record<string, HostArray>>;
  readonly state: Readonly<Record<string, tf.Tensor>>;
}

/** Of a copy, because tfjs keeps the array that it is given. */
export function tensorFrom(values: ArrayLike<number>, shape: Shape): tf.Tensor {
  return tf.tensor(new Float32Array(values), [...shape]);
}

/** The same memory, with a lifetime of its own. `clone` would copy on wasm. */
function alias(x: tf.Tensor, shape: Shape = x.shape): tf.Tensor {
  return tf.reshape(x, [...shape]);
}

/** Drawn on the host, because tfjs has neither shifts nor exclusive or. */
function product(kernels: Kernels, node: NodeOf<'matmul'>, a: tf.Tensor, b: tf.Tensor): tf.Tensor {
  const { count, rows, inner, columns } = productAxes(node);
  // wasm's product is fast only without transposes.
  const matrices = (x: tf.Tensor, height: number, width: number, isTransposed: boolean): tf.Tensor =>
    isTransposed ? tf.transpose(alias(x, [count, width, height]), [0, 2, 1]) : alias(x, [count, height, width]);
  return kernels.products(matrices(a, rows, inner, node.transposeA), matrices(b, inner, columns, node.transposeB));
}

function compute(
  node: Node,
  { kernels, inputs, state }: Context,
  tensorOf: (value: Value) => tf.Tensor,
  arrayOf: (input: Value) => HostArray,
): tf.Tensor | tf.Tensor[] {
  const operands = node.inputs.map(tensorOf);
  const [a, b, c] = operands as [tf.Tensor, tf.Tensor, tf.Tensor];
  const { shape } = node.outputs[0]!;
  switch (node.kind) {
    case 'input':
      return tensorFrom(inputs[node.name]!, shape);
    case 'state':
      return alias(state[node.name]!);
    case 'constant':
      return tensorFrom(node.values, shape);
    case 'uniform':
      return tf.tensor(fillUniform(new Float32Array(sizeOf(shape)), arrayOf(node.inputs[0]!), node.salt), [...shape]);
    case 'map': {
      const result = stretch(evaluateExpression(node.expression, tensorOf), shape);
      return operands.includes(result) ? alias(result) : result;
    }
    case 'reduce':
      return node.reduction === 'sum'
        ? tf.sum(a, [...node.axes], true)
        : tf.max(nanAsInfinity(a), [...node.axes], true);
    case 'anyNonFinite':
      return asFloat(tf.logicalNot(allFinite(operands)));
    case 'sumReplicas':
      throw new Error('eager mode has no replicas');
    case 'reshape':
      return alias(a, shape);
    case 'transpose':
      return tf.transpose(a, [...node.order]);
    case 'concat':
      return tf.concat(operands, node.axis);
    case 'slice':
      return tf.slice(a, shape.map(() => 0).with(node.axis, node.start), [...shape]);
    case 'lookup':
      return tf.reshape(tf.gather(a, tf.cast(tf.reshape(b, [-1]), 'int32')), [...shape]);
    case 'matmul':
      return alias(product(kernels, node, a, b), shape);
    case 'composite':
    case 'compositeGradient':
      throw new Error(`${node.composite.name} was not expanded`);
    case 'conv':
      return convolver(kernels, a.shape, b.shape, node.window).forward(a, b);
    case 'convInputGradient':
      return convolver(kernels, shape, b.shape, node.window).inputGradient(a, b);
    case 'convFilterGradient':
      return convolver(kernels, b.shape, shape, node.window).filterGradient(a, b);
    case 'batchNorm':
      return batchNorm(operands, node.epsilon);
    case 'batchNormGradient':
      return batchNormGradient(operands, node.epsilon);
    case 'maxPool':
      return maxPool(a, node.window);
    case 'maxPoolGradient':
      return maxPoolGradient(kernels, a, b, c, node.window);
    case 'averagePool':
      return averager(kernels, a.shape, node.window).forward(a);
    case 'averagePoolGradient':
      return averager(kernels, shape, node.window).gradient(a);
  }
}

/**
 * Gives the tensors of the outputs and the writes, and frees every other after its last use. `observe` sees each
 * value as it is made. Call it within `tf.tidy`, which frees the rest if a kernel throws.
 */
export function interpret(
  program: Program,
  context: Context,
  observe?: (value: Value, tensor: tf.Tensor) => void,
): Record<'outputs' | 'writes', Record<string, tf.Tensor>> {
  const lastUse = new Map<Value, Node | null>();
  const arrays = new Map<Value, HostArray>();
  for (const node of program.nodes) {
    for (const value of [...node.inputs, ...node.outputs]) lastUse.set(value, node);
    if (node.kind === 'input') arrays.set(node.outputs[0]!, context.inputs[node.name]!);
  }
  for (const value of resultsOf(program)) lastUse.set(value, null);

  const tensors = new Map<Value, tf.Tensor>();
  const tensorOf = (value: Value): tf.Tensor => tensors.get(value)!;
  for (const node of program.nodes) {
    const results = [tf.tidy(() => compute(node, context, tensorOf, (input) => arrays.get(input)!))].flat();
    for (const [index, value] of node.outputs.entries()) {
      tensors.set(value, results[index]!);
      observe?.(value, results[index]!);
    }
    for (const value of [...node.inputs, ...node.outputs]) if (lastUse.get(value) === node) tensorOf(value).dispose();
  }
  // One value may be written under several names.
  return {
    outputs: mapValues(program.outputs, tensorOf),
    writes: mapValues(program.writes, (value) => alias(tensorOf(value))),
  };
}
