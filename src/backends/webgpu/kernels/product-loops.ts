// A product's loop along its inner axis. A thread keeps a block of the result in registers, and takes in four steps at
// a time as 4×4 fragments. A fragment is four quads in the direction in which its matrix is stored, so nothing is ever
// transposed in memory.

import { addProduct, range, repeat } from '../shader.ts';
import { slabSize, type Tiling, tileLength } from './tilings.ts';

/** One factor, as a thread sees it. */
export interface Side {
  readonly name: 'a' | 'b';
  readonly axis: 0 | 1;
  readonly isAlongInner: boolean;
}

/** Of the tile: threads take turns, so that neighbours read and write neighbouring quads. */
export const ownQuad = ({ threads }: Tiling, axis: 0 | 1, quad: number): string =>
  `(own${axis} + ${quad * threads[axis]})`;

export const sumName = (row: number, quad: number): string => `sum${row}_${quad}`;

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

export function directLoop(tiling: Tiling, sides: readonly [Side, Side]): string {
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

/** Where a side's slabs begin in the stage. */
const stageStart = (tiling: Tiling, axis: 0 | 1): number => (axis * slabSize(tiling, 0) * tiling.depth) / 4;

/** A thread's share of carrying one side's tile from memory, through registers, to the stage. */
function staging(tiling: Tiling, { name, axis, isAlongInner }: Side): Record<'prepare' | 'load' | 'store', string> {
  const threads = tiling.threads[0] * tiling.threads[1];
  const [width, slabs] = [tileLength(tiling, axis) / 4, tiling.depth / 4];
  const each = (line: (own: string, outer: string, inner: string) => string): string =>
    repeat((width * tiling.depth) / threads, (index) => {
      const across = isAlongInner ? slabs : width;
      const [down, along] = [
        `(thread % ${threads} / ${across} + ${(index * threads) / across})`,
        `(thread % ${across} * 4)`,
      ];
      return isAlongInner ? line(`${name}${index}`, down, along) : line(`${name}${index}`, along, down);
    });
  return {
    prepare: each(
      (own, outer) => `let ${own}Place = ${name}_outer(first${axis} + ${outer}, ownGroup);
        var ${own}Next: ${name}_Stored;
        var ${own}Exists: bool;`,
    ),
    load: each(
      (own, _, inner) => `let ${own}Step = ${name}_inner(coming + ${inner});
        ${own}Next = ${name}_fetch(${own}Place, ${own}Step);
        ${own}Exists = ${name}_exists(${own}Place, ${own}Step);`,
    ),
    store: each((own, outer, inner) => {
      const part = `${isAlongInner ? outer : inner} % 4`;
      const at = `${inner} / 4 * ${slabSize(tiling, axis)} + ${part} * ${width + 1} + ${outer} / 4`;
      return `stage[${stageStart(tiling, axis)} + ${at}] = ${name}_use(${own}Next, ${own}Exists);`;
    }),
  };
}

/** The next tile's loads are issued before this tile's arithmetic, which hides their latency. It needs `stage`. */
export function stagedLoop(tiling: Tiling, sides: readonly [Side, Side]): string {
  const [a, b] = [staging(tiling, sides[0]), staging(tiling, sides[1])];
  const fetch = ({ axis }: Side, quad: number, part: number): string => {
    const offset = stageStart(tiling, axis) + part * (tileLength(tiling, axis) / 4 + 1);
    return `stage[slab * ${slabSize(tiling, axis)} + ${offset} + ${ownQuad(tiling, axis, quad)}]`;
  };
  const { depth } = tiling;
  // The last turn loads its own tile again. Where two paths met, the compiler would wait for the loads to copy them.
  return `${a.prepare}\n${b.prepare}
    {
      let coming = start;
      ${a.load}\n${b.load}
    }
    for (var step = start; step < end; step += ${depth}) {
      ${a.store}\n${b.store}
      workgroupBarrier();
      let coming = select(step, step + ${depth}, step + ${depth} < end);
      ${a.load}\n${b.load}
      for (var slab = 0u; slab < ${depth / 4}; slab++) {
        ${multiplyFragments(tiling, sides, fetch)}
      }
      workgroupBarrier();
    }`;
}
