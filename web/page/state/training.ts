import { computed, effect, signal } from '@preact/signals';
import { proxy } from 'comlink';
import { epochsDone } from '../../../src/checkpoint/progress.ts';
import { mapValues } from '../../../src/util/records.ts';
import type { ListedRun } from '../engine/runs.ts';
import type { News, PageRequest, Remark, Status } from '../engine/training.ts';
import { data, noteUnreadable, stopChecking, unreadable, validation } from './data.ts';
import { engine } from './engine.ts';
import { isDataBeingEdited, takeClasses } from './handmade.ts';
import { examine, stopExamining } from './inspection.ts';
import { isResumable, refreshRuns, reopenDataOf, runs, shownId, shownRun } from './runs.ts';
import {
  changeQuery,
  choice,
  effectiveQuery,
  firstWeights,
  meanImageFile,
  options,
  query,
  resumeChanges,
} from './settings.ts';
import { Task } from './task.ts';

/** Of the run under way, if there is one. */
export const status = signal<Partial<Status> | null>(null);
export const isRunning = computed(() => status.value !== null);
/** What has been asked of the run and has not happened yet. */
export const pending = signal<'pause' | 'stop' | null>(null);
export const training = new Task();
/** The notes and warnings of this tab's latest run. */
export const remarks = signal<readonly Remark[]>([]);

/** The running means of the epoch under way, for the curves. */
export const trail = signal<readonly { epoch: number; loss: number; top1: number }[]>([]);

const REDRAW_MILLISECONDS = 200;
const TRAIL_POINTS = 100;

function extendTrail({ step = 0, stepsPerEpoch = 1, log = [], loss, top1 }: Partial<Status>): void {
  const epoch = step / stepsPerEpoch;
  const done = epochsDone({ log });
  const kept = trail.value.filter((point) => point.epoch > done);
  const isDue = epoch - (kept.at(-1)?.epoch ?? done) >= 1 / TRAIL_POINTS;
  if (isDue && loss !== undefined && top1 !== undefined) trail.value = [...kept, { epoch, loss, top1 }];
  else if (kept.length < trail.value.length) trail.value = kept;
}

// A failure that was about other images, other settings or another run no longer holds.
effect(() => {
  void [data.value, validation.value, query.value, shownId.value];
  training.error.value = null;
  if (!isRunning.peek()) remarks.value = [];
});

const UNSAVED_KEY = 'tandem unsaved run';

interface Unsaved {
  readonly name: string;
  /** Of the validation data, if that was given apart. */
  readonly val?: string;
  readonly query: Readonly<Record<string, string>>;
}

/** The run that a reload broke off before its first save. */
export const brokenOff = signal<Unsaved | null>(JSON.parse(sessionStorage.getItem(UNSAVED_KEY) ?? 'null'));

export function forgetBrokenOff(): void {
  sessionStorage.removeItem(UNSAVED_KEY);
  brokenOff.value = null;
}

export function startAgain({ query: asked }: Unsaved): Promise<void> {
  changeQuery({ ...mapValues(query.value, () => ''), ...asked });
  return start();
}

async function follow(request: Omit<PageRequest, 'unreadable'>): Promise<void> {
  let latest: Partial<Status> | null = { phase: 'preparing', activity: { name: 'preparing' } };
  status.value = latest;
  remarks.value = [];
  // Steps can come faster than a page should redraw.
  const redraw = setInterval(() => {
    status.value = latest;
    if (latest) extendTrail(latest);
  }, REDRAW_MILLISECONDS);
  const hear = ({ isSaved, unreadable: problem, remark, ...changes }: News): void => {
    if (remark) remarks.value = [...remarks.value, remark];
    if (!latest) return;
    latest = { ...latest, ...changes };
    if (changes.id) shownId.value = changes.id;
    if (changes.phase === 'paused' && pending.value === 'pause') pending.value = null;
    if (changes.phase) status.value = latest;
    if (problem) noteUnreadable([problem]);
    if (!isSaved) return;
    if (request.id === undefined) forgetBrokenOff();
    void refreshRuns();
  };
  stopChecking();
  stopExamining();
  // Or the browser may evict the runs when the disk fills.
  void navigator.storage.persist();
  try {
    await engine.runTraining({ ...request, unreadable: [...unreadable.value.keys()] }, options.value, proxy(hear));
  } finally {
    clearInterval(redraw);
    latest = null;
    await refreshRuns();
    status.value = null;
    pending.value = null;
    trail.value = [];
  }
  if (shownRun.value && !isResumable(shownRun.value)) void examine(shownRun.value);
}

export async function start(): Promise<void> {
  await training.attempt('starting', async () => {
    if (isDataBeingEdited() && !(await takeClasses())) return;
    const chosen = choice.value;
    if ('error' in chosen) return;
    shownId.value = null;
    brokenOff.value = null;
    sessionStorage.setItem(
      UNSAVED_KEY,
      JSON.stringify({
        name: data.value!.origin.root,
        val: validation.value?.origin.root,
        query: query.value,
      } satisfies Unsaved),
    );
    const files = [firstWeights.value?.file, meanImageFile.value?.file];
    await follow({ recipe: effectiveQuery.value.recipe, settings: chosen.given, time: chosen.time, files }).finally(
      forgetBrokenOff,
    );
  });
}

export async function resume(run: ListedRun): Promise<void> {
  await training.attempt('resuming', async () => {
    await reopenDataOf(run, true);
    await follow({ id: run.id, settings: resumeChanges.value, files: [] });
  });
}

export function ask(wish: 'go' | 'pause' | 'stop'): void {
  pending.value = wish === 'go' ? null : wish;
  void engine.askTraining(wish);
}

const isWorking = computed(() => status.value !== null && status.value.phase !== 'paused');

// The browser lets go of the lock whenever the tab is hidden. It may also refuse one, as on a low battery.
effect(() => {
  if (!isWorking.value) return undefined;
  let lock: Promise<WakeLockSentinel | undefined> | undefined;
  const request = (): void => {
    if (!document.hidden) lock = navigator.wakeLock?.request().catch(() => undefined);
  };
  request();
  document.addEventListener('visibilitychange', request);
  return () => {
    document.removeEventListener('visibilitychange', request);
    void lock?.then((held) => held?.release());
  };
});

addEventListener('beforeunload', (event) => {
  if (runs.value.some(({ isUnsaved }) => isUnsaved)) event.preventDefault();
});
