export function percent(fraction: number | null): string {
  return fraction === null ? '-' : `${(100 * fraction).toFixed(1)}%`;
}

import { isWindows } from './platform.ts';

export function decimal(value: number | null): string {
  return value === null ? '-' : Math.abs(value) < 1e4 ? value.toFixed(4) : value.toExponential(2);
}

export function grouped(count: number): string {
  return count.toLocaleString('en-US');
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${grouped(count)} ${count === 1 ? one : many}`;
}

export function bytes(count: number): string {
  return count >= 1e9 ? `${(count / 1e9).toFixed(2)} GB` : `${(count / 1e6).toFixed(count < 1e7 ? 1 : 0)} MB`;
}

export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  const twoDigits = (count: number): string => String(Math.floor(count)).padStart(2, '0');
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${twoDigits(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${twoDigits((whole % 3600) / 60)}m`;
}

export function skippedInWords({ file, problem }: { readonly file: string; readonly problem: string }): string {
  return `${file} ${problem}, so it is skipped.`;
}

/** A path as one word of a shell command. cmd.exe knows no single quotes, and PowerShell takes double ones too. */
export function shellWord(text: string): string {
  if (/^[\w./:@+-]+$/.test(text)) return text;
  if (!isWindows()) return `'${text.replaceAll("'", "'\\''")}'`;
  // A backslash escapes only before a quote, the closing one included.
  return `"${text.replace(/\\+(?="|$)/g, '$&$&').replaceAll('"', '""')}"`;
}
