import type { KernelTime } from '../../../src/backends/backend.ts';
import { percent } from '../../../src/util/format.ts';
import { table } from './table.ts';

export function profileTable(kernels: readonly KernelTime[]): string[] {
  const total = kernels.reduce((sum, { seconds }) => sum + seconds, 0);
  const rate = (amount: number, seconds: number): string => (amount > 0 ? (amount / seconds / 1e9).toFixed(1) : '-');
  return table([
    ['kernel', 'calls', 'ms', 'share', 'GFLOP/s', 'GB/s'],
    ...kernels.map(({ kernel, calls, seconds, flops, bytes: moved }) => [
      kernel,
      String(calls),
      (1000 * seconds).toFixed(3),
      percent(seconds / total),
      rate(flops, seconds),
      rate(moved, seconds),
    ]),
  ]);
}
