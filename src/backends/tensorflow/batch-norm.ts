import { mapAxes, type Shape, sizeOf } from '../../graph/shape.ts';
import { attribute, type GraphWriter } from './graph-def.ts';

/** Inputs and outputs are those of `batchNorm` and `batchNormGradient`. */
interface BatchNormLowering {
  forward(x: string, scale: string, shift: string): string[];
  gradient(dy: string, x: string, scale: string, mean: string, variance: string): string[];
}

function fused(graph: GraphWriter, count: number, epsilon: number): BatchNormLowering {
  const float32 = attribute.type('float32');
  const attributes = { U: float32, epsilon: attribute.float(epsilon), is_training: attribute.flag(true) };
  return {
    forward(x, scale, shift) {
      const none = graph.constant('float32', []);
      const node = graph.float('FusedBatchNormV3', [x, scale, shift, none, none], attributes);
      // TensorFlow gives the unbiased variance.
      return [node, `${node}:1`, graph.node('Mul', [`${node}:2`, graph.scalar((count - 1) / count)], { T: float32 })];
    },
    gradient(dy, x, scale, mean) {
      // It takes what the forward node kept for it, which differs by device. The mean leads to that node.
      const kept = [3, 4, 5].map((output) => mean.replace(/:1$/, `:${output}`));
      const node = graph.float('FusedBatchNormGradV3', [dy, x, scale, ...kept], attributes);
      return [node, `${node}:1`, `${node}:2`];
    },
  };
}

/**
 * For XLA, in float32. Its own batch norm takes the variance as the mean square less the squared mean, which for a
 * channel far from zero loses its digits and can go below zero. Measuring from one of the channel's own values avoids
 * that, and still takes one pass.
 */
function spelledOut(graph: GraphWriter, shape: Shape, count: number, epsilon: number): BatchNormLowering {
  const { height, width, channels } = mapAxes(shape);
  const add = (a: string, b: string): string => graph.float('AddV2', [a, b]);
  const subtract = (a: string, b: string): string => graph.float('Sub', [a, b]);
  const multiply = (a: string, b: string): string => graph.float('Mul', [a, b]);
  const sum = (x: string): string => graph.float('Sum', [x, graph.integers([0, 1, 2])]);
  const perValue = (total: string): string => multiply(total, graph.scalar(1 / count));
  const inverseDeviation = (variance: string): string => graph.float('Rsqrt', [add(variance, graph.scalar(epsilon))]);
  return {
    forward(x, scale, shift) {
      const origin = graph.reshape(graph.slice(x, [0, height >> 1, width >> 1, 0], [1, 1, 1, channels]), [channels]);
      const offsets = subtract(x, origin);
      const meanOffset = perValue(sum(offsets));
      const mean = add(origin, meanOffset);
      const meanSquare = perValue(sum(multiply(offsets, offsets)));
      const variance = graph.float('Relu', [subtract(meanSquare, multiply(meanOffset, meanOffset))]);
      return [add(multiply(subtract(x, mean), multiply(scale, inverseDeviation(variance))), shift), mean, variance];
    },
    gradient(dy, x, scale, mean, variance) {
      const inverse = inverseDeviation(variance);
      const deviations = subtract(x, mean);
      const dshift = sum(dy);
      const dscale = multiply(sum(multiply(dy, deviations)), inverse);
      const explained = add(perValue(dshift), multiply(deviations, perValue(multiply(dscale, inverse))));
      return [multiply(subtract(dy, explained), multiply(scale, inverse)), dscale, dshift];
    },
  };
}

export function lowerBatchNorm(graph: GraphWriter, shape: Shape, epsilon: number): BatchNormLowering {
  const count = sizeOf(shape) / mapAxes(shape).channels;
  return graph.options.xla ? spelledOut(graph, shape, count, epsilon) : fused(graph, count, epsilon);
}
