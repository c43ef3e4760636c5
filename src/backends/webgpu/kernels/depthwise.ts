// Convolutions with one filter for each channel. They have no sum over channels to make a product of, and are bound by
// memory. A thread takes a quad of channels along a strip of columns, and loads each pixel of a row once.

import { mapAxes, sizeOf } from '../../../graph/shape.ts';
import {
  addProduct,
  type Dispatch,
  digitsOf,
  lanesAt,
  range,
  repeat,
  Shader,
  type Target,
  u32,
  type Work,
} from '../shader.ts';
import { quadsIn, type Tensor } from '../tensor.ts';
import { type ConvKernels, type ConvTensors, describeConv } from './convolution.ts';
import { reductionTask, sums } from './reduction.ts';

/** Columns of y in a strip. */
export const STRIPS: Record<string, number> = { strip4: 4, strip2: 2, strip8: 8 };
const GRADIENT_STRIP = 4;
/** The filter's gradient keeps every tap in registers. */
const MOST_TAPS = 49;

/** Within a strip, tap `tap` of a filter's row joins column `source` of what is read to column `result`. */
interface Link {
  readonly result: number;
  readonly tap: number;
  readonly source: number;
}

export function isDepthwise({ filter, window }: ConvTensors): boolean {
  return filter.shape[2] === 1 && filter.shape[3] === window.groups && sizeOf(window.kernel) <= MOST_TAPS;
}

function flopsOf({ y, window }: ConvTensors): number {
  return 2 * sizeOf(y.shape) * sizeOf(window.kernel);
}

function forwardLinks({ window: { kernel, stride, padding } }: ConvTensors, strip: number): Link[] {
  return range(strip).flatMap((result) =>
    range(kernel[1]).map((tap) => ({ result, tap, source: result * stride[1] + tap - padding[2] })),
  );
}

function backwardLinks({ window: { kernel, stride, padding } }: ConvTensors, strip: number): Link[] {
  return range(strip * stride[1])
    .flatMap((result) =>
      range(kernel[1]).map((tap) => ({ result, tap, source: (result + padding[2] - tap) / stride[1] })),
    )
    .filter(({ source }) => Number.isInteger(source));
}

function address(tensor: Tensor, row: string, column: string): string {
  const { height, width, channels } = mapAxes(tensor.shape);
  return `((sample * ${height} + ${row}) * ${width} + ${column}) * ${channels} + channel`;
}

/** Zero outside the map. */
function loadPixel(shader: Shader, tensor: Tensor, row: string, column: string): string {
  const { height, width, channels } = mapAxes(tensor.shape);
  const isInside = `(${row} < ${height}) & (${column} < ${width})`;
  return shader.loadQuadIf(isInside, tensor, address(tensor, row, column), lanesAt('channel', channels));
}

/** Loads the pixels of `sourceRow` that the links read, from column `first`, and writes a line for each link. */
function overLinks(
  shader: Shader,
  source: Tensor,
  first: string,
  links: readonly Link[],
  line: (link: Link, pixel: string) => string,
): string {
  const columns = [...new Set(links.map((link) => link.source))];
  return [
    ...columns.map(
      (column, at) => `let p${at} = ${loadPixel(shader, source, 'sourceRow', `${first} + ${u32(column)}`)};`,
    ),
    ...links.map((link) => line(link, `p${columns.indexOf(link.source)}`)),
  ].join('\n');
}

function slide(target: Target, tensors: ConvTensors, label: string, isForward: boolean, wanted: number): Dispatch {
  const { x, filter, y, window } = tensors;
  const { kernel, stride, padding } = window;
  const [source, result] = isForward ? [x, y] : [y, x];
  const { batch, height, width, channels } = mapAxes(result.shape);
  const strip = Math.min(wanted, y.shape[2]!);
  const [sourceStrip, resultStrip] = isForward ? [strip * stride[1], strip] : [strip, strip * stride[1]];
  const links = isForward ? forwardLinks(tensors, strip) : backwardLinks(tensors, strip);
  const rows = isForward
    ? `for (var tapRow = 0u; tapRow < ${kernel[0]}; tapRow++) {
        let sourceRow = row * ${stride[0]} + tapRow - ${padding[0]};`
    : `for (var tapRow = (row + ${padding[0]}) % ${stride[0]}; tapRow < ${kernel[0]}; tapRow += ${stride[0]}) {
        let sourceRow = (row + ${padding[0]} - tapRow) / ${stride[0]};`;

  const shader = new Shader(target);
  const lanes = lanesAt('channel', channels);
  const digits = { sample: batch, row: height, strip: Math.ceil(width / resultStrip), quad: quadsIn(channels) };
  const weight = (tap: number): string =>
    `let w${tap} = ${shader.loadQuad(filter, `(tapRow * ${kernel[1]} + ${tap}) * ${channels} + channel`, lanes)};`;
  const store = (index: number): string => {
    const column = `strip * ${resultStrip} + ${index}`;
    return `if (${column} < ${width}) { ${shader.storeQuad(result, address(result, 'row', column), `sum${index}`, lanes)} }`;
  };
  const body = `${digitsOf('item', digits)}
    let channel = 4 * quad;
    ${repeat(resultStrip, (index) => `var sum${index} = vec4f();`)}
    ${rows}
      ${repeat(kernel[1], weight)}
      ${overLinks(shader, source, `strip * ${sourceStrip}`, links, (link, pixel) => addProduct(`sum${link.result}`, pixel, `w${link.tap}`))}
    }
    ${repeat(resultStrip, store)}`;
  return shader.launchEach(label, sizeOf(Object.values(digits)), body, { flops: flopsOf(tensors) });
}

function sliding(what: string, isForward: boolean): ConvKernels['conv'] {
  return (target, tensors) => {
    const key = `${what} ${describeConv(tensors)}`;
    const build = (variant: string): Dispatch[] => [slide(target, tensors, key, isForward, STRIPS[variant]!)];
    return [{ key, variants: Object.keys(STRIPS), build }];
  };
}

/** A reduction whose rows are y's strips, and whose state is the filter's taps. */
function convFilterGradient(target: Target, tensors: ConvTensors): Work[] {
  const { x, filter, y, window } = tensors;
  const { kernel, stride, padding } = window;
  const { batch, height, width, channels } = mapAxes(y.shape);
  const strip = Math.min(GRADIENT_STRIP, width);
  const digits = { sample: batch, resultRow: height, strip: Math.ceil(width / strip) };
  const addRow = (shader: Shader, tapRow: number): string => {
    const add = ({ result, tap }: Link, pixel: string): string =>
      addProduct(`s${tapRow * kernel[1] + tap}`, pixel, `d${result}`);
    return `{
      let sourceRow = resultRow * ${stride[0]} + ${u32(tapRow - padding[0])};
      ${overLinks(shader, x, `strip * ${strip * stride[1]}`, forwardLinks(tensors, strip), add)}
    }`;
  };
  const task = reductionTask(target, {
    label: `depthwise filter gradient ${describeConv(tensors)}`,
    outer: 1,
    rows: sizeOf(Object.values(digits)),
    channels,
    flops: flopsOf(tensors),
    ...sums(sizeOf(kernel)),
    take: (shader) => `${digitsOf('row', digits)}
      ${repeat(strip, (index) => `let d${index} = ${loadPixel(shader, y, 'resultRow', `strip * ${strip} + ${index}`)};`)}
      ${repeat(kernel[0], (tapRow) => addRow(shader, tapRow))}`,
    finish: (shader) =>
      repeat(sizeOf(kernel), (tap) =>
        shader.storeQuad(filter, `${tap * channels} + channel`, `s${tap}`, lanesAt('channel', channels)),
      ),
    finishPart: (shader) =>
      shader.storeQuad(filter, `part * ${channels} + channel`, 's0', lanesAt('channel', channels)),
  });
  return [task];
}

export const DEPTHWISE: ConvKernels = {
  conv: sliding('depthwise', true),
  convInputGradient: sliding('depthwise input gradient', false),
  convFilterGradient,
};
