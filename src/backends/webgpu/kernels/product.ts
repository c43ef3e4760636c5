// The one matrix product, C = A·B, behind `matmul`, attention and all three directions of a convolution.

import { sizeOf } from '../../../graph/shape.ts';
import { type Dispatch, digitsOf, repeat, Shader, type Target, type Task } from '../shader.ts';
import { createTensor } from '../tensor.ts';
import { directLoop, ownQuad, stagedLoop, sumName } from './product-loops.ts';
import { type ColumnSums, foldParts, foldTile } from './product-sums.ts';
import { addParts, inParts } from './reduction.ts';
import {
  type Extent,
  rankTilings,
  splitsToFill,
  stageSize,
  type Tiling,
  tileCounts,
  tileLength,
  tilingFor,
} from './tilings.ts';
import { type Axis, type Destination, declareReader, declareWriter, type View, type Walk, walk } from './views.ts';

/** Its neighbouring elements lie along the last digit of the inner axis, or else of its other axis. */
export type Factor = View & { readonly isAlongInner: boolean };

export interface Product {
  readonly label: string;
  readonly rows: Axis;
  readonly columns: Axis;
  readonly inner: Axis;
  /** Products side by side. */
  readonly groups: Axis;
  readonly a: Factor;
  readonly b: Factor;
  /** Stored along the columns. */
  readonly c: Destination;
  readonly sums?: ColumnSums;
}

/** Keeps float32 sums accurate, and stays below the 65,535 turns after which lavapipe silently leaves a loop. */
const MOST_SPLIT_LENGTH = 16384;

function walksOf({ rows, columns, inner, a, b }: Product): Record<'rows' | 'columns' | 'inner', Walk> {
  return {
    rows: walk(rows, !a.isAlongInner),
    columns: walk(columns, true),
    inner: walk(inner, a.isAlongInner || b.isAlongInner),
  };
}

function extentOf(product: Product): Extent {
  const { rows, columns, inner } = walksOf(product);
  return {
    rows: rows.length,
    columns: columns.length,
    inner: inner.length,
    groups: sizeOf(Object.values(product.groups)),
  };
}

/** With several splits, `c` has the digit `split` too. `fold` takes the place of storing the tile. */
function multiply(
  target: Target,
  product: Product,
  tiling: Tiling,
  splitLength: number,
  fold?: (shader: Shader) => string,
): Dispatch {
  const { rows, columns, inner } = walksOf(product);
  const { threads, quads, depth } = tiling;
  const shader = new Shader(target);
  const isOverrun = inner.length % (depth || 4) !== 0;
  declareReader(shader, 'a', product.a, rows, { ...inner, isOverrun }, product.groups);
  declareReader(shader, 'b', product.b, columns, { ...inner, isOverrun }, product.groups);
  const splits = Math.ceil(inner.length / splitLength);
  if (!fold) declareWriter(shader, product.c, rows, columns, { split: splits, ...product.groups });
  const extent = extentOf(product);
  shader.reserveStage(stageSize(tiling));

  const sides = [
    { name: 'a', axis: 0, isAlongInner: product.a.isAlongInner },
    { name: 'b', axis: 1, isAlongInner: product.b.isAlongInner },
  ] as const;
  const eachSum = (line: (row: number, quad: number) => string): string =>
    repeat(4 * quads[0], (row) => repeat(quads[1], (quad) => line(row, quad)));
  const put = (row: number, quad: number): string => {
    const at = `first0 + 4 * ${ownQuad(tiling, 0, row >> 2)} + ${row % 4}, first1 + 4 * ${ownQuad(tiling, 1, quad)}`;
    return `put(${at}, split * ${extent.groups} + ownGroup, ${sumName(row, quad)});`;
  };
  const tiles = tileCounts(tiling, extent);
  // A place that is plainly 0 tells the compiler that all threads load the same elements.
  const place = (count: number, unit: number): string => (count === 1 ? '0u' : `thread / ${unit} % ${count}`);
  const body = `${digitsOf('group', { split: splits, tileGroup: tiles.groups, tile0: tiles.rows, tile1: tiles.columns })}
    let own0 = ${place(threads[0], threads[1] * threads[2])};
    let own1 = ${place(threads[1], 1)};
    let ownGroup = tileGroup * ${threads[2]} + ${place(threads[2], threads[1])};
    ${extent.groups % threads[2] === 0 ? '' : `if (ownGroup >= ${extent.groups}) { return; }`}
    let first0 = tile0 * ${tileLength(tiling, 0)};
    let first1 = tile1 * ${tileLength(tiling, 1)};
    let start = split * ${splitLength};
    let end = min(start + ${splitLength}, ${inner.length});
    ${eachSum((row, quad) => `var ${sumName(row, quad)} = vec4f();`)}
    ${depth > 0 ? stagedLoop(tiling, sides) : directLoop(tiling, sides)}
    ${fold?.(shader) ?? eachSum(put)}`;
  return shader.launch({
    label: product.label,
    threads: threads[0] * threads[1] * threads[2],
    groups: splits * tiles.groups * tiles.rows * tiles.columns,
    body,
    flops: flopsOf(product),
  });
}

function flopsOf({ rows, columns, inner, groups }: Product): number {
  return [rows, columns, inner, groups].reduce((count, axis) => count * walk(axis, false).length, 2);
}

/** A long inner axis, as a filter's gradient has, is split among workgroups, and their parts are added in order. */
function build(target: Target, product: Product, tiling: Tiling): Dispatch[] {
  const { rows, columns, inner } = walksOf(product);
  const { groups } = extentOf(product);
  const tiles = tileCounts(tiling, extentOf(product));
  const size = rows.length * columns.length;
  const fitting = Math.floor(target.limits.maxStorageBufferBindingSize / (4 * groups * size));
  const wanted = Math.max(
    Math.min(splitsToFill(tiling, extentOf(product)), fitting),
    Math.ceil(inner.length / MOST_SPLIT_LENGTH),
  );
  const splitLength = 16 * Math.ceil(inner.length / wanted / 16);
  const splits = Math.ceil(inner.length / splitLength);
  const { sums, c } = product;
  if (splits === 1 && !sums) return [multiply(target, product, tiling, splitLength)];
  if (splits === 1 && sums && tiling.depth > 0) {
    const { keep, merging } = inParts(target, sums.reduction, tiles.rows);
    const fold = (shader: Shader): string => foldTile(shader, sums, c.tensor, tiling, keep);
    return [multiply(target, product, tiling, splitLength, fold), merging];
  }

  const parts = createTensor([splits, groups, rows.length, columns.length]);
  const address: Record<string, number> = {};
  let stride = 1;
  for (const [name, count] of Object.entries({
    split: splits,
    ...product.groups,
    ...rows.digits,
    ...columns.digits,
  }).reverse()) {
    address[name] = stride;
    stride *= count;
  }
  const store = (shader: Shader): string => {
    declareWriter(shader, product.c, rows, columns, product.groups);
    return `${digitsOf('channel', { ownGroup: groups, ownRow: rows.length, ownColumn: columns.length })}
      put(ownRow, ownColumn, ownGroup, s0);`;
  };
  return [
    multiply(target, { ...product, c: { tensor: parts, address } }, tiling, splitLength),
    ...(sums ? foldParts(target, sums, c.tensor, parts) : [addParts(target, product.label, parts, store)]),
  ];
}

export function productTask(target: Target, given: Product): Task {
  const product = given.sums ? { ...given, label: `${given.label}, ${given.sums.name}` } : given;
  const extent = extentOf(product);
  return {
    key: product.label,
    variants: rankTilings(target, extent),
    build: (variant) => build(target, product, tilingFor(variant, extent)),
  };
}
