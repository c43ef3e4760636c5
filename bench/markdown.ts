import type { Spread } from './statistics.ts';

/** Three digits or more, and two decimals at most. */
export function figure(value: number, like: number = value): string {
  const digits = like < 10 ? 2 : like < 100 ? 1 : 0;
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function withSpread({ median, least, greatest }: Spread): string {
  return `${figure(median)} (${figure(least, median)}–${figure(greatest, median)})`;
}

/** The first row is the heading. */
export function markdownTable(rows: readonly (readonly string[])[]): string {
  const [heading, ...rest] = rows.map((row) => `| ${row.join(' | ')} |`);
  return [heading, `|${'---|'.repeat(rows[0]!.length)}`, ...rest].join('\n');
}

export function markdownList(items: readonly string[]): string {
  return [...new Set(items)].map((item) => `- ${item}`).join('\n');
}
