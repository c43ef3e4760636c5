// Parsers of flags' values.

import { InvalidArgumentError, Option } from 'commander';
import { DURATION_FORMS, secondsIn } from '../../src/util/duration.ts';

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most < Number.MAX_SAFE_INTEGER ? `from ${least} to ${most}` : `of ${least} or more`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

export function oneOf(flags: string, help: string, choices: readonly string[], usual?: string): Option {
  return new Option(flags, help).choices(choices).default(usual);
}

/** In seconds. */
export function timeLimit(text: string): number {
  const seconds = secondsIn(text);
  if (!seconds) throw new InvalidArgumentError(`Give ${DURATION_FORMS}.`);
  return seconds;
}

/** In seconds, and 0 for never. */
export function parseDuration(text: string): number {
  const seconds = /^\s*(never|off|none|0)\s*$/i.test(text) ? 0 : secondsIn(text);
  if (seconds === undefined) throw new InvalidArgumentError(`Give ${DURATION_FORMS}; or never.`);
  return seconds;
}
