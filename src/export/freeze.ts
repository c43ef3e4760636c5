// From a network and its weights to a frozen graph. It reads the program that evaluation runs, so it knows no layer.

import type { Tensors } from '../backends/backend.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import { ProgramBuilder } from '../graph/builder.ts';
import { expandComposites } from '../graph/expand.ts';
import { convertParts, isCall } from '../graph/expression.ts';
import type { Node, NodeOf, Value } from '../graph/program.ts';
import { broadcast, type Shape, sameShape } from '../graph/shape.ts';
import { type Network, traceNetwork } from '../models/network.ts';
import { UserError } from '../util/errors.ts';
import { computed, filled, stretched, transposed } from './constants.ts';
import { fold } from './fold.ts';
import { type Action, type ForwardOperator, INPUT, type Step, type StepOf } from './steps.ts';

/** A prime that is no layer's width, so that an axis which counts the images can be told from the others. */
const BATCH = 1009;

function refusal({ origin }: Node, fault: string): UserError {
  return new UserError(
    'cannot-export',
    `The model cannot be exported: at or after ${origin}, it ${fault}. Change that layer.`,
  );
}

function constant({ shape, values }: StoredTensor, { origin }: Node): Step {
  return { kind: 'constant', values, shape, inputs: [], origin };
}

function isConstant(step: Step): step is StepOf<'constant'> {
  return step.kind === 'constant';
}

function requireFreeBatch(isFree: boolean, node: Node): void {
  if (!isFree) throw refusal(node, "does not keep the batch's images apart, along the first axis");
}

function elementwise(operator: ForwardOperator, inputs: readonly Step[], node: Node): Step {
  if (operator !== 'erf' && inputs.every(isConstant)) return constant(computed(operator, inputs), node);
  const shape = broadcast(inputs.map((input) => input.shape));
  const spansBatch = (input: Step): boolean => input.shape.length === shape.length && input.shape[0] === shape[0];
  const isFree = inputs.every((input) => spansBatch(input) !== isConstant(input));
  requireFreeBatch(isFree, node);
  return { kind: 'elementwise', operator, inputs, shape, origin: node.origin };
}

/** One step for each operator of the expression. */
function freezeMap(node: NodeOf<'map'>, stepOf: (value: Value) => Step): Step {
  const result = convertParts<Step>(node.expression, (part, operands) => {
    if (typeof part === 'number') return constant(filled([], part), node);
    if (!isCall(part)) return stepOf(part);
    const { operator } = part;
    if (operator === 'detach') return operands[0]!;
    if (operator === 'reluGradient' || operator === 'relu6Gradient') throw refusal(node, `uses ${operator}`);
    return elementwise(operator as ForwardOperator, operands, node);
  });
  const { shape } = node.outputs[0]!;
  // What is the same for every image, as a class token is, is stored once.
  if (isConstant(result) && shape[0] === BATCH) return constant(stretched(result, shape.with(0, 1)), node);
  if (isConstant(result)) return constant(stretched(result, shape), node);
  if (sameShape(result.shape, shape)) return result;
  return elementwise('add', [result, constant(filled(shape.with(0, 1), 0), node)], node);
}

/** A constant part gets the batch from zeros in the shape of a part that has it. */
function joinable(parts: readonly Step[], node: NodeOf<'concat'>): Step[] {
  const { axis, origin } = node;
  const x = parts.find((part) => !isConstant(part));
  requireFreeBatch(x !== undefined && axis > 0, node);
  const first: Step = { kind: 'slice', axis, start: 0, inputs: [x!], shape: x!.shape.with(axis, 1), origin };
  const zeros = elementwise('multiply', [first, constant(filled([], 0), node)], node);
  return parts.map((part) => (isConstant(part) ? elementwise('add', [zeros, part], node) : part));
}

function freezeNode(node: Node, stepOf: (value: Value) => Step, state: Tensors): Step {
  const inputs = node.inputs.map(stepOf);
  const [x, second] = inputs as [Step, Step];
  const shape: Shape = node.outputs[0]!.shape;
  const step = (action: Action, reads = inputs): Step => {
    if (reads.some(isConstant)) throw refusal(node, `applies ${node.kind} to weights`);
    requireFreeBatch(shape[0]! % BATCH === 0, node);
    return { ...action, inputs: reads, shape, origin: node.origin };
  };
  const weight = (given = second): StoredTensor => {
    if (!isConstant(given)) throw refusal(node, `gives ${node.kind} weights that depend on the image`);
    return given;
  };
  switch (node.kind) {
    case 'input':
      return step({ kind: 'input' });
    case 'state':
      return constant({ shape, values: state[node.name]! }, node);
    case 'constant':
      return constant({ shape, values: Float32Array.from(node.values) }, node);
    case 'map':
      return freezeMap(node, stepOf);
    case 'reshape':
      return isConstant(x) ? constant({ shape, values: x.values }, node) : step(node);
    case 'transpose':
      return isConstant(x) ? constant(transposed(x, node.order), node) : step(node);
    case 'conv':
      return step({ ...node, weight: weight() }, [x]);
    case 'matmul':
      if (second.shape.length > 2) return step(node);
      return step({ kind: 'dense', weight: node.transposeB ? transposed(weight(), [1, 0]) : weight() }, [x]);
    case 'composite':
      if (node.composite.name !== 'layerNorm') return step({ kind: 'softmax' });
      return step({ kind: 'layerNorm', epsilon: node.composite.epsilon, scale: weight(), shift: weight(inputs[2]) }, [
        x,
      ]);
    case 'concat':
      return step(node, inputs.some(isConstant) ? joinable(inputs, node) : inputs);
    case 'reduce':
    case 'slice':
    case 'maxPool':
    case 'averagePool':
      return step(node);
    default:
      throw refusal(node, `uses ${node.kind} in evaluation`);
  }
}

/** Gives the step of the logits. The input is normalised images. Every format has `erf` and a softmax. */
export function freeze(network: Network, state: Tensors, { hasLayerNorm = false } = {}): Step {
  const builder = new ProgramBuilder();
  builder.origin = INPUT;
  const start = { layer: network.layers[0]!, value: builder.input(INPUT, [BATCH, ...network.size, 3]) };
  const logits = traceNetwork(builder, network, start).get(network.layers.at(-1)!)!;
  const steps = new Map<Value, Step>();
  const stepOf = (value: Value): Step => steps.get(value)!;
  const supplied = new Set(['erf', 'softmax', ...(hasLayerNorm ? ['layerNorm'] : [])]);
  const { nodes, outputs } = expandComposites(builder.finish({ logits }), supplied);
  for (const node of nodes) steps.set(node.outputs[0]!, freezeNode(node, stepOf, state));
  return fold(stepOf(outputs.logits!));
}
