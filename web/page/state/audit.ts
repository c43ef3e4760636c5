import { computed, effect, signal } from '@preact/signals';
import { proxy } from 'comlink';
import type { Flagged, PageAudit } from '../engine/audit.ts';
import { correct, corrections, data, stopChecking } from './data.ts';
import { engine } from './engine.ts';
import { options } from './settings.ts';
import { Task } from './task.ts';

/** Of the open data. A correction leaves it as it is. */
export const audit = signal<PageAudit | undefined>(undefined);
export const auditing = new Task();

const source = computed(() => data.value?.source);

effect(() => {
  void source.value;
  audit.value = undefined;
  auditing.error.value = null;
  if (auditing.activity.peek()) void engine.stopAudit();
});

export async function runAudit(): Promise<void> {
  const audited = source.value;
  stopChecking();
  const found = await auditing.attempt('starting the audit', () =>
    engine.auditOpenData(options.value, proxy(auditing.report)),
  );
  if (source.value === audited) audit.value = found;
}

/** Null leaves the image out. */
export function relabel({ file, label: own }: Flagged, label: number | null): Promise<void> {
  const { [file]: _, ...others } = corrections.value;
  return correct(label === own ? others : { ...others, [file]: label });
}
