export interface Spread {
  readonly median: number;
  readonly least: number;
  readonly greatest: number;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[sorted.length >> 1]! + sorted[(sorted.length - 1) >> 1]!) / 2;
}

export function spreadOf(values: readonly number[]): Spread {
  return { median: median(values), least: Math.min(...values), greatest: Math.max(...values) };
}

/** Of the medians, of the least values and of the greatest. */
export function geometricMean(spreads: readonly Spread[]): Spread {
  const of = (key: keyof Spread): number =>
    spreads.reduce((product, spread) => product * spread[key], 1) ** (1 / spreads.length);
  return { median: of('median'), least: of('least'), greatest: of('greatest') };
}
