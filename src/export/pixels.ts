// The two ends of an export that takes pixels of any size and gives probabilities. tfjs cannot antialias, so each axis is
// resized by a product with the filter's weights, which the graph works out from the image's size.

import { resizedSides } from '../augment/crops.ts';
import { FILTERS } from '../augment/filters.ts';
import type { Preprocessing } from '../augment/transform.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import type { Shape } from '../graph/shape.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import type { TrainedModel } from './formats.ts';

export const PIXELS = 'pixels';
export const PROBABILITIES = 'probabilities';

export type Arithmetic =
  'add' | 'subtract' | 'multiply' | 'divide' | 'max' | 'min' | 'floor' | 'matmul' | 'sigmoid' | 'softmax';

/** What a format supplies. A tensor is its name, and all but the pixels are float32. Products broadcast. */
export interface Operations {
  /** The input, [batch, height, width, 3]. */
  pixels(): string;
  /** Its length along an axis, as a scalar. */
  side(axis: number): string;
  constant(tensor: StoredTensor): string;
  apply(operator: Arithmetic, operands: readonly string[]): string;
  /** 0, 1 and on, below a scalar. */
  range(end: string): string;
  /** A vector's values at these whole numbers. */
  lookup(table: string, places: string): string;
  /** Along the first axis, which goes. */
  sum(x: string): string;
  reshape(x: string, shape: Shape): string;
  transpose(x: string, order: readonly number[]): string;
  /** Along the first axis. */
  concat(parts: readonly string[]): string;
}

/** Of a filter's table, for each pixel of distance. */
const SAMPLES = 2048;

type Operand = string | number | readonly number[];

function arithmeticOf(graph: Operations): (operator: Arithmetic, ...operands: Operand[]) => string {
  const tensorOf = (operand: Operand): string =>
    typeof operand === 'string'
      ? operand
      : graph.constant({
          shape: typeof operand === 'number' ? [] : [operand.length],
          values: Float32Array.from([operand].flat()),
        });
  return (operator, ...operands) => graph.apply(operator, operands.map(tensorOf));
}

export function requirePixelInput({ meanImage, preprocessing: { resizer, interpolation } }: TrainedModel): void {
  const isOdd = interpolation === 'nearest' || (resizer === 'opencv' && interpolation === 'box');
  if (!meanImage && !isOdd) return;
  throw new UserError(
    'cannot-export',
    say`These weights need ${meanImage ? 'a mean image' : `${interpolation} interpolation`}, which ${option('pixels')} cannot put in a graph. Leave it out, or export to js.`,
  );
}

/** [length, kept]: how much of each source pixel along an axis goes into each of those that `centreView` keeps. */
function weightsAlong(graph: Operations, preprocessing: Preprocessing, axis: 0 | 1, isMirrored = false): string {
  const { size, cropMode, resizer, interpolation } = preprocessing;
  const [op, filter, least] = [arithmeticOf(graph), FILTERS[resizer][interpolation], resizedSides(preprocessing)];
  const [length, other, kept] = [graph.side(1 + axis), graph.side(2 - axis), size[axis]];
  const inProportion = op(
    'add',
    op('divide', op('multiply', length, least[1 - axis]!), other),
    size[0] === size[1] ? 0 : 0.5,
  );
  const scaled = cropMode === 'squash' ? least[axis] : op('max', op('floor', inProportion), least[axis]);
  // Two floors, which round half the margin down for OpenCV, and for Pillow to the even number.
  const quarter = (shift: number): string => op('floor', op('multiply', op('add', scaled, shift - kept), 1 / 4));
  const offset = op('add', quarter(2), quarter(resizer === 'opencv' ? 0 : 1));
  const step = op('divide', length, scaled);

  const places = Array.from({ length: kept }, (_, at) => (isMirrored ? kept - 1 - at : at) + 0.5);
  const sources = graph.reshape(op('add', graph.range(length), 0.5), [-1, 1]);
  const distances = op('subtract', sources, op('multiply', op('add', offset, places), step));
  const scale = resizer === 'pillow' ? op('divide', -SAMPLES, op('max', step, 1)) : -SAMPLES;
  // From the right end to the left, so that a box takes the pixel on its right edge. A zero lies beyond either end.
  const reach = filter.reach(1) * SAMPLES + 1;
  const values = new Float32Array(2 * reach).map((_, at) => filter.weight((reach - at - 0.5) / SAMPLES, 1));
  const entries = op(
    'min',
    op('max', op('add', op('floor', op('multiply', distances, scale)), reach), 0),
    2 * reach - 1,
  );
  const weights = graph.lookup(graph.constant({ shape: [values.length], values }), entries);
  return op('divide', weights, graph.sum(weights));
}

/** The network's input, channels first. With flip averaging, the mirror images follow in the batch. */
export function normalisedPixels(graph: Operations, { preprocessing, scoring }: TrainedModel): string {
  const [op, { mean, std }] = [arithmeticOf(graph), preprocessing];
  const inBytes = (x: string): string => op('min', op('max', op('floor', op('add', x, 0.5)), 0), 255);
  const planes = graph.transpose(graph.pixels(), [0, 3, 1, 2]);
  const down = graph.transpose(weightsAlong(graph, preprocessing, 0), [1, 0]);
  const views = (scoring.flipAverage ? [false, true] : [false]).map((isMirrored) => {
    const narrow = inBytes(op('matmul', planes, weightsAlong(graph, preprocessing, 1, isMirrored)));
    return inBytes(op('matmul', down, narrow));
  });
  const byChannel = (values: readonly number[]): string =>
    graph.constant({ shape: [3, 1, 1], values: Float32Array.from(values, (value) => 255 * value) });
  return op('divide', op('subtract', graph.concat(views), byChannel(mean)), byChannel(std));
}

export function probabilitiesOf(graph: Operations, logits: string, { classes, scoring }: TrainedModel): string {
  const op = arithmeticOf(graph);
  const mean = scoring.flipAverage
    ? op('multiply', graph.sum(graph.reshape(logits, [2, -1, classes.length])), 0.5)
    : logits;
  return op(scoring.task.activation, mean);
}
