// Brings a folder to the pack of a data set, from whatever an earlier command left there.

import { UnreadableTally } from '../../src/data/batches/unreadable.ts';
import type { Dataset, Problem } from '../../src/data/dataset.ts';
import { inLanes } from '../../src/data/shards/lanes.ts';
import { type Manifest, PACK_VERSION, type PackOptions } from '../../src/data/shards/manifest.ts';
import { UserError } from '../../src/util/errors.ts';
import { counted, duration, grouped } from '../../src/util/format.ts';
import { report } from '../host/system/report.ts';
import { PackFolder, type Receipt } from './folder.ts';
import { digestOf, itemsOf, listingOf, type PlannedShard, planShards, stampOf } from './plan.ts';
import { withWriters } from './threads.ts';

interface PackRequest {
  readonly out: string;
  readonly options: PackOptions;
  readonly workers: number;
  readonly overwrite: boolean;
}

interface PackSummary {
  train: number;
  val: number;
  shards: number;
  /** The shards that were there already. */
  kept: number;
  bytes: number;
  resized: number;
  readonly unreadable: Problem[];
}

/** What is left of a receipt once it is known to be good. A million members are too many to hold. */
type Outcome = Omit<Receipt, 'members'>;

interface Surveyed extends PlannedShard {
  readonly listing: string;
  readonly stamp: string;
  /** The stamp of the shard that is there. */
  readonly earlierStamp?: string;
  /** If that shard can stay. */
  readonly kept?: Outcome;
}

const REPLACE = 'Add --overwrite to replace it, or choose another --out';

function survey(folder: PackFolder, dataset: Dataset, options: PackOptions): Promise<Surveyed[]> {
  const plan = planShards(dataset, options);
  const look = async (planned: PlannedShard, at: number): Promise<Surveyed> => {
    report.progress('checking', at / plan.length, `${grouped(at)}/${counted(plan.length, 'shard')}`);
    const items = itemsOf(dataset, planned);
    const listing = listingOf(items);
    const stamp = digestOf([PACK_VERSION, options, listing, await stampOf(items)]);
    const receipt = await folder.receiptOf(planned.file);
    const surveyed = { ...planned, listing, stamp, earlierStamp: receipt?.stamp };
    if (receipt?.stamp !== stamp || !(await folder.holds(receipt))) return surveyed;
    const { members: _, ...kept } = receipt;
    return { ...surveyed, kept };
  };
  return inLanes(plan, look, 2);
}

function flagsOf({ shortSide, quality, shardSize }: PackOptions): string {
  const cap = shortSide === null ? 'no --short-side' : `--short-side ${shortSide}, --quality ${quality}`;
  return `${cap} and --shard-size ${shardSize}`;
}

/** An unfinished pack takes in files that were mended since. A finished one may be in use, and stays as it is. */
function refuseChangedSource(out: string, earlier: Manifest, source: string, shards: readonly Surveyed[]): void {
  if (earlier.source !== source) {
    throw new UserError(
      'output-exists',
      `${out} holds a pack of other data: images or classes were added, removed, renamed or relabelled. ${REPLACE}.`,
    );
  }
  if (!earlier.splits) return;
  if (shards.some(({ earlierStamp }) => earlierStamp === undefined)) {
    throw new UserError(
      'output-exists',
      `${out} holds a pack without its receipts, so it cannot be compared with the data. ${REPLACE}.`,
    );
  }
  if (shards.some(({ earlierStamp, stamp }) => earlierStamp !== stamp))
    throw new UserError('output-exists', `${out} holds a pack of this data, but files have changed since. ${REPLACE}.`);
}

async function writeShards(
  folder: PackFolder,
  dataset: Dataset,
  shards: readonly Surveyed[],
  { options, workers }: PackRequest,
  onShard: (shard: PlannedShard, outcome: Outcome) => void,
): Promise<void> {
  const total = dataset.train.length + dataset.val.length;
  const before = total - shards.reduce((sum, { places }) => sum + places.length, 0);
  const started = performance.now();
  let done = before;
  const onPictures = (count: number): void => {
    done += count;
    if (done === before) return;
    const left = ((total - done) * (performance.now() - started)) / (done - before) / 1000;
    report.progress('packing', done / total, `${grouped(done)}/${grouped(total)}, ${duration(left)} left`);
  };
  await withWriters(Math.min(workers, shards.length), (writers) => {
    const width = Math.max(1, Math.ceil(workers / writers.length));
    const write = async (shard: Surveyed, _: number, lane: number): Promise<void> => {
      const job = { folder: folder.path, file: shard.file, items: itemsOf(dataset, shard), options, width };
      const receipt = { ...(await writers[lane]!(job, onPictures)), stamp: shard.stamp };
      await folder.keep(receipt);
      onShard(shard, receipt);
    };
    return inLanes(shards, write, writers.length);
  });
}

function manifestOf(dataset: Dataset, options: PackOptions, shards: readonly Surveyed[]): Manifest {
  const { classes, hasNumbers, namesFile, isTest } = dataset;
  const numbers = !hasNumbers ? 'none' : namesFile === undefined ? 'bare' : 'named';
  const source = digestOf([classes, numbers, shards.map(({ file, listing }) => [file, listing])]);
  return {
    version: PACK_VERSION,
    options,
    source,
    classes: [...classes],
    numbers,
    ...(isTest && { isTest }),
    splits: null,
  };
}

function noteEarlierWork(shards: readonly Surveyed[], kept: number): void {
  const changed = shards.filter(({ earlierStamp, stamp }) => (earlierStamp ?? stamp) !== stamp).length;
  if (kept === 0 || kept === shards.length) return;
  const again = changed > 0 ? ` Files have changed for ${counted(changed, 'shard')}, to be written again.` : '';
  report.note(`Continuing: ${grouped(kept)} of ${counted(shards.length, 'shard')} are done.${again}`);
}

/** `onUnreadable` is told of each image that is left out. */
export function writePack(
  dataset: Dataset,
  request: PackRequest,
  onUnreadable: (problem: Problem) => void,
): Promise<PackSummary> {
  const { out, options, overwrite } = request;
  const folder = new PackFolder(out);
  return folder.inTurn(async (earlier) => {
    if (earlier && !overwrite && flagsOf(earlier.options) !== flagsOf(options)) {
      throw new UserError(
        'output-exists',
        `${out} holds ${earlier.splits ? 'a' : 'an unfinished'} pack with ${flagsOf(earlier.options)}. ` +
          `${REPLACE}${earlier.splits ? '' : ', or give those options to continue it'}.`,
      );
    }
    const shards = await survey(folder, dataset, options);
    const manifest = manifestOf(dataset, options, shards);
    if (earlier && !overwrite) refuseChangedSource(out, earlier, manifest.source, shards);

    const kept = shards.filter((shard) => shard.kept);
    const summary: PackSummary = {
      train: 0,
      val: 0,
      shards: shards.length,
      kept: kept.length,
      bytes: 0,
      resized: 0,
      unreadable: [],
    };
    const tallies = { train: new UnreadableTally(dataset.train.length), val: new UnreadableTally(dataset.val.length) };
    const count = ({ split }: PlannedShard, { shard, resized, unreadable }: Outcome): void => {
      summary[split] += shard.count;
      summary.bytes += shard.size;
      summary.resized += resized;
      const problems = unreadable.map(({ place, problem }) => ({ file: dataset[split].at(place).file, problem }));
      for (const problem of problems) {
        summary.unreadable.push(problem);
        onUnreadable(problem);
      }
      if (problems.length > 0) tallies[split].add(problems);
    };
    noteEarlierWork(shards, kept.length);
    const missing = shards.filter((shard) => !shard.kept);
    const isSame = earlier?.source === manifest.source && missing.length === 0;
    if (!isSame) await folder.begin(manifest, new Set(kept.map(({ file }) => file)));
    for (const shard of kept) count(shard, shard.kept!);
    try {
      await writeShards(folder, dataset, missing, request, count);
      await folder.finish(manifest, dataset, shards);
    } catch (error) {
      if (error instanceof UserError)
        error.message += ' The shards done so far are kept, and the same command continues.';
      throw error;
    }
    summary.unreadable.sort((a, b) => (a.file < b.file ? -1 : 1));
    return summary;
  });
}
