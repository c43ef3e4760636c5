// A set of whole numbers as short text: the gaps between them, in base 36.

export function encodeNumbers(numbers: ArrayLike<number>): string {
  const sorted = Float64Array.from(numbers)
    .sort()
    .filter((number, at, all) => number !== all[at - 1]);
  return Array.from(sorted, (number, at) => (number - (sorted[at - 1] ?? 0)).toString(36)).join(' ');
}

export function decodeNumbers(text = ''): number[] {
  let sum = 0;
  return (text ? text.split(' ') : []).map((gap) => (sum += Number.parseInt(gap, 36)));
}
