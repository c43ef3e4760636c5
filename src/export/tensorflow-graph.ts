// A frozen graph as TensorFlow's nodes, for a SavedModel and for tfjs.

import { lowerExpression } from '../backends/tensorflow/elementwise.ts';
import { attribute, GraphWriter, type NodeDef } from '../backends/tensorflow/graph-def.ts';
import { planPadding } from '../backends/tensorflow/padding.ts';
import { lowerAveragePool } from '../backends/tensorflow/pooling.ts';
import type { Signature, SignedTensor } from '../backends/tensorflow/protobuf.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import { suitsDepthwiseKernels, type Value } from '../graph/program.ts';
import type { Shape } from '../graph/shape.ts';
import { sliced } from './constants.ts';
import type { TrainedModel } from './formats.ts';
import {
  type Arithmetic,
  normalisedPixels,
  type Operations,
  PIXELS,
  PROBABILITIES,
  probabilitiesOf,
} from './pixels.ts';
import { convertSteps, INPUT, OUTPUT, type Step, type StepOf, withFreeBatch } from './steps.ts';

const ANY_DEVICE = '';
const REDUCTIONS = { sum: 'Sum', max: 'Max', mean: 'Mean' };
/** tfjs has no default for these. */
const PLAIN_CONVOLUTION = { data_format: attribute.text('NHWC'), dilations: attribute.integers([1, 1, 1, 1]) };
/** Shaders need not know infinity. */
const LOWEST = -3e38;

function plusBias(graph: GraphWriter, x: string, bias: StoredTensor | undefined): string {
  return bias ? graph.float('BiasAdd', [x, graph.weights(bias.shape, bias.values)]) : x;
}

function lowerConvolution(graph: GraphWriter, step: StepOf<'conv'>, x: string): string {
  const { window, weight, bias } = step;
  const { groups, kernel } = window;
  const [input, outputsPerGroup] = [step.inputs[0]!.shape, step.shape.at(-1)! / groups];
  // Any other padding is an operation of its own, as in Keras's models: every runtime and converter takes that.
  const plan = planPadding(graph, input, window, ['SAME']);
  const convolve = (op: string, from: string, { shape, values }: StoredTensor): string =>
    graph.float(op, [from, graph.weights(shape, values)], { ...plan.attributes, ...PLAIN_CONVOLUTION });
  const padded = plan.pad(x);
  if (suitsDepthwiseKernels(input, window)) {
    const filter = { shape: [...kernel, groups, outputsPerGroup], values: weight.values };
    return plusBias(graph, convolve('DepthwiseConv2dNative', padded, filter), bias);
  }
  if (groups === 1) return plusBias(graph, convolve('Conv2D', padded, weight), bias);
  // tfjs has no groups. TensorFlow's CPU has, but without oneDNN it fuses the bias into a kernel that refuses them.
  const results = graph.split(padded, groups).map((part, group) => {
    const ofGroup = (tensor: StoredTensor): StoredTensor => sliced(tensor, group * outputsPerGroup, outputsPerGroup);
    return plusBias(graph, convolve('Conv2D', part, ofGroup(weight)), bias && ofGroup(bias));
  });
  return graph.concat(results);
}

function lowerDense(graph: GraphWriter, { weight, bias, shape }: StepOf<'dense'>, x: string): string {
  const multiply = (rows: string): string =>
    plusBias(graph, graph.float('MatMul', [rows, graph.weights(weight.shape, weight.values)]), bias);
  if (shape.length === 2) return multiply(x);
  return graph.reshape(multiply(graph.reshape(x, [-1, weight.shape[0]!])), withFreeBatch(shape));
}

function lowerStep(graph: GraphWriter, step: Step, inputs: readonly string[], first: string): string {
  const [x, { shape }] = [inputs[0]!, step];
  // A name must begin with a letter or a digit, which a layer's need not.
  graph.scope = `model/${step.origin}`;
  switch (step.kind) {
    case 'input':
      return first;
    case 'constant':
      return graph.weights(shape, step.values);
    case 'conv':
      return lowerConvolution(graph, step, x);
    case 'dense':
      return lowerDense(graph, step, x);
    case 'matmul':
      return graph.float('BatchMatMulV2', inputs, {
        adj_x: attribute.flag(step.transposeA),
        adj_y: attribute.flag(step.transposeB),
      });
    case 'softmax':
      return graph.float('Softmax', [x]);
    case 'layerNorm':
      throw new Error('layer norm was not expanded');
    case 'elementwise': {
      const operands = step.inputs.map((input, id): Value => ({ id, shape: input.shape, type: 'float32' }));
      return lowerExpression(graph, { operator: step.operator, operands }, shape, ({ id }) => inputs[id]!);
    }
    case 'reduce':
      return graph.float(REDUCTIONS[step.reduction], [x, graph.integers(step.axes)], {
        keep_dims: attribute.flag(true),
      });
    case 'maxPool': {
      const plan = planPadding(graph, step.inputs[0]!.shape, step.window, ['SAME'], LOWEST);
      const ksize = attribute.integers([1, ...step.window.kernel, 1]);
      return graph.float('MaxPool', [plan.pad(x)], { ...plan.attributes, ksize });
    }
    case 'averagePool':
      return lowerAveragePool(graph, step.inputs[0]!.shape, step.window).forward(x);
    case 'reshape':
      return graph.reshape(x, withFreeBatch(shape));
    case 'transpose':
      return graph.float('Transpose', [x, graph.integers(step.order)]);
    case 'concat':
      return graph.concat(inputs, step.axis);
    case 'slice':
      return graph.slice(x, shape.map(() => 0).with(step.axis, step.start), withFreeBatch(shape));
  }
}

const ARITHMETIC: Record<Arithmetic, string> = {
  ...{ add: 'AddV2', subtract: 'Sub', multiply: 'Mul', divide: 'RealDiv', max: 'Maximum', min: 'Minimum' },
  ...{ floor: 'Floor', matmul: 'BatchMatMulV2', sigmoid: 'Sigmoid', softmax: 'Softmax' },
};

function operationsOf(graph: GraphWriter): Operations {
  const [float32, int32] = [attribute.type('float32'), attribute.type('int32')];
  const gather = (table: string, places: string): string =>
    graph.node('GatherV2', [table, places, graph.scalar(0, 'int32')], {
      Tparams: float32,
      Tindices: int32,
      Taxis: int32,
    });
  const sides = (): string =>
    graph.cast(graph.node('Shape', [PIXELS], { T: attribute.type('uint8') }), 'int32', 'float32');
  return {
    pixels: () => graph.cast(PIXELS, 'uint8', 'float32'),
    side: (axis) => gather(sides(), graph.scalar(axis, 'int32')),
    constant: ({ shape, values }) => graph.weights(shape, values),
    apply: (operator, operands) => graph.float(ARITHMETIC[operator], operands),
    range: (end) => graph.node('Range', [graph.scalar(0), end, graph.scalar(1)], { Tidx: float32 }),
    lookup: (table, places) => gather(table, graph.cast(places, 'float32', 'int32')),
    sum: (x) => graph.float('Sum', [x, graph.integers([0])], { keep_dims: attribute.flag(false) }),
    reshape: (x, shape) => graph.reshape(x, shape),
    transpose: (x, order) => graph.float('Transpose', [x, graph.integers(order)]),
    concat: (parts) => graph.concat(parts, 0),
  };
}

/** With `fromPixels`, the graph has that model's preprocessing and activation too. */
export function tensorflowGraph(
  logits: Step,
  size: Shape,
  fromPixels?: TrainedModel,
): { nodes: NodeDef[]; signature: Signature } {
  const graph = new GraphWriter(ANY_DEVICE);
  const operations = operationsOf(graph);
  const first = fromPixels ? operations.transpose(normalisedPixels(operations, fromPixels), [0, 2, 3, 1]) : INPUT;
  const last = convertSteps<string>(logits, (step, inputs) => lowerStep(graph, step, inputs, first));
  const result = fromPixels ? probabilitiesOf(operations, last, fromPixels) : last;
  const input: SignedTensor = fromPixels
    ? { type: 'uint8', shape: [-1, -1, -1, 3] }
    : { type: 'float32', shape: [-1, ...size, 3] };
  const [from, to] = fromPixels ? [PIXELS, PROBABILITIES] : [INPUT, OUTPUT];
  const placeholder = { dtype: attribute.type(input.type), shape: attribute.shape(input.shape) };
  return {
    nodes: [
      { name: from, op: 'Placeholder', input: [], device: ANY_DEVICE, attr: placeholder },
      ...graph.nodes,
      { name: to, op: 'Identity', input: [result], device: ANY_DEVICE, attr: { T: attribute.type('float32') } },
    ],
    signature: {
      inputs: { [from]: input },
      outputs: { [to]: { type: 'float32', shape: withFreeBatch(logits.shape) } },
    },
  };
}
