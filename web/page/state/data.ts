import { signal } from '@preact/signals';
import { proxy } from 'comlink';
import type { Corrections } from '../../../src/data/corrections.ts';
import type { Problem } from '../../../src/data/dataset.ts';
import { reopen } from '../../host/data/open.ts';
import type { OpenSource, Origin } from '../../host/data/source.ts';
import type { DataSummary } from '../engine/data.ts';
import { engine } from './engine.ts';
import { Task } from './task.ts';

/** A larger set's images are decoded only when asked, or when training meets them. */
const MOST_CHECKED_UNASKED = 2000;

const ORIGIN_KEY = 'tandem open data';
const correctionsKey = ({ root }: Origin): string => `tandem corrections of ${root}`;

export const data = signal<(OpenSource & DataSummary) | null>(null);
/** Given apart from `data`, and dropped with it. */
export const validation = signal<(OpenSource & { readonly count: number }) | null>(null);
/** Of `data`, whose summary has them applied. */
export const corrections = signal<Corrections>({});
export const opening = new Task();

/** The images that could not be decoded, by file. */
export const unreadable = signal<ReadonlyMap<string, Problem>>(new Map());
/** The share of the images that have been decoded for that, while it goes on or once it is complete. */
export const checkedShare = signal<number | null>(null);

export function noteUnreadable(found: readonly Problem[]): void {
  if (found.length > 0)
    unreadable.value = new Map([...unreadable.value, ...found.map((each) => [each.file, each] as const)]);
}

export async function checkPictures(): Promise<void> {
  const checked = data.value?.source;
  checkedShare.value = 0;
  const onProgress = async (share: number, found: readonly Problem[]): Promise<boolean> => {
    if (data.value?.source !== checked || checkedShare.value === null) return false;
    noteUnreadable(found);
    checkedShare.value = share;
    return true;
  };
  await engine.findUnreadable(proxy(onProgress)).catch(stopChecking);
}

export function stopChecking(): void {
  if (checkedShare.value !== 1) checkedShare.value = null;
}

/** Corrections outlive a reload, for data of the same name and classes. */
interface Kept {
  readonly classes: readonly string[];
  readonly corrections: Corrections;
}

const classNames = (): string[] => data.value!.classes.map(({ name }) => name);

export async function correct(all: Corrections): Promise<void> {
  const { origin, source } = data.value!;
  corrections.value = all;
  sessionStorage.setItem(
    correctionsKey(origin),
    JSON.stringify({ classes: classNames(), corrections: all } satisfies Kept),
  );
  const summary = await engine.correctData(all);
  if (data.value?.source === source) data.value = { origin, source, ...summary };
}

/** `open` is called at once, since a drop's items last only as long as its event. Null leaves things as they are. */
export async function chooseData(open: (onProgress: Task['report']) => Promise<OpenSource | null>): Promise<void> {
  await opening.attempt('reading the images', async () => {
    const opened = await open(opening.report);
    if (!opened) return;
    const summary = await engine.openData(proxy(opened.source), opened.origin, proxy(opening.report));
    data.value = { ...opened, ...summary };
    corrections.value = {};
    const kept: Kept | null = JSON.parse(sessionStorage.getItem(correctionsKey(opened.origin)) ?? 'null');
    if (kept && JSON.stringify(kept.classes) === JSON.stringify(classNames())) await correct(kept.corrections);
    validation.value = null;
    sessionStorage.setItem(ORIGIN_KEY, JSON.stringify(opened.origin));
    unreadable.value = new Map();
    checkedShare.value = null;
    if (summary.train + summary.val <= MOST_CHECKED_UNASKED) void checkPictures();
  });
}

/** Without `open`, the validation data is dropped. */
export async function chooseValidation(open?: (onProgress: Task['report']) => Promise<OpenSource>): Promise<void> {
  await opening.attempt('reading the images', async () => {
    const opened = await open?.(opening.report);
    const count = await engine.openValidation(
      opened && proxy(opened.source),
      opened?.origin.root,
      proxy(opening.report),
    );
    validation.value = opened ? { ...opened, count } : null;
  });
}

/** What this tab had open before a reload. Handles cannot be kept as text; a run's are in its record. */
export async function restoreData(): Promise<void> {
  const origin: Origin | null = JSON.parse(sessionStorage.getItem(ORIGIN_KEY) ?? 'null');
  if (origin && !origin.kind.startsWith('handle')) await chooseData(() => reopen(origin, { mayAsk: false }));
}
