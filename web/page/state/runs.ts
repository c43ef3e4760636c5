// The runs in this browser and on the server that serves the page, and which one is shown.

import { computed, effect, signal } from '@preact/signals';
import { isFinished } from '../../../src/checkpoint/progress.ts';
import { FORMATS, type FormatName } from '../../../src/export/formats.ts';
import { SERVED_INDEX, type ServedIndex } from '../../../src/report/served.ts';
import type { Recipe } from '../../../src/settings/settings.ts';
import { UserError } from '../../../src/util/errors.ts';
import { forget, reopen, storedIds } from '../../host/data/open.ts';
import type { CheckpointName } from '../../host/database.ts';
import type { ListedRun } from '../engine/runs.ts';
import type { WeightsSummary } from '../engine/weights.ts';
import { chooseData, data, opening, restoreData, validation } from './data.ts';
import { engine } from './engine.ts';
import { startFromFile, weightsChoice } from './settings.ts';
import { Task } from './task.ts';

const POLL_MILLISECONDS = 3000;
const PATIENCE_MILLISECONDS = 30_000;
const SHOWN_KEY = 'tandem shown run';

export const runs = signal<readonly ListedRun[]>([]);
export const served = signal<ServedIndex>({ datasets: [], runs: [] });
/** Whether the server has stopped answering, so that `served` is as it last was. */
export const isContactLost = signal(false);
export const managing = new Task();
export const sharing = new Task();
export const exporting = new Task();
/** What was assumed of the file last opened as a run, if it was Gluon's or Chainer's. */
export const lastImport = signal<({ readonly id: string } & Pick<WeightsSummary, 'imported'>) | undefined>(undefined);

/** What the last export warned of. */
export const lastExport = signal<{ readonly id: string; readonly warnings: readonly string[] } | undefined>(undefined);

/** It outlives a reload of this tab. */
export const shownId = signal<string | null>(sessionStorage.getItem(SHOWN_KEY));
effect(() => (shownId.value ? sessionStorage.setItem(SHOWN_KEY, shownId.value) : sessionStorage.removeItem(SHOWN_KEY)));

// A failure that was about another run no longer holds.
effect(() => {
  void shownId.value;
  for (const { error } of [sharing, exporting]) error.value = null;
});

export const shownRun = computed(() => runs.value.find(({ id }) => id === shownId.value));

/** With more epochs or patience among the `changes`, a finished run is so again. */
export function isResumable({ training }: ListedRun, changes: Recipe = {}): boolean {
  return training !== undefined && !isFinished(training.progress, { ...training.settings, ...changes });
}

/** Only a change redraws the page. */
function update<Value>(target: { value: Value }, value: Value): void {
  if (JSON.stringify(target.value) !== JSON.stringify(value)) target.value = value;
}

export async function refreshRuns(): Promise<void> {
  update(runs, await engine.listRuns());
}

/** False on a plain file host. */
async function refreshServed(): Promise<boolean> {
  const response = await fetch(SERVED_INDEX, {
    cache: 'no-store',
    signal: AbortSignal.timeout(PATIENCE_MILLISECONDS),
  }).catch(() => undefined);
  isContactLost.value = !response || response.status >= 500;
  if (!response || isContactLost.value) return true;
  if (!response.ok || !response.headers.get('content-type')?.includes('json')) return false;
  update(served, await response.json());
  return true;
}

/** Other tabs and other processes write runs too. */
export function watchRuns(): void {
  const repeat = async (refresh: () => Promise<unknown>): Promise<void> => {
    // A server that is out of reach may come back.
    if ((await refresh().catch(() => true)) !== false) setTimeout(() => repeat(refresh), POLL_MILLISECONDS);
  };
  void repeat(refreshRuns);
  void repeat(refreshServed);
}

/** Whether the run's own images are those that are open. */
export function isOpen({ origin }: ListedRun): boolean {
  const open = data.value?.origin;
  // A folder that has been given again comes first: its server may be gone, and Chromium's handles hide some names.
  const isFromDisk = open?.kind === 'picked' || open?.kind === 'handle';
  return isFromDisk ? open.root === origin?.root : JSON.stringify(open) === JSON.stringify(origin);
}

/** Opens the run's own images again, unless they are open or only the user can find them. */
export async function reopenDataOf(run: ListedRun, mayAsk: boolean): Promise<void> {
  const { origin } = run;
  if (origin && !isOpen(run)) await chooseData((onProgress) => reopen(origin, { mayAsk, onProgress }));
}

export async function showRun(run: ListedRun): Promise<void> {
  shownId.value = run.id;
  await reopenDataOf(run, true);
}

/** After a reload, the run that this tab showed; in a new tab, one that a crash or a closed tab broke off. */
export async function restoreRun(): Promise<void> {
  await refreshRuns();
  const [latest] = runs.value;
  if (!shownRun.value) shownId.value = latest && isResumable(latest) && !latest.isLocked ? latest.id : null;
  await restoreData();
  if (shownRun.value && !data.value) await reopenDataOf(shownRun.value, false);
  // Where there is no storage, there is nothing to delete.
  await forgetUnusedData().catch(() => {});
}

/** Deletes the stored images, such as unpacked archives, that neither a run nor this page uses. */
async function forgetUnusedData(): Promise<void> {
  const origins = [data.value?.origin, validation.value?.origin, ...runs.value.map(({ origin }) => origin)];
  const used = origins.flatMap((origin) => (origin?.kind === 'stored' ? [origin.id] : []));
  for (const id of await storedIds()) if (!used.includes(id) && !opening.activity.value) await forget(id);
}

export async function renameRun({ id }: ListedRun, name: string): Promise<void> {
  await managing.attempt('renaming', () => engine.renameRun(id, name).then(refreshRuns));
}

export async function deleteRun({ id }: ListedRun): Promise<void> {
  await managing.attempt('deleting', async () => {
    await engine.deleteRun(id);
    await refreshRuns();
    await forgetUnusedData();
  });
}

async function importCheckpoint(file: Blob, name: string): Promise<void> {
  const { id, imported } = await engine.importCheckpoint(file, name, weightsChoice());
  lastImport.value = { id, imported };
  await refreshRuns();
  shownId.value = id;
}

export async function openCheckpoint(file: File): Promise<void> {
  await sharing.attempt(`opening ${file.name}`, () => importCheckpoint(file, file.name));
}

export async function openServedCheckpoint(url: string, name: string): Promise<void> {
  await managing.attempt(`fetching ${name}`, async () => {
    const file = await fetch(url)
      .then((response) => (response.ok ? response.blob() : null))
      .catch(() => null);
    if (!file)
      throw new UserError(
        'download-failed',
        `The checkpoint of ${name} could not be fetched. Check that "tandem serve" still runs.`,
      );
    await importCheckpoint(file, name);
  });
}

function fileStem(run: ListedRun): string {
  return run.name.replace(/\.safetensors$/, '').replace(/[^\p{L}\p{N}._-]+/gu, '-');
}

async function checkpointFile(run: ListedRun, name: CheckpointName): Promise<File> {
  const stem = fileStem(run);
  return new File(
    [await engine.checkpointBlob(run.id, name)],
    `${stem}${stem.endsWith(name) ? '' : `-${name}`}.safetensors`,
  );
}

function save(file: File): void {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(file), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function download(run: ListedRun, name: CheckpointName): Promise<void> {
  await sharing.attempt('preparing the file', async () => save(await checkpointFile(run, name)));
}

export async function downloadExport(run: ListedRun, format: FormatName): Promise<void> {
  lastExport.value = undefined;
  await exporting.attempt(`exporting to ${FORMATS[format].title}`, async () => {
    const { file, warnings } = await engine.exportRun(run.id, format, fileStem(run));
    lastExport.value = { id: run.id, warnings };
    save(file);
  });
}

export async function fineTuneFrom(run: ListedRun): Promise<void> {
  await sharing.attempt('reading the weights', async () => {
    await startFromFile(await checkpointFile(run, run.checkpoints.includes('best') ? 'best' : 'last'));
    location.hash = 'set-up';
  });
}
