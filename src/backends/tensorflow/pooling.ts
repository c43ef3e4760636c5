import { type Shape, sizeOf, type Window } from '../../graph/shape.ts';
import { attribute, type GraphWriter } from './graph-def.ts';
import { planPadding } from './padding.ts';
import { type MaxPoolLowering, slicedMaxPool } from './sliced-pool.ts';

/** Each tap is a term of one kernel. */
const MOST_SLICED_TAPS = 9;

export function lowerMaxPool(graph: GraphWriter, input: Shape, window: Window): MaxPoolLowering {
  if (graph.options.xla && sizeOf(window.kernel) <= MOST_SLICED_TAPS) return slicedMaxPool(graph, input, window);
  // Only the GPU's own kernel takes explicit padding. XLA refuses it.
  const isExplicit = !graph.isCpu && !graph.options.xla;
  const plan = planPadding(graph, input, window, isExplicit ? ['SAME', 'EXPLICIT'] : ['SAME'], -Infinity);
  const attributes = { ...plan.attributes, ksize: attribute.integers([1, ...window.kernel, 1]) };
  return {
    forward: (x) => graph.float('MaxPool', [plan.pad(x)], attributes),
    gradient: (dy, x, y) => plan.crop(graph.float('MaxPoolGrad', [plan.pad(x), y, dy], attributes), input),
  };
}

export function lowerAveragePool(
  graph: GraphWriter,
  input: Shape,
  window: Window,
): { forward(x: string): string; gradient(dy: string): string } {
  // TensorFlow leaves its own padding out of the divisor.
  const plan = planPadding(graph, input, window, []);
  const attributes = { ...plan.attributes, ksize: attribute.integers([1, ...window.kernel, 1]) };
  return {
    forward: (x) => graph.float('AvgPool', [plan.pad(x)], attributes),
    gradient: (dy) => plan.crop(graph.float('AvgPoolGrad', [graph.integers(plan.shape(input)), dy], attributes), input),
  };
}
