const UNITS: readonly (readonly [name: RegExp, seconds: number])[] = [
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86400],
];
const PART = /(\d+(?:\.\d+)?|\.\d+) *([a-z]+) */gy;

export const DURATION_FORMS = 'a time with its unit, such as 90s, 10m, 1h30m or 01:30:00';

/** In seconds, or undefined if it is none. A bare number could as well be steps or epochs. */
export function secondsIn(text: string): number | undefined {
  const typed = text.trim().toLowerCase();
  const spelled = typed.replace(/^(\d+):([0-5]\d):([0-5]\d)$/, '$1h$2m$3s');
  const parts = [...spelled.matchAll(PART)];
  const seconds = parts.reduce(
    (sum, [, count, unit]) => sum + Number(count) * (UNITS.find(([name]) => name.test(unit!))?.[1] ?? Number.NaN),
    0,
  );
  const isWhole = parts.length > 0 && parts.map(([part]) => part).join('') === spelled;
  return isWhole && Number.isFinite(seconds) ? seconds : undefined;
}
