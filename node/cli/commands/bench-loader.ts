// `tandem bench --loader`: the batches of a run, with no step between them.

import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { type Batch, prefetch } from '../../../src/data/batches/batches.ts';
import { trainingRequests } from '../../../src/data/batches/order.ts';
import { UnreadableTally } from '../../../src/data/batches/unreadable.ts';
import type { DataOptions } from '../../../src/data/dataset.ts';
import type { Samples } from '../../../src/data/samples.ts';
import { warnOfIdleRoot, warnOfProblems } from '../../../src/session/data.ts';
import { resolveSettings, trainingTransform } from '../../../src/settings/recipes.ts';
import { UserError } from '../../../src/util/errors.ts';
import { bytes, counted, grouped, skippedInWords } from '../../../src/util/format.ts';
import { openDataset } from '../../host/data/datasets.ts';
import { withLoader } from '../../host/loader/threads.ts';
import { report } from '../../host/system/report.ts';
import { terminal } from '../terminal/terminal.ts';
import { settingsIn } from './settings.ts';

export interface LoaderBenchFlags extends DataOptions {
  readonly seconds?: number;
  readonly workers?: number;
  readonly autoAugment?: string;
  readonly json?: boolean;
}

interface Speed {
  readonly imagesPerSecond: number;
  readonly cpuSecondsPerImage: number;
  /** The part that more threads cannot share. Null where the system does not tell. */
  readonly mainThreadSecondsPerImage: number | null;
}

const SECONDS = 5;
/** Of the time measured. Threads start and their code is optimised meanwhile. */
const WARM_UP_SHARE = 0.4;
const THREAD_TIMES = '/proc/thread-self/schedstat';

function clocks(): { wall: number; cpu: number; mainThread: number } {
  const { user, system } = process.cpuUsage();
  const mainThread = existsSync(THREAD_TIMES) ? Number.parseInt(readFileSync(THREAD_TIMES, 'utf8'), 10) / 1e9 : NaN;
  return { wall: performance.now() / 1000, cpu: (user + system) / 1e6, mainThread };
}

/** Takes whole batches for at least this long. `take` gives how many images one had. */
async function speedOver(seconds: number, label: string, take: () => Promise<number>): Promise<Speed> {
  const start = clocks();
  let [pictures, share] = [0, 0];
  while (share < 1 || pictures === 0) {
    pictures += await take();
    share = (performance.now() / 1000 - start.wall) / seconds;
    terminal.progress(label, Math.min(1, share), counted(pictures, 'image'));
  }
  const end = clocks();
  return {
    imagesPerSecond: pictures / (end.wall - start.wall),
    cpuSecondsPerImage: (end.cpu - start.cpu) / pictures,
    mainThreadSecondsPerImage: (end.mainThread - start.mainThread) / pictures || null,
  };
}

/** Each sample equally often, and enough of them for a batch. */
function repeated(samples: Samples, least: number): Samples {
  const length = samples.length * Math.ceil(least / samples.length);
  return samples.select(new Uint32Array(length).map((_, at) => at % samples.length));
}

export async function benchLoader(data: string, flags: LoaderBenchFlags): Promise<void> {
  const settings = resolveSettings({ reducedDecode: true, ...settingsIn(flags) }, Infinity);
  const dataset = await openDataset(data, flags);
  warnOfIdleRoot([dataset], report);
  warnOfProblems(dataset, report);
  const samples = dataset.train.length > 0 ? dataset.train : dataset.val;
  if (samples.length === 0)
    throw new UserError('invalid-data', `${dataset.root} has no images. Give data that has some.`);

  const { batchSize, size } = settings;
  const { seconds = SECONDS, workers = availableParallelism() } = flags;
  const endless = { ...settings, epochs: Infinity, keepShortBatch: false };
  const requests = trainingRequests(repeated(samples, batchSize), trainingTransform(settings), endless, 0);
  const unreadable = new UnreadableTally(samples.length);
  const speed = await withLoader(workers, async (loader) => {
    const batches = prefetch(loader, requests);
    const take = async (): Promise<number> => {
      const batch = (await batches.next()).value as Batch;
      for (const problem of unreadable.add(batch.unreadable)) terminal.warn(skippedInWords(problem));
      return batchSize - batch.unreadable.length;
    };
    await take();
    await speedOver(WARM_UP_SHARE * seconds, 'warming up', take);
    return speedOver(seconds, 'loading', take);
  });

  const peakMemoryBytes = process.resourceUsage().maxRSS * 1024;
  if (flags.json) return terminal.json({ ...speed, peakMemoryBytes, workers });
  const inMilliseconds = (time: number): string => `${(1000 * time).toPrecision(2)} ms`;
  const serial = speed.mainThreadSecondsPerImage;
  terminal.result(
    `${counted(samples.length, 'image')}, cropped at random to ${size.join('×')}, batch ${batchSize}, ${counted(workers, 'thread')}`,
    `${grouped(Math.round(speed.imagesPerSecond))} images/s, ${bytes(peakMemoryBytes)} of main memory at the peak`,
    `An image takes ${inMilliseconds(speed.cpuSecondsPerImage)} of processor time${serial ? `, ${inMilliseconds(serial)} of it on the main thread` : ''}`,
  );
}
