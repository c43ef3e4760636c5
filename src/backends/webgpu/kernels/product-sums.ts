// A reduction down a product's columns, done while the product is still in registers. Batch norm then reads nothing back.

import { type Dispatch, repeat, type Shader, type Target } from '../shader.ts';
import type { Tensor } from '../tensor.ts';
import { ownQuad, sumName } from './product-loops.ts';
import { begin, mergeDown, type Reduction, reductionTask } from './reduction.ts';
import { type Tiling, tileLength } from './tilings.ts';

/** The name under which a reduction finds the product's quad. */
export const HELD = 'product';

/** For a product that is one matrix, stored row after row, in whole quads. */
export interface ColumnSums {
  readonly reduction: Reduction;
  /** For the product's label. */
  readonly name: string;
  /** Whether anything else reads the product. */
  readonly isStored: boolean;
}

function take(shader: Shader, { reduction, isStored }: ColumnSums, c: Tensor, quad: string): string {
  return `let ${HELD} = ${isStored ? shader.rounded(c, quad) : quad};
    ${isStored ? shader.storeQuad(c, `row * ${reduction.channels} + channel`, HELD) : ''}
    ${reduction.take(shader)}`;
}

/** In place of storing a tile. Each row of tiles is one part of the reduction, whose state `keep` stores. */
export function foldTile(
  shader: Shader,
  sums: ColumnSums,
  c: Tensor,
  tiling: Tiling,
  keep: (shader: Shader) => string,
): string {
  const { reduction } = sums;
  const { rows, channels } = reduction;
  // Without a branch, the loads for all of a thread's rows can be under way at once.
  const within = (index: string, length: number, axis: 0 | 1): string =>
    length % tileLength(tiling, axis) === 0 ? 'true' : `${index} < ${length}`;
  const takeRow = (row: number, quad: number): string => `{
      let row = first0 + 4 * ${ownQuad(tiling, 0, row >> 2)} + ${row % 4};
      if (${within('row', rows, 0)} && isColumn) {
        ${take(shader, sums, c, sumName(row, quad))}
      }
    }`;
  return repeat(
    tiling.quads[1],
    (quad) => `{
      let column = first1 + 4 * ${ownQuad(tiling, 1, quad)};
      let isColumn = ${within('column', channels, 1)};
      let channel = min(column, ${channels - 4});
      let level = own0;
      ${begin(shader, reduction)}
      ${repeat(4 * tiling.quads[0], (row) => takeRow(row, quad))}
      workgroupBarrier();
      ${mergeDown(shader, reduction, tiling.threads[1], tiling.threads[0])}
      if (level == 0 && isColumn) {
        let outer = 0u;
        let split = tile0;
        ${keep(shader)}
      }
    }`,
  );
}

/** For a product that was split along its inner axis: the reduction adds up its `parts` on the way. */
export function foldParts(target: Target, sums: ColumnSums, c: Tensor, parts: Tensor): Dispatch[] {
  const { rows, channels } = sums.reduction;
  const task = reductionTask(target, {
    ...sums.reduction,
    take: (shader) => `var total = vec4f();
      for (var part = 0u; part < ${parts.shape[0]}; part++) {
        total += ${shader.loadQuad(parts, `(part * ${rows} + row) * ${channels} + channel`)};
      }
      ${take(shader, sums, c, 'total')}`,
  });
  return task.build(task.variants[0]!);
}
