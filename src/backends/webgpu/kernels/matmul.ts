import { describeProduct, type NodeOf, productAxes } from '../../../graph/program.ts';
import type { Target, Work } from '../shader.ts';
import type { Tensor } from '../tensor.ts';
import { describeExpression } from './expression.ts';
import { productTask } from './product.ts';
import type { Finish } from './views.ts';

export function matmul(
  target: Target,
  [a, b]: readonly [Tensor, Tensor],
  { transposeA, transposeB }: Pick<NodeOf<'matmul'>, 'transposeA' | 'transposeB'>,
  c: Tensor,
  finish?: Finish,
): Work {
  const factors = { inputs: [a, b], transposeA, transposeB };
  const { count, rows, inner, columns } = productAxes(factors);
  const after = finish ? `, ${describeExpression(finish.formula.expression)}` : '';
  // A stride that is never taken must not spoil the alignment.
  const group = (size: number): { group: number } => ({ group: count > 1 ? size : 0 });
  return productTask(target, {
    label: describeProduct(factors) + after,
    groups: { group: count },
    rows: { row: rows },
    columns: { column: columns },
    inner: { term: inner },
    a: {
      tensor: a,
      address: { ...group(rows * inner), ...(transposeA ? { term: rows, row: 1 } : { row: inner, term: 1 }) },
      isAlongInner: !transposeA,
    },
    b: {
      tensor: b,
      address: {
        ...group(inner * columns),
        ...(transposeB ? { column: inner, term: 1 } : { term: columns, column: 1 }),
      },
      isAlongInner: transposeB,
    },
    c: { tensor: c, address: { ...group(rows * columns), row: columns, column: 1 }, finish },
  });
}
