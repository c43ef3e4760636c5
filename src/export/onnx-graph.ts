// A frozen graph as ONNX's operators. Its windows take maps channels first, and a tensor stays so until an
// operator needs our order.

import { toFileLayout } from '../checkpoint/layout.ts';
import type { WeightType } from '../checkpoint/narrow.ts';
import { type Shape, sameShape, type Window } from '../graph/shape.ts';
import { filled, transposed, withRank } from './constants.ts';
import type { TrainedModel } from './formats.ts';
import { ONNX_TYPES, type OnnxAttributes, type OnnxGraph } from './onnx-protobuf.ts';
import { OnnxWriter, onnxOperations } from './onnx-writer.ts';
import { normalisedPixels, PIXELS, PROBABILITIES, probabilitiesOf } from './pixels.ts';
import { convertSteps, type ForwardOperator, INPUT, OUTPUT, type Step, type StepOf, withFreeBatch } from './steps.ts';

const TO_CHANNELS_FIRST = [0, 3, 1, 2];
const TO_CHANNELS_LAST = [0, 2, 3, 1];

const OPERATORS: Record<ForwardOperator, string> = {
  add: 'Add',
  subtract: 'Sub',
  multiply: 'Mul',
  divide: 'Div',
  power: 'Pow',
  exp: 'Exp',
  log: 'Log',
  sqrt: 'Sqrt',
  sigmoid: 'Sigmoid',
  erf: 'Erf',
  relu: 'Relu',
  relu6: 'Clip',
  greater: 'Greater',
  equal: 'Equal',
  where: 'Where',
};

/** One of ONNX's, with our shape for it. */
interface Tensor {
  readonly name: string;
  readonly shape: Shape;
  readonly isChannelsFirst: boolean;
}

/** Where one of our axes lies in it. */
function axisIn({ isChannelsFirst }: Tensor, axis: number): number {
  return isChannelsFirst ? TO_CHANNELS_LAST[axis]! : axis;
}

function inLayout(graph: OnnxWriter, x: Tensor, isChannelsFirst: boolean): string {
  if (x.isChannelsFirst === isChannelsFirst) return x.name;
  return graph.transposed(x.name, isChannelsFirst ? TO_CHANNELS_FIRST : TO_CHANNELS_LAST);
}

function windowAttributes({ kernel, stride, padding: [top, bottom, left, right] }: Window): OnnxAttributes {
  return { kernel_shape: kernel, strides: stride, pads: [top, left, bottom, right] };
}

/** Such a map has the same order in either layout. */
function isOnePlace(shape: Shape): boolean {
  return sameShape(shape.slice(1, -1), [1, 1]);
}

function lowerReshape(graph: OnnxWriter, x: Tensor, to: Shape): string {
  const flat = isOnePlace(x.shape) ? x.name : inLayout(graph, x, false);
  if (to.length === 2 && to[0] === x.shape[0]) return graph.node('Flatten', [flat], { axis: 1 });
  const shape = isOnePlace(to) ? TO_CHANNELS_FIRST.map((axis) => to[axis]!) : to;
  return graph.node('Reshape', [flat, graph.integers(withFreeBatch(shape))]);
}

function lowerDense(graph: OnnxWriter, { weight, bias, shape }: StepOf<'dense'>, x: string): string {
  const [matrix, offsets] = [graph.weight(weight, -1), bias ? [graph.floats(bias, 'bias')] : []];
  if (shape.length === 2) return graph.node('Gemm', [x, matrix, ...offsets]);
  const product = graph.node('MatMul', [x, matrix]);
  return bias ? graph.node('Add', [product, ...offsets]) : product;
}

function lowerElementwise(
  graph: OnnxWriter,
  { operator, inputs }: StepOf<'elementwise'>,
  tensors: readonly Tensor[],
  isChannelsFirst: boolean,
): string {
  const operands = inputs.map((input, index) => {
    if (input.kind !== 'constant') return inLayout(graph, tensors[index]!, isChannelsFirst);
    if (!isChannelsFirst || input.shape.length === 0) return graph.floats(input);
    return graph.floats(transposed({ shape: withRank(input.shape, 4), values: input.values }, TO_CHANNELS_FIRST));
  });
  if (operator === 'relu6') operands.push(graph.floats(filled([], 0)), graph.floats(filled([], 6)));
  if (operator === 'where') operands[0] = graph.node('Cast', [operands[0]!], { to: ONNX_TYPES.bool });
  const result = graph.node(OPERATORS[operator], operands);
  const isComparison = operator === 'greater' || operator === 'equal';
  return isComparison ? graph.node('Cast', [result], { to: ONNX_TYPES.float32 }) : result;
}

function lowerReduction(graph: OnnxWriter, { reduction, axes: ours }: StepOf<'reduce'>, x: Tensor): string {
  const axes = ours.map((axis) => axisIn(x, axis));
  if (reduction === 'sum') return graph.node('ReduceSum', [x.name, graph.integers(axes)]);
  if (reduction === 'max') return graph.node('ReduceMax', [x.name], { axes });
  const isOverMap = x.isChannelsFirst && sameShape(ours, [1, 2]);
  return isOverMap ? graph.node('GlobalAveragePool', [x.name]) : graph.node('ReduceMean', [x.name], { axes });
}

/** The layout that a step takes and gives. One that suits either keeps its first input's. */
function worksChannelsFirst(step: Step, inputs: readonly Tensor[]): boolean {
  if (step.kind === 'input' || 'window' in step || (step.kind === 'reshape' && isOnePlace(step.shape))) return true;
  const suitsEither = ['elementwise', 'reduce', 'concat', 'slice'].includes(step.kind);
  return suitsEither && inputs[step.inputs.findIndex(({ kind }) => kind !== 'constant')]!.isChannelsFirst;
}

function lowerStep(
  graph: OnnxWriter,
  step: Step,
  inputs: readonly Tensor[],
  isChannelsFirst: boolean,
  first: string,
): string {
  const operand = (index = 0): string => inLayout(graph, inputs[index]!, isChannelsFirst);
  graph.scope = step.origin;
  switch (step.kind) {
    case 'input':
      return first;
    case 'constant':
      // Its layout depends on its reader, which writes it.
      return '';
    case 'conv': {
      const { weight, bias, window } = step;
      const weights = [graph.weight(toFileLayout(weight), 0), ...(bias ? [graph.floats(bias, 'bias')] : [])];
      return graph.node('Conv', [operand(), ...weights], { ...windowAttributes(window), group: window.groups });
    }
    case 'dense':
      return lowerDense(graph, step, operand());
    case 'matmul': {
      const axes = [...step.shape.keys()];
      const factors = [step.transposeA, step.transposeB].map((isTransposed, index) =>
        isTransposed
          ? graph.transposed(operand(index), [...axes.slice(0, -2), ...axes.slice(-2).reverse()])
          : operand(index),
      );
      return graph.node('MatMul', factors);
    }
    case 'softmax':
      return graph.node('Softmax', [operand()], { axis: -1 });
    case 'layerNorm': {
      const weights = [graph.floats(step.scale, 'weight'), graph.floats(step.shift, 'bias')];
      return graph.node('LayerNormalization', [operand(), ...weights], { axis: -1, epsilon: { float: step.epsilon } });
    }
    case 'elementwise':
      return lowerElementwise(graph, step, inputs, isChannelsFirst);
    case 'reduce':
      return lowerReduction(graph, step, inputs[0]!);
    case 'maxPool':
      return graph.node('MaxPool', [operand()], windowAttributes(step.window));
    case 'averagePool':
      return graph.node('AveragePool', [operand()], { ...windowAttributes(step.window), count_include_pad: 1 });
    case 'reshape':
      return lowerReshape(graph, inputs[0]!, step.shape);
    case 'transpose':
      return graph.node('Transpose', [inputs[0]!.name], { perm: step.order.map((axis) => axisIn(inputs[0]!, axis)) });
    case 'concat':
      return graph.node(
        'Concat',
        inputs.map((_, index) => operand(index)),
        { axis: axisIn(inputs[0]!, step.axis) },
      );
    case 'slice': {
      const startEndAxis = [step.start, step.start + step.shape[step.axis]!, axisIn(inputs[0]!, step.axis)];
      return graph.node('Slice', [operand(), ...startEndAxis.map((value) => graph.integers([value]))]);
    }
  }
}

/** With `fromPixels`, the graph has that model's preprocessing and activation too. */
export function onnxGraph(
  logits: Step,
  size: Shape,
  weights: WeightType = 'fp32',
  fromPixels?: TrainedModel,
): OnnxGraph {
  const graph = new OnnxWriter(weights);
  graph.scope = PIXELS;
  const first = fromPixels ? normalisedPixels(onnxOperations(graph), fromPixels) : INPUT;
  const last = convertSteps<Tensor>(logits, (step, inputs) => {
    const isChannelsFirst = worksChannelsFirst(step, inputs);
    return { name: lowerStep(graph, step, inputs, isChannelsFirst, first), shape: step.shape, isChannelsFirst };
  });
  if (fromPixels) probabilitiesOf(onnxOperations(graph), last.name, fromPixels);
  const output = fromPixels ? PROBABILITIES : OUTPUT;
  return {
    nodes: graph.nodes.with(-1, { ...graph.nodes.at(-1)!, name: output }),
    initializer: graph.initializer,
    input: fromPixels
      ? { name: PIXELS, type: 'uint8', shape: ['height', 'width', 3] }
      : { name: INPUT, shape: [3, ...size] },
    output: { name: output, shape: logits.shape.slice(1) },
  };
}
