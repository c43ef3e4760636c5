import { counted } from '../util/format.ts';
import type { Problem } from './dataset.ts';

export function sentenceOf({ file, problem }: Problem): string {
  return `${file} ${problem}.`;
}

export const MOST_PROBLEMS_SHOWN = 5;

/** A sentence for each of the first few, and one that counts the rest. */
export function someProblems(problems: readonly Problem[], { most = MOST_PROBLEMS_SHOWN } = {}): string[] {
  const shown = problems.slice(0, most).map(sentenceOf);
  if (problems.length <= most) return shown;
  return [...shown, `${counted(problems.length - most, 'more problem')}.`];
}
