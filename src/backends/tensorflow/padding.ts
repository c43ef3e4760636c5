import { coveredShape, type Shape, slide, type Window } from '../../graph/shape.ts';
import { type Attributes, attribute, type GraphWriter } from './graph-def.ts';

/** How a window's padding is had: from the operation itself, or by padding its input beforehand. */
interface PaddingPlan {
  /** Strides and padding, for the operation and its gradients. */
  readonly attributes: Attributes;
  /** Of the input as the operation sees it. */
  shape(original: Shape): Shape;
  pad(x: string): string;
  /** Undoes `pad` for a gradient. */
  crop(dx: string, original: Shape): string;
}

/** Which of TensorFlow's own kinds of padding an operation may use. */
type NativePadding = 'SAME' | 'EXPLICIT';

export function planPadding(
  graph: GraphWriter,
  input: Shape,
  window: Window,
  allowed: readonly NativePadding[],
  fill = 0,
): PaddingPlan {
  const output = slide(input, window);
  const covered = coveredShape(input, window);
  const [top, , left] = window.padding;
  // Padding that no window reaches changes nothing.
  const [rows, columns] = [0, 1].map((axis) => {
    const before = window.padding[2 * axis]!;
    const total = Math.max(0, covered[axis + 1]! - input[axis + 1]!);
    const isSame = output[axis + 1] === Math.ceil(input[axis + 1]! / window.stride[axis]!) && before === total >> 1;
    return { after: Math.max(0, total - before), isSame };
  }) as [{ after: number; isSame: boolean }, { after: number; isSame: boolean }];
  const amounts = [0, 0, top, rows.after, left, columns.after, 0, 0];

  const native = (padding: string, more: Attributes = {}): PaddingPlan => ({
    attributes: { strides: attribute.integers([1, ...window.stride, 1]), padding: attribute.text(padding), ...more },
    shape: (original) => original,
    pad: (x) => x,
    crop: (dx) => dx,
  });
  if (amounts.every((amount) => amount === 0)) return native('VALID');
  if (allowed.includes('SAME') && rows.isSame && columns.isSame) return native('SAME');
  if (allowed.includes('EXPLICIT')) {
    // The window's own, reached or not: cuDNN pads both sides alike, and any other padding costs a copy of the map.
    return native('EXPLICIT', { explicit_paddings: attribute.integers([0, 0, ...window.padding, 0, 0]) });
  }
  return {
    attributes: native('VALID').attributes,
    shape: (original) => original.map((length, axis) => length + amounts[2 * axis]! + amounts[2 * axis + 1]!),
    pad: (x) => graph.float('PadV2', [x, graph.constant('int32', amounts, [4, 2]), graph.number(fill)]),
    crop: (dx, original) => graph.slice(dx, [0, top, left, 0], original),
  };
}
