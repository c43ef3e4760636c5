import { signal } from '@preact/signals';
import { messageOf, UserError } from '../../src/errors.ts';

export interface Activity {
  readonly name: string;
  readonly share?: number;
}

/** The core speaks of flags and commands. The page labels settings with the flags' words. */
const REWORDINGS: readonly (readonly [RegExp, string])[] = [
  [/^The address: /, ''],
  [/Add --pretrained or --init FILE/, 'Choose pretrained weights or a file, or train everything'],
  [/Add --freeze \S+ or leave it out/, 'Train the head only, or turn it off'],
  [/"tandem models" lists them all/, 'Choose one from the list'],
  [/"tandem data" lists them all/, '"Check every picture", under Data, lists them'],
  [/Name its model with --model/, 'Choose its model under Set up'],
  [
    /Give --root the folder that its paths start from, or put the list in that folder/,
    'Put the list in the folder that its paths start from, and choose that',
  ],
  [/another --backend/, 'the CPU'],
];

export function wordsFor(error: unknown): string {
  if (!(error instanceof UserError)) {
    console.error(error);
    return `Something went wrong: ${messageOf(error)}. Reload the page and try again: saved runs are kept.`;
  }
  return REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), error.message).replace(
    /(?<=^|\s)--([a-z-]+)/g,
    (_, flag: string) => flag.replaceAll('-', ' '),
  );
}

/** Work that a part of the page shows the progress or the failure of. */
export class Task {
  readonly activity = signal<Activity | null>(null);
  readonly error = signal<string | null>(null);

  readonly report = (name: string, share?: number): void => {
    // A worker's last report can arrive after its answer.
    if (this.activity.value) this.activity.value = { name, share };
  };

  /** Undefined if it failed. */
  async attempt<Result>(name: string, work: () => Promise<Result>): Promise<Result | undefined> {
    this.error.value = null;
    this.activity.value = { name };
    try {
      return await work();
    } catch (error) {
      this.error.value = wordsFor(error);
      return undefined;
    } finally {
      this.activity.value = null;
    }
  }
}
