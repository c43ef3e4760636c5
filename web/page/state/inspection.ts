import { computed, effect, signal } from '@preact/signals';
import { proxy } from 'comlink';
import type { Source } from '../../host/data/source.ts';
import { together } from '../../host/data/together.ts';
import type { Scoring } from '../engine/inspection.ts';
import type { ListedRun } from '../engine/runs.ts';
import { data, validation } from './data.ts';
import { engine } from './engine.ts';
import { shownId } from './runs.ts';
import { options } from './settings.ts';
import { Task } from './task.ts';

export interface Examination extends Scoring {
  /** The run as it was saved then. */
  readonly run: ListedRun;
  readonly source: Source;
}

/** Of the run that is shown, on the images that are open. */
export const examination = signal<Examination | null>(null);
/** Each scoring has a task of its own, so that one which is given up leaves no trace. */
export const examining = signal(new Task());
export const isExamining = computed(() => examining.value.activity.value !== null);

export function stopExamining(): void {
  examining.value = new Task();
}

effect(() => {
  void [data.value, validation.value, shownId.value];
  stopExamining();
  examination.value = null;
});

function openSource(): Source {
  const [own, val] = [data.value, validation.value].map((open) =>
    open ? { source: open.source, root: open.origin.root } : undefined,
  );
  return together(own, val).source;
}

export async function examine(run: ListedRun): Promise<void> {
  const [name, source, task] = ['scoring the validation images', openSource(), new Task()];
  examining.value = task;
  const onProgress = async (share: number): Promise<boolean> => {
    task.report(name, share);
    return examining.value === task;
  };
  const scoring = await task.attempt(name, () => engine.examine(run.id, options.value, proxy(onProgress)));
  if (scoring && examining.value === task) examination.value = { ...scoring, run, source };
}
