// The one matrix product, C = A·B, behind `matmul`, attention and all three directions of a convolution.
// A thread keeps a block of C in registers, and takes in four steps of the inner axis at a time as 4×4 fragments.
// A fragment is four quads in the direction in which its matrix is stored, so nothing is ever transposed in memory.

import { sizeOf } from '../../../graph/shape.ts';
import { addProduct, type Dispatch, digitsOf, range, repeat, Shader, type Target, type Task } from '../shader.ts';
import { createTensor } from '../tensor.ts';
import { addParts } from './reduction.ts';
import { type Extent, rankTilings, slabSize, type Tiling, tileCounts, tileLength, tilingFor } from './tilings.ts';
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
}

/** One factor, as a thread sees it. */
interface Side {
  readonly name: 'a' | 'b';
  readonly axis: 0 | 1;
  readonly isAlongInner: boolean;
}

const LEAST_SPLIT_LENGTH = 128;
/** Keeps float32 sums accurate, and stays below the 65,535 turns after which lavapipe silently leaves a loop. */
const MOST_SPLIT_LENGTH = 16384;
const MOST_SPLITS_TO_FILL = 1024;

/** Of the tile: threads take turns, so that neighbours read and write neighbouring quads. */
const ownQuad = ({ threads }: Tiling, axis: 0 | 1, quad: number): string => `(own${axis} + ${quad * threads[axis]})`;

const sumName = (row: number, quad: number): string => `sum${row}_${quad}`;

/** `fetch` gives part 0 to 3 of a side's fragment. */
function multiplyFragments(
  { quads }: Tiling,
  sides: readonly [Side, Side],
  fetch: (side: Side, quad: number, part: number) => string,
): string {
  const loads = sides.map((side) =>
    repeat(4 * quads[side.axis], (at) => `let ${side.name}${at} = ${fetch(side, at >> 2, at % 4)};`),
  );
  const element = ({ name, isAlongInner }: Side, outer: number, step: number): string =>
    isAlongInner ? `${name}${outer}[${step}]` : `${name}${outer - (outer % 4) + step}[${outer % 4}]`;
  const steps = repeat(4 * quads[1], (at) => {
    const [step, quad] = [Math.floor(at / quads[1]), at % quads[1]];
    const columns = `vec4f(${range(4).map((lane) => element(sides[1], 4 * quad + lane, step))})`;
    const products = repeat(4 * quads[0], (row) =>
      addProduct(sumName(row, quad), `vec4f(${element(sides[0], row, step)})`, 'b'),
    );
    return `{\nlet b = ${columns};\n${products}\n}`;
  });
  return [...loads, steps].join('\n');
}

function directLoop(tiling: Tiling, sides: readonly [Side, Side]): string {
  const places = sides.map(({ name, axis, isAlongInner }) =>
    repeat(tiling.quads[axis], (quad) =>
      repeat(isAlongInner ? 4 : 1, (part) => {
        const index = `first${axis} + 4 * ${ownQuad(tiling, axis, quad)} + ${part}`;
        return `let ${name}Place${quad}_${part} = ${name}_outer(${index}, ownGroup);`;
      }),
    ),
  );
  const steps = sides.map(({ name, isAlongInner }) =>
    repeat(isAlongInner ? 1 : 4, (part) => `let ${name}Step${part} = ${name}_inner(step + ${part});`),
  );
  const fetch = ({ name, isAlongInner }: Side, quad: number, part: number): string =>
    `${name}_load(${name}Place${quad}_${isAlongInner ? part : 0}, ${name}Step${isAlongInner ? 0 : part})`;
  return `${places.join('\n')}
    for (var step = start; step < end; step += 4) {
      ${steps.join('\n')}
      ${multiplyFragments(tiling, sides, fetch)}
    }`;
}

/** A thread's share of carrying one side's tile from memory, through registers, to the stage. */
function staging(shader: Shader, tiling: Tiling, side: Side): Record<'prepare' | 'load' | 'store', string> {
  const { name, axis, isAlongInner } = side;
  const [threads, width, slabs] = [
    tiling.threads[0] * tiling.threads[1],
    tileLength(tiling, axis) / 4,
    tiling.depth / 4,
  ];
  shader.declare(`var<workgroup> ${name}Stage: array<vec4f, ${slabs * slabSize(tiling, axis)}>;`);
  const each = (line: (index: number, outer: string, inner: string) => string): string =>
    repeat((width * tiling.depth) / threads, (index) => {
      const item = `(thread + ${index * threads})`;
      return isAlongInner
        ? line(index, `(${item} / ${slabs})`, `(thread % ${slabs} * 4)`)
        : line(index, `(thread % ${width} * 4)`, `(${item} / ${width})`);
    });
  return {
    prepare: each(
      (index, outer) =>
        `let ${name}Place${index} = ${name}_outer(first${axis} + ${outer}, ownGroup);\nvar ${name}Next${index}: vec4f;`,
    ),
    load: each(
      (index, _, inner) => `${name}Next${index} = ${name}_load(${name}Place${index}, ${name}_inner(next + ${inner}));`,
    ),
    store: each((index, outer, inner) => {
      const part = `${isAlongInner ? outer : inner} % 4`;
      const at = `${inner} / 4 * ${slabSize(tiling, axis)} + ${part} * ${width + 1} + ${outer} / 4`;
      return `${name}Stage[${at}] = ${name}Next${index};`;
    }),
  };
}

/** The next tile's loads are issued before this tile's arithmetic, which hides their latency. */
function stagedLoop(shader: Shader, tiling: Tiling, sides: readonly [Side, Side]): string {
  const [a, b] = [staging(shader, tiling, sides[0]), staging(shader, tiling, sides[1])];
  const fetch = ({ name, axis }: Side, quad: number, part: number): string => {
    const offset = part * (tileLength(tiling, axis) / 4 + 1);
    return `${name}Stage[slab * ${slabSize(tiling, axis)} + ${offset} + ${ownQuad(tiling, axis, quad)}]`;
  };
  return `${a.prepare}\n${b.prepare}
    var next = start;
    ${a.load}\n${b.load}
    while (next < end) {
      ${a.store}\n${b.store}
      workgroupBarrier();
      next += ${tiling.depth};
      if (next < end) {
        ${a.load}\n${b.load}
      }
      for (var slab = 0u; slab < ${tiling.depth / 4}; slab++) {
        ${multiplyFragments(tiling, sides, fetch)}
      }
      workgroupBarrier();
    }`;
}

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

/** With several splits, `c` has the digit `split` too. */
function multiply(target: Target, product: Product, tiling: Tiling, splitLength: number): Dispatch {
  const { rows, columns, inner } = walksOf(product);
  const { threads, quads, depth } = tiling;
  const shader = new Shader(target);
  const isOverrun = inner.length % (depth || 4) !== 0;
  declareReader(shader, 'a', product.a, rows, { ...inner, isOverrun }, product.groups);
  declareReader(shader, 'b', product.b, columns, { ...inner, isOverrun }, product.groups);
  const splits = Math.ceil(inner.length / splitLength);
  declareWriter(shader, product.c, rows, columns, { split: splits, ...product.groups });
  const extent = extentOf(product);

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
    ${depth > 0 ? stagedLoop(shader, tiling, sides) : directLoop(tiling, sides)}
    ${eachSum(put)}`;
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
  const toFill = Math.min(
    tiling.fill / (tiles.rows * tiles.columns * tiles.groups),
    inner.length / LEAST_SPLIT_LENGTH,
    target.limits.maxStorageBufferBindingSize / (4 * groups * size),
    MOST_SPLITS_TO_FILL,
  );
  const wanted = Math.max(Math.floor(toFill), Math.ceil(inner.length / MOST_SPLIT_LENGTH));
  const splitLength = 16 * Math.ceil(inner.length / wanted / 16);
  const splits = Math.ceil(inner.length / splitLength);
  if (splits === 1) return [multiply(target, product, tiling, splitLength)];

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
    addParts(target, product.label, parts, store),
  ];
}

export function productTask(target: Target, product: Product): Task {
  const extent = extentOf(product);
  return {
    key: product.label,
    variants: rankTilings(target, extent),
    build: (variant) => build(target, product, tilingFor(variant, extent)),
  };
}
