import { mapAxes, type Shape, sizeOf } from '../../graph/shape.ts';
import { attribute, type GraphWriter } from './graph-def.ts';
import { xlaBatchNorm } from './xla-norms.ts';

/** Inputs and outputs are those of `batchNorm` and `batchNormGradient`. */
export interface BatchNormLowering {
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

export function lowerBatchNorm(graph: GraphWriter, shape: Shape, epsilon: number): BatchNormLowering {
  const count = sizeOf(shape) / mapAxes(shape).channels;
  return graph.options.xla ? xlaBatchNorm(graph, shape, epsilon) : fused(graph, count, epsilon);
}
