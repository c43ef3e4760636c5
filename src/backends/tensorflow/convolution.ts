import { type Convolution, suitsDepthwiseKernels } from '../../graph/program.ts';
import { coveredShape, type Shape, sizeOf, slide } from '../../graph/shape.ts';
import type { GraphWriter } from './graph-def.ts';
import { planPadding } from './padding.ts';

/** A convolution of one geometry, with its two gradients. */
interface ConvolutionLowering {
  forward(x: string, filter: string): string;
  inputGradient(dy: string, filter: string): string;
  filterGradient(dy: string, x: string): string;
}

function direct(graph: GraphWriter, op: string, input: Shape, filter: Shape, window: Convolution): ConvolutionLowering {
  // TensorFlow does not give oneDNN a convolution with explicit padding, and its own CPU kernels are slower.
  const plan = planPadding(graph, input, window, graph.usesCpuKernels ? ['SAME'] : ['SAME', 'EXPLICIT']);
  // On a padded map smaller than the kernel, oneDNN's filter gradient is some fifty times slower.
  const isTiny = input[1]! < window.kernel[0] || input[2]! < window.kernel[1];
  const filterPlan = graph.usesCpuKernels && isTiny ? planPadding(graph, input, window, []) : plan;
  return {
    forward: (x, weights) => graph.float(op, [plan.pad(x), weights], plan.attributes),
    inputGradient: (dy, weights) =>
      plan.crop(
        graph.float(`${op}BackpropInput`, [graph.integers(plan.shape(input)), weights, dy], plan.attributes),
        input,
      ),
    filterGradient: (dy, x) =>
      graph.float(`${op}BackpropFilter`, [filterPlan.pad(x), graph.integers(filter), dy], filterPlan.attributes),
  };
}

/** Steps round two faults of oneDNN's kernels. */
function dense(graph: GraphWriter, input: Shape, filter: Shape, window: Convolution): ConvolutionLowering {
  const inner = direct(graph, 'Conv2D', input, filter, window);
  if (!graph.usesCpuKernels) return inner;
  const output = slide(input, window, filter[3]);
  const start = [0, 0, 0, 0];
  const isStridedPoint = sizeOf(window.kernel) === 1 && sizeOf(window.stride) > 1 && !window.padding.some(Boolean);
  return {
    ...inner,
    // A batch of one gets the reference kernel, which is a hundred times slower than a batch of two.
    forward(x, weights) {
      if (input[0]! > 1) return inner.forward(x, weights);
      const twice = graph.float('Tile', [x, graph.integers([2, 1, 1, 1])]);
      return graph.slice(
        direct(graph, 'Conv2D', input.with(0, 2), filter, window).forward(twice, weights),
        start,
        output,
      );
    },
    // With few channels, a strided 1×1 filter's gradient is wrong if the map goes on past the last window.
    filterGradient(dy, x) {
      if (!isStridedPoint) return inner.filterGradient(dy, x);
      return inner.filterGradient(dy, graph.slice(x, start, coveredShape(input, window)));
    },
  };
}

function depthwise(graph: GraphWriter, input: Shape, filter: Shape, window: Convolution): ConvolutionLowering {
  const native = [...window.kernel, window.groups, filter[3]! / window.groups];
  const inner = direct(graph, 'DepthwiseConv2dNative', input, native, window);
  return {
    forward: (x, weights) => inner.forward(x, graph.reshape(weights, native)),
    inputGradient: (dy, weights) => inner.inputGradient(dy, graph.reshape(weights, native)),
    filterGradient: (dy, x) => graph.reshape(inner.filterGradient(dy, x), filter),
  };
}

/** TensorFlow has no CPU gradient for grouped convolution. */
function groupByGroup(graph: GraphWriter, input: Shape, filter: Shape, window: Convolution): ConvolutionLowering {
  const { groups } = window;
  const narrow = (shape: Shape): Shape => shape.with(3, shape[3]! / groups);
  const inner = dense(graph, narrow(input), narrow(filter), window);
  const eachGroup =
    (lower: (a: string, b: string) => string) =>
    (a: string, b: string): string => {
      const partsOfB = graph.split(b, groups);
      return graph.concat(graph.split(a, groups).map((part, group) => lower(part, partsOfB[group]!)));
    };
  return {
    forward: eachGroup(inner.forward),
    inputGradient: eachGroup(inner.inputGradient),
    filterGradient: eachGroup(inner.filterGradient),
  };
}

export function lowerConvolution(
  graph: GraphWriter,
  input: Shape,
  filter: Shape,
  window: Convolution,
): ConvolutionLowering {
  if (suitsDepthwiseKernels(input, window)) return depthwise(graph, input, filter, window);
  if (window.groups > 1 && graph.usesCpuKernels) return groupByGroup(graph, input, filter, window);
  return dense(graph, input, filter, window);
}
