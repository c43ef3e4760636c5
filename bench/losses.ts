// A step is timed only once its first losses are those of the same steps on a CPU, in fp32.

/** TF32 is fp32 whose products' factors a card rounds to 10 bits. */
export type Arithmetic = 'fp32' | 'tf32' | 'mixed';

/** The first shows the forward pass, and how far the second falls shows the gradients and the update. */
export const CHECKED_STEPS = 2;

const TOLERANCES: Record<Arithmetic, { readonly first: number; readonly fall: number }> = {
  fp32: { first: 1e-4, fall: 0.02 },
  tf32: { first: 2e-3, fall: 0.1 },
  mixed: { first: 5e-3, fall: 0.2 },
};

export function requireSameLosses(
  actual: readonly number[],
  expected: readonly number[],
  arithmetic: Arithmetic,
): void {
  const { first, fall } = TOLERANCES[arithmetic];
  const fallOf = (losses: readonly number[]): number => losses[0]! - losses[1]!;
  const isNear = (a: number, b: number, relative: number): boolean => Math.abs(a / b - 1) <= relative;
  if (isNear(actual[0]!, expected[0]!, first) && isNear(fallOf(actual), fallOf(expected), fall)) return;
  const listed = (losses: readonly number[]): string => losses.map((loss) => Number(loss).toFixed(5)).join(' and ');
  throw new Error(`its first losses are ${listed(actual)}, where the CPU's are ${listed(expected)}`);
}
