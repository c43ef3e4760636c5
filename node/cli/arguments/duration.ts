import { InvalidArgumentError } from 'commander';

const UNITS: readonly (readonly [name: RegExp, seconds: number])[] = [
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86400],
];
const PART = /(\d+(?:\.\d+)?|\.\d+) *([a-z]+) */gy;

/** In seconds, and 0 for never. A bare number is refused: it could as well be steps or epochs. */
export function parseDuration(text: string): number {
  const typed = text.trim().toLowerCase();
  if (['never', 'off', 'none', '0'].includes(typed)) return 0;
  const spelled = typed.replace(/^(\d+):([0-5]\d):([0-5]\d)$/, '$1h$2m$3s');
  const parts = [...spelled.matchAll(PART)];
  const seconds = parts.reduce(
    (sum, [, count, unit]) => sum + Number(count) * (UNITS.find(([name]) => name.test(unit!))?.[1] ?? Number.NaN),
    0,
  );
  if (parts.length > 0 && parts.map(([part]) => part).join('') === spelled && Number.isFinite(seconds)) return seconds;
  throw new InvalidArgumentError('Give a time with its unit, such as 90s, 10m, 1h30m or 01:30:00; or never.');
}
