// Folds the rows of [outer, rows, channels], per channel. Threads side by side take neighbouring channels, so that
// reads coalesce; threads above each other take different rows, and merge through workgroup memory. Long columns are
// split over workgroups, and a second dispatch merges the parts. The order is fixed, so results repeat exactly.

import { formatShape, type Shape, sizeOf } from '../../../graph/shape.ts';
import { type Dispatch, digitsOf, lanesAt, range, repeat, Shader, type Target, type Task } from '../shader.ts';
import { createTensor, quadsIn, type Tensor } from '../tensor.ts';
import { describeExpression, evaluateQuad, type Formula } from './expression.ts';

/** The running state is `s0`, `s1` and so on, each a vec4f. All statements see `outer` and `channel`. */
export interface Reduction {
  readonly label: string;
  readonly outer: number;
  readonly rows: number;
  readonly channels: number;
  readonly flops?: number;
  /** Each part of the state, before any row. */
  readonly initial: readonly string[];
  /** Loads what every row needs. */
  prepare?(shader: Shader): string;
  /** Takes row `row` into the state. */
  take(shader: Shader): string;
  /** Takes another state, `o0`, `o1` and so on, into the state. */
  readonly merge: string;
  /** Stores the results. */
  finish(shader: Shader): string;
  /** For a state of separate sums, which can then be merged side by side: stores `s0` as part `part` of the state. */
  finishPart?(shader: Shader): string;
}

interface Spread {
  /** The most threads in a workgroup that share a column. */
  readonly down: number;
  /** Threads that keep the device busy. */
  readonly fill: number;
  /** The fewest quads side by side, if not a cache line's. */
  readonly across?: number;
}

export const SPREADS: Record<string, Spread> = {
  wide: { down: 256, fill: 2 ** 17 },
  narrow: { down: 256, fill: 2 ** 14 },
  serial: { down: 1, fill: 128 },
};

/** Quads side by side: a cache line of float32. */
const ACROSS = 8;
const LEAST_ROWS_PER_THREAD = 8;
/** Keeps float32 sums accurate, and stays below the 65,535 turns after which lavapipe silently leaves a loop. */
const MOST_ROWS_PER_THREAD = 2048;
/** What every adapter offers. */
const WORKGROUP_BYTES = 16384;

const powerOfTwoAbove = (value: number): number => 2 ** Math.ceil(Math.log2(value));

function mostThreads({ initial }: Reduction): number {
  return Math.min(256, 2 ** Math.floor(Math.log2(WORKGROUP_BYTES / (16 * initial.length))));
}

function workgroupShape(
  target: Target,
  reduction: Reduction,
  spread: Spread,
  splits: number,
): { across: number; down: number } {
  const { outer, rows, channels } = reduction;
  const threads = mostThreads(reduction);
  const columns = powerOfTwoAbove(outer * splits * quadsIn(channels));
  const down = Math.min(
    spread.down,
    threads / Math.min(spread.across ?? ACROSS, columns),
    powerOfTwoAbove(Math.ceil(rows / splits)),
  );
  return { across: Math.min(columns, target.isSoftware && down === 1 ? 32 : threads / down), down };
}

/** Leaves the states of `down` threads, merged, with the one whose `level` is 0. */
export function mergeDown(shader: Shader, { initial, merge }: Reduction, across: number, down: number): string {
  const threads = across * down;
  const others = (of: (part: number) => string): string =>
    repeat(initial.length, (part) => `let o${part} = ${of(part)};`);
  return repeat(Math.log2(down), (round) => {
    const half = down >> (round + 1);
    if (2 * half * across <= shader.target.subgroupSize) {
      return `{\n${others((part) => shader.shuffled(`s${part}`, half * across))}\n${merge}\n}`;
    }
    shader.reserveStage(threads * initial.length);
    // A round writes one half and reads it from the other, so one barrier a round is enough.
    return `if (level >= ${half} && level < ${2 * half}) {
        ${repeat(initial.length, (part) => `stage[${part * threads} + thread] = s${part};`)}
      }
      workgroupBarrier();
      if (level < ${half}) {
        ${others((part) => `stage[${part * threads + half * across} + thread]`)}
        ${merge}
      }`;
  });
}

/** Declares the state. */
export function begin(shader: Shader, { initial, prepare }: Reduction): string {
  return `${repeat(initial.length, (part) => `var s${part} = vec4f(${initial[part]});`)}\n${prepare?.(shader) ?? ''}`;
}

/** `finish` also sees `split`. */
function foldRows(target: Target, reduction: Reduction, spread: Spread, splits: number): Dispatch {
  const { label, outer, rows, channels, flops } = reduction;
  const shader = new Shader(target);
  const { across, down } = workgroupShape(target, reduction, spread, splits);
  const columns = outer * splits * quadsIn(channels);
  const rowsPerSplit = Math.ceil(rows / splits);
  const body = `let column = group * ${across} + thread % ${across};
    let level = thread / ${across};
    ${digitsOf('column', { outer, split: splits, quad: quadsIn(channels) })}
    let channel = 4 * quad;
    ${begin(shader, reduction)}
    let end = select(0u, min((split + 1) * ${rowsPerSplit}, ${rows}), column < ${columns});
    for (var row = split * ${rowsPerSplit} + level; row < end; row += ${down}) {
      ${reduction.take(shader)}
    }
    ${mergeDown(shader, reduction, across, down)}
    if (level == 0 && column < ${columns}) {
      ${reduction.finish(shader)}
    }`;
  return shader.launch({ label, threads: across * down, groups: Math.ceil(columns / across), body, flops });
}

/** Adds up `parts`, whose first axis they lie along. `store` sees the sums in `s0`, and their place in `channel`. */
export function addParts(target: Target, label: string, parts: Tensor, store: (shader: Shader) => string): Dispatch {
  const [rows, channels] = [parts.shape[0]!, sizeOf(parts.shape.slice(1))];
  const take = (shader: Shader): string => `s0 += ${shader.loadQuad(parts, `row * ${channels} + channel`)};`;
  const down = target.isSoftware ? 1 : powerOfTwoAbove(Math.ceil(rows / LEAST_ROWS_PER_THREAD));
  const reduction = { label: `${label}, parts`, outer: 1, rows, channels, ...sums(1), take, finish: store };
  return foldRows(target, reduction, { down, fill: 0 }, 1);
}

/** For a reduction whose rows are folded in `splits` parts. `keep` stores the state of part `split`. */
export function inParts(
  target: Target,
  reduction: Reduction,
  splits: number,
): { keep(shader: Shader): string; merging: Dispatch } {
  const { label, outer, channels, initial, merge, finishPart } = reduction;
  const width = 4 * quadsIn(channels);
  const parts = createTensor([outer, splits, initial.length, width]);
  const at = (split: string, part: number): string =>
    `((outer * ${splits} + ${split}) * ${initial.length} + ${part}) * ${width} + channel`;
  const keep = (shader: Shader): string =>
    repeat(initial.length, (part) => shader.storeQuad(parts, at('split', part), `s${part}`));
  if (finishPart && outer === 1) {
    const store = (shader: Shader): string =>
      `let part = channel / ${width};\n{\nlet channel = 4 * quad % ${width};\n${finishPart(shader)}\n}`;
    return { keep, merging: addParts(target, label, { ...parts, shape: parts.shape.slice(1) }, store) };
  }
  const second: Reduction = {
    ...reduction,
    label: `${label}, parts`,
    rows: splits,
    flops: 0,
    prepare: undefined,
    take: (shader) =>
      `${repeat(initial.length, (part) => `let o${part} = ${shader.loadQuad(parts, at('row', part))};`)}\n${merge}`,
  };
  // There is little to read, so what counts is that no thread has much of it.
  return { keep, merging: foldRows(target, second, { down: target.isSoftware ? 1 : 256, fill: 0, across: 2 }, 1) };
}

function build(target: Target, reduction: Reduction, spread: Spread): Dispatch[] {
  const { outer, rows, channels } = reduction;
  const down = Math.min(spread.down, mostThreads(reduction) / ACROSS);
  const toFill = Math.min(spread.fill / (outer * quadsIn(channels) * down), rows / (down * LEAST_ROWS_PER_THREAD));
  const splits = Math.max(1, Math.floor(toFill), Math.ceil(rows / (down * MOST_ROWS_PER_THREAD)));
  if (splits === 1) {
    const whole = foldRows(target, reduction, spread, 1);
    if (whole.bindings.length <= target.limits.maxStorageBuffersPerShaderStage) return [whole];
  }
  const { keep, merging } = inParts(target, reduction, splits);
  return [foldRows(target, { ...reduction, finish: keep }, spread, splits), merging];
}

export function reductionTask(target: Target, reduction: Reduction): Task {
  return {
    key: reduction.label,
    variants: target.isSoftware ? ['serial', 'narrow', 'wide'] : ['wide', 'narrow', 'serial'],
    build: (variant) => build(target, reduction, SPREADS[variant]!),
  };
}

/** The start and the merge of a state that is `count` sums. */
export function sums(count: number): Pick<Reduction, 'initial' | 'merge'> {
  return { initial: range(count).map(() => '0'), merge: repeat(count, (part) => `s${part} += o${part};`) };
}

const FOLDS = { sum: sums(1), max: { initial: ['-0x1.fffffep127f'], merge: 's0 = max(s0, o0);' } };

/** Reduces a formula of `shape` over the neighbouring axes from `first` to `last`. */
export function reduce(
  target: Target,
  kind: keyof typeof FOLDS,
  formula: Formula,
  shape: Shape,
  [first, last]: readonly [number, number],
  y: Tensor,
): Task {
  const [outer, rows, channels] = [shape.slice(0, first), shape.slice(first, last + 1), shape.slice(last + 1)].map(
    sizeOf,
  ) as [number, number, number];
  const lanes = lanesAt('channel', channels);
  return reductionTask(target, {
    label: `${kind} of ${describeExpression(formula.expression)} ${formatShape([outer, rows, channels])}`,
    outer,
    rows,
    channels,
    ...FOLDS[kind],
    take(shader) {
      const { code, result } = evaluateQuad(shader, formula, shape, 'at', lanes);
      return `let at = (outer * ${rows} + row) * ${channels} + channel;\n${code}\nlet o0 = ${result};\n${FOLDS[kind].merge}`;
    },
    finish: (shader) => shader.storeQuad(y, `outer * ${channels} + channel`, 's0', lanes),
  });
}
