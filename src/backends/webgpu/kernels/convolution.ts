// Convolutions as implicit matrix products: each says only where its matrices' elements are.

import type { Convolution } from '../../../graph/program.ts';
import { formatShape, mapAxes } from '../../../graph/shape.ts';
import { range, type Target, type Work } from '../shader.ts';
import type { Tensor } from '../tensor.ts';
import { clear } from './elementwise.ts';
import { productTask } from './product.ts';
import type { ColumnSums } from './product-sums.ts';
import type { Axis, Linear, View } from './views.ts';

/** One of the three is the result, and the one that is a gradient stands in for its value. */
export interface ConvTensors {
  readonly x: Tensor;
  readonly filter: Tensor;
  readonly y: Tensor;
  readonly window: Convolution;
  /** Of the result. */
  readonly sums?: ColumnSums;
}

export type ConvKernels = Record<'conv' | 'convInputGradient' | 'convFilterGradient', ConvKernel>;
type ConvKernel = (target: Target, tensors: ConvTensors) => Work[];

export function describeConv({ x, y, window: { kernel, stride, padding, groups } }: ConvTensors): string {
  const pair = (values: readonly number[]): string => (new Set(values).size === 1 ? `${values[0]}` : values.join(','));
  const details = [
    kernel.join('×') + (stride.some((step) => step > 1) ? `/${pair(stride)}` : ''),
    ...(padding.some(Boolean) ? [`pad ${pair(padding)}`] : []),
    ...(groups > 1 ? [`groups ${groups}`] : []),
  ];
  return `${details.join(' ')} ${formatShape(x.shape)}→${y.shape.at(-1)}`;
}

/** A map, at the pixel that `row` and `column` give. `channel` is the digit for a group's channels. */
function mapView(tensor: Tensor, channel: string, groups: number, row: Linear, column: Linear): View {
  const { height, width, channels } = mapAxes(tensor.shape);
  const address: Record<string, number> = { sample: height * width * channels, [channel]: 1, group: channels / groups };
  for (const name of Object.keys({ ...row, ...column })) {
    address[name] = ((row[name] ?? 0) * width + (column[name] ?? 0)) * channels;
  }
  const bounds = [[row, height] as const, [column, width] as const];
  return { tensor, address, bounds };
}

/** A map whose pixels are taken in their own order, which needs no division and no bounds. */
function pixelView(tensor: Tensor, channel: string, groups: number): View {
  const { channels } = mapAxes(tensor.shape);
  return { tensor, address: { pixel: channels, [channel]: 1, group: channels / groups } };
}

/** Tap (0, 0) is the filter's tap `first`, and each next one is `step` further. */
function filterView({ filter, window }: ConvTensors, first = [0, 0], step = [1, 1]): View {
  const [, width, inputs, outputs] = filter.shape as [number, number, number, number];
  const tap = inputs * outputs;
  const taps = {
    tapRow: step[0]! * width * tap,
    tapColumn: step[1]! * tap,
    base: (first[0]! * width + first[1]!) * tap,
  };
  return { tensor: filter, address: { ...taps, input: outputs, output: 1, group: outputs / window.groups } };
}

/** A 1×1 convolution at stride 1 is a plain product of pixels by channels. */
function isPointwise({ kernel, stride, padding }: Convolution): boolean {
  return [...kernel, ...stride].every((length) => length === 1) && !padding.some(Boolean);
}

function channelAxes({ filter, window }: ConvTensors): { inputs: Axis; outputs: Axis } {
  return { inputs: { input: filter.shape[2]! }, outputs: { output: filter.shape[3]! / window.groups } };
}

/** x as patches by y's pixels, and y by its pixels. */
function patches(tensors: ConvTensors): { pixels: Axis; patch: Axis; x: View; y: View } {
  const { x, y, window } = tensors;
  const { kernel, stride, padding, groups } = window;
  const { batch, height, width } = mapAxes(y.shape);
  const { inputs } = channelAxes(tensors);
  if (isPointwise(window)) {
    const views = { x: pixelView(x, 'input', groups), y: pixelView(y, 'output', groups) };
    return { pixels: { pixel: batch * height * width }, patch: inputs, ...views };
  }
  const row = { row: stride[0], tapRow: 1, base: -padding[0] };
  const column = { column: stride[1], tapColumn: 1, base: -padding[2] };
  return {
    pixels: { sample: batch, row: height, column: width },
    patch: { tapRow: kernel[0], tapColumn: kernel[1], ...inputs },
    x: mapView(x, 'input', groups, row, column),
    y: mapView(y, 'output', groups, { row: 1 }, { column: 1 }),
  };
}

function conv(target: Target, tensors: ConvTensors): Work[] {
  const { pixels, patch, x, y } = patches(tensors);
  const product = {
    label: `conv ${describeConv(tensors)}`,
    groups: { group: tensors.window.groups },
    rows: pixels,
    columns: channelAxes(tensors).outputs,
    inner: patch,
    a: { ...x, isAlongInner: true },
    b: { ...filterView(tensors), isAlongInner: false },
    c: y,
    sums: tensors.sums,
  };
  return [productTask(target, product)];
}

function convFilterGradient(target: Target, tensors: ConvTensors): Work[] {
  const { pixels, patch, x, y } = patches(tensors);
  const product = {
    label: `conv filter gradient ${describeConv(tensors)}`,
    groups: { group: tensors.window.groups },
    rows: patch,
    columns: channelAxes(tensors).outputs,
    inner: pixels,
    a: { ...x, isAlongInner: false },
    b: { ...y, isAlongInner: false },
    c: filterView(tensors),
  };
  return [productTask(target, product)];
}

interface Phase {
  /** x's first place in the phase, and how many it has. */
  readonly first: number;
  readonly places: number;
  /** The first tap that reaches them, how many do, and the place in y from which that tap reaches the first. */
  readonly firstTap: number;
  readonly taps: number;
  readonly source: number;
}

/** Along one axis, x's places by their remainder in the stride. Each such phase is reached by its own taps. */
function phasesOf({ x, window }: ConvTensors, axis: 0 | 1): Phase[] {
  const [length, stride, before] = [x.shape[1 + axis]!, window.stride[axis], window.padding[2 * axis]!];
  return range(Math.min(stride, length)).map((first) => {
    const firstTap = (first + before) % stride;
    const taps = Math.max(0, Math.ceil((window.kernel[axis] - firstTap) / stride));
    const source = Math.floor((first + before) / stride);
    return { first, places: Math.ceil((length - first) / stride), firstTap, taps, source };
  });
}

/** One product for each phase, so that a stride of 2 does not multiply three zeros for each value. */
function convInputGradient(target: Target, tensors: ConvTensors): Work[] {
  const { x, y, window, sums } = tensors;
  const { stride, groups } = window;
  const { inputs, outputs } = channelAxes(tensors);
  const label = `conv input gradient ${describeConv(tensors)}`;
  if (isPointwise(window)) {
    const views = patches(tensors);
    const [a, b] = [views.y, filterView(tensors)].map((view) => ({ ...view, isAlongInner: true }));
    const axes = { rows: views.pixels, columns: inputs, inner: outputs };
    return [productTask(target, { label, groups: { group: groups }, ...axes, a: a!, b: b!, c: views.x, sums })];
  }

  const phases = phasesOf(tensors, 0).flatMap((down) => phasesOf(tensors, 1).map((across) => ({ down, across })));
  const reached = phases.filter(({ down, across }) => down.taps * across.taps > 0);
  const products = reached.map(({ down, across }) => {
    const row = { row: 1, tapRow: -1, base: down.source };
    const column = { column: 1, tapColumn: -1, base: across.source };
    return productTask(target, {
      label,
      groups: { group: groups },
      rows: { sample: x.shape[0]!, row: down.places, column: across.places },
      columns: inputs,
      inner: { tapRow: down.taps, tapColumn: across.taps, ...outputs },
      a: { ...mapView(y, 'output', groups, row, column), isAlongInner: true },
      b: { ...filterView(tensors, [down.firstTap, across.firstTap], [...stride]), isAlongInner: true },
      c: mapView(x, 'input', groups, { row: stride[0], base: down.first }, { column: stride[1], base: across.first }),
      sums,
    });
  });
  const cleared = reached.length < phases.length ? [clear(target, x)] : [];
  if (products.length === 0) return cleared;
  // The phases are much alike, so one variant serves them all.
  return [...cleared, { ...products[0]!, build: (variant) => products.flatMap((task) => task.build(variant)) }];
}

export const IMPLICIT_PRODUCTS: ConvKernels = { conv, convInputGradient, convFilterGradient };
