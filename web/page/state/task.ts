import { signal } from '@preact/signals';
import { errorInWords, messageOf, UserError } from '../../../src/util/errors.ts';
import { AS_LABELS } from './wording.ts';

export interface Activity {
  readonly name: string;
  readonly share?: number;
}

export function wordsFor(error: unknown): string {
  if (!(error instanceof UserError)) {
    console.error(error);
    return `Something went wrong: ${messageOf(error)}. Reload the page and try again: saved runs are kept.`;
  }
  return errorInWords(error.text, AS_LABELS);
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
