export type Shape = readonly number[];

/** Height, then width. */
export type Pair = readonly [number, number];

/** A sliding window. Padding is per side, so ceil-mode pooling is just more of it at the bottom and right. */
export interface Window {
  readonly kernel: Pair;
  readonly stride: Pair;
  readonly padding: readonly [top: number, bottom: number, left: number, right: number];
}

export class ShapeError extends Error {
  override name = 'ShapeError';
}

export function sizeOf(shape: Shape): number {
  return shape.reduce((product, length) => product * length, 1);
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((length, axis) => length === b[axis]);
}

export function formatShape(shape: Shape): string {
  return `[${shape.join(', ')}]`;
}

/** NumPy's rule: shapes are aligned at their last axis, and a length of one stretches. */
export function broadcast(shapes: readonly Shape[]): Shape {
  const rank = Math.max(0, ...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) => {
    const lengths = shapes.map((shape) => shape[axis - rank + shape.length] ?? 1);
    const longest = Math.max(...lengths);
    if (lengths.some((length) => length !== 1 && length !== longest)) {
      throw new ShapeError(`shapes ${shapes.map(formatShape).join(' and ')} do not broadcast`);
    }
    return longest;
  });
}

/** Splits the shape of a batch of maps, which is always channels last. */
export function mapAxes(shape: Shape): { batch: number; height: number; width: number; channels: number } {
  if (shape.length !== 4) throw new ShapeError(`expected [batch, height, width, channels], not ${formatShape(shape)}`);
  const [batch, height, width, channels] = shape as [number, number, number, number];
  return { batch, height, width, channels };
}

/** The shape that a window leaves after sliding over `input`. */
export function slide(input: Shape, { kernel, stride, padding }: Window, channels?: number): Shape {
  const axes = mapAxes(input);
  const height = Math.floor((axes.height + padding[0] + padding[1] - kernel[0]) / stride[0]) + 1;
  const width = Math.floor((axes.width + padding[2] + padding[3] - kernel[1]) / stride[1]) + 1;
  if (height < 1 || width < 1) {
    throw new ShapeError(`a ${kernel.join('×')} window does not fit a ${axes.height}×${axes.width} map`);
  }
  return [axes.batch, height, width, channels ?? axes.channels];
}

/** The shape of a map from the start of its first window to the end of its last. */
export function coveredShape(input: Shape, window: Window): Shape {
  const output = slide(input, window);
  const reach = (axis: 0 | 1): number => (output[axis + 1]! - 1) * window.stride[axis] + window.kernel[axis];
  return input.with(1, reach(0)).with(2, reach(1));
}
