// Batch norm and layer norm for XLA, in float32, written so that each direction passes over memory as few times as it can.

import { mapAxes, type Shape, sizeOf } from '../../graph/shape.ts';
import type { BatchNormLowering } from './batch-norm.ts';
import { ELEMENTWISE_OPS } from './elementwise.ts';
import { attribute, type GraphWriter } from './graph-def.ts';

type Binary = (a: string, b: string) => string;

function arithmeticOf(graph: GraphWriter): Record<'add' | 'subtract' | 'multiply', Binary> {
  const binary =
    (op: string): Binary =>
    (a, b) =>
      graph.float(op, [a, b]);
  return { add: binary('AddV2'), subtract: binary('Sub'), multiply: binary('Mul') };
}

/** Sums over all axes but the last. XLA splits a long sum in two, and would give each second half a kernel of its own. */
function columnSums(graph: GraphWriter, shape: Shape, maps: readonly string[]): [string, string] {
  const [rows, channels] = [sizeOf(shape.slice(0, -1)), shape.at(-1)!];
  let parts = Math.floor(Math.sqrt(rows));
  while (rows % parts !== 0) parts--;
  const sum = (x: string, axis: number): string => graph.float('Sum', [x, graph.integers([axis])]);
  const partial = maps.map((map) => sum(graph.reshape(map, [parts, rows / parts, channels]), 1));
  return graph.split(sum(graph.concat(partial), 0), maps.length) as [string, string];
}

/** Writes again the element-wise work that leads from `source` to `tensor`, with `standIn` in its place. */
function rewritten(graph: GraphWriter, tensor: string, source: string, standIn: string): string {
  const copies = new Map([[source, standIn]]);
  // A map that an earlier cluster widened would be kept in float32 until this one.
  const recast = (input: string): string => {
    const node = graph.sourceOf(input);
    return node?.op === 'Cast' ? graph.node(node.op, node.input, node.attr) : input;
  };
  const copy = (original: string): string => {
    const node = graph.sourceOf(original);
    if (!copies.has(original) && node && ELEMENTWISE_OPS.has(node.op)) {
      const inputs = node.input.map(copy);
      const isSame = inputs.every((input, index) => input === node.input[index]);
      copies.set(original, isSame ? original : graph.node(node.op, inputs.map(recast), node.attr));
    }
    return copies.get(original) ?? original;
  };
  return copy(tensor);
}

/**
 * XLA's own takes the variance as the mean square less the squared mean, which for a channel far from zero loses its
 * digits and can go below zero. Measuring from one of the channel's own values avoids that, and still takes one pass.
 */
export function xlaBatchNorm(graph: GraphWriter, shape: Shape, epsilon: number): BatchNormLowering {
  const { batch, height, width, channels } = mapAxes(shape);
  const { add, subtract, multiply } = arithmeticOf(graph);
  const perValue = (total: string): string => multiply(total, graph.scalar(1 / (batch * height * width)));
  const inverseDeviation = (variance: string): string => graph.float('Rsqrt', [add(variance, graph.scalar(epsilon))]);
  return {
    forward(x, scale, shift) {
      const origin = graph.reshape(graph.slice(x, [0, height >> 1, width >> 1, 0], [1, 1, 1, channels]), [channels]);
      const offsets = subtract(x, origin);
      const [meanOffset, meanSquare] = columnSums(graph, shape, [offsets, multiply(offsets, offsets)]).map(perValue);
      const mean = add(origin, meanOffset!);
      const variance = graph.float('Relu', [subtract(meanSquare!, multiply(meanOffset!, meanOffset!))]);
      return [add(multiply(subtract(x, mean), multiply(scale, inverseDeviation(variance))), shift), mean, variance];
    },
    // XLA would store an activation's gradient for the two passes that read it. So each gets its own, from x.
    gradient(dy, x, scale, mean, variance) {
      const forSums = graph.barrier(mean);
      const forResult = graph.barrier(forSums);
      const [summed, own] = [forSums, forResult].map((standIn) => rewritten(graph, dy, mean, standIn));
      const inverse = inverseDeviation(variance);
      const [dshift, products] = columnSums(graph, shape, [summed!, multiply(summed!, subtract(x, forSums))]);
      const dscale = multiply(products, inverse);
      const explained = add(perValue(dshift), multiply(subtract(x, forResult), perValue(multiply(dscale, inverse))));
      return [multiply(subtract(own!, explained), multiply(scale, inverse)), dscale, dshift];
    },
  };
}

interface LayerNormLowering {
  forward(x: string, scale: string, shift: string): string;
  gradient(dy: string, x: string, scale: string): string[];
}

/** From the expansion, XLA would store a float32 map between the sums along the rows and those down the columns. */
export function xlaLayerNorm(graph: GraphWriter, shape: Shape, epsilon: number): LayerNormLowering {
  const { add, subtract, multiply } = arithmeticOf(graph);
  const meanOf = (x: string): string =>
    multiply(
      graph.float('Sum', [x, graph.integers([-1])], { keep_dims: attribute.flag(true) }),
      graph.scalar(1 / shape.at(-1)!),
    );
  /** XLA works out only once what both directions share. */
  const statistics = (x: string): string[] => {
    const mean = meanOf(x);
    const centred = subtract(x, mean);
    return [mean, graph.float('Rsqrt', [add(meanOf(multiply(centred, centred)), graph.scalar(epsilon))])];
  };
  const normalised = (x: string, [mean, inverse]: readonly string[]): string => multiply(subtract(x, mean!), inverse!);
  return {
    forward: (x, scale, shift) => add(multiply(normalised(x, statistics(x)), scale), shift),
    gradient(dy, x, scale) {
      const forSums = statistics(x).map((each) => graph.barrier(each));
      const forResult = forSums.map((each) => graph.barrier(each));
      const [scaled, own] = [multiply(dy, scale), normalised(x, forResult)];
      const explained = add(meanOf(scaled), multiply(own, meanOf(multiply(scaled, own))));
      const sums = columnSums(graph, shape, [multiply(dy, normalised(x, forSums)), dy]);
      return [multiply(subtract(scaled, explained), forResult[1]!), ...sums];
    },
  };
}
