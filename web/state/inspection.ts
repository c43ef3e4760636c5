import { signal } from '@preact/signals';
import { proxy } from 'comlink';
import type { Verdict } from '../../src/report/analysis.ts';
import type { Source } from '../data/source.ts';
import type { ListedRun } from '../engine/runs.ts';
import { data } from './data.ts';
import { engine } from './engine.ts';
import { options } from './settings.ts';
import { Task } from './task.ts';

export interface Examination {
  /** The run as it was saved then. */
  readonly run: ListedRun;
  readonly source: Source;
  readonly verdicts: readonly Verdict[];
}

export const examination = signal<Examination | null>(null);
export const examining = new Task();

export async function examine(run: ListedRun): Promise<void> {
  const [name, source] = ['scoring the validation pictures', data.value?.source];
  await examining.attempt(name, async () => {
    const verdicts = await engine.examine(
      run.id,
      options.value,
      proxy((share) => examining.report(name, share)),
    );
    examination.value = { run, source: source!, verdicts };
  });
}
