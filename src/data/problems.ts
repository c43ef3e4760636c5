import { counted } from '../util/format.ts';
import type { Problem } from './dataset.ts';

export function sentenceOf({ file, problem }: Problem): string {
  return `${file} ${problem}.`;
}

/** A sentence for each of the first few, and one that counts the rest. `command` is one that lists them all. */
export function someProblems(problems: readonly Problem[], { most = 5, command = '' } = {}): string[] {
  const shown = problems.slice(0, most).map(sentenceOf);
  if (problems.length <= most) return shown;
  return [...shown, `${counted(problems.length - most, 'more problem')}.${command && ` To list them: ${command}`}`];
}
