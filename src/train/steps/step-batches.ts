// A rank's part of each training batch, cut into its calls, with the next ones already on their way.

import { type BatchRequest, type Loader, prefetch } from '../../data/batches/batches.ts';
import { batchSizeAt, stepsPerEpoch, trainingRequests } from '../../data/batches/order.ts';
import { lostBatch, type UnreadableTally } from '../../data/batches/unreadable.ts';
import type { Problem } from '../../data/dataset.ts';
import type { Pair } from '../../graph/shape.ts';
import { trainingTransform } from '../../settings/recipes.ts';
import { sizeInEpoch } from '../../settings/sizes.ts';
import { callCount, intoCalls, placesOfRank } from '../distributed/division.ts';
import type { Ranks } from '../distributed/ranks.ts';
import { countOf, type StepBatch } from '../programs/programs.ts';
import type { Run, TrainingPlan } from '../run/run.ts';
import { taughtBy } from '../run/teacher.ts';

interface OwnPart {
  readonly calls: readonly StepBatch[];
  /** The place of its first image in the whole batch. */
  readonly first: number;
}

export interface DealtBatch extends OwnPart {
  /** The images that count, on all ranks. */
  readonly count: number;
  /** Those that could not be read, on any rank, for the first time. */
  readonly problems: readonly Problem[];
  /** The next step's first call, if it has been loaded by now. */
  readonly following?: StepBatch;
}

/** Of the images at a step. */
export function sizeAt({ settings, dataset, spec }: TrainingPlan, step: number): Pair {
  return sizeInEpoch(settings, Math.floor(step / stepsPerEpoch(dataset.train.length, settings)), spec.network.patch);
}

function* atTheirSizes(run: Run, requests: Iterable<BatchRequest>, from: number): Generator<BatchRequest> {
  let step = from;
  for (const request of requests) yield { ...request, transform: { ...request.transform, size: sizeAt(run, step++) } };
}

async function* ownParts(run: Run, loader: Loader, from: number): AsyncGenerator<OwnPart, undefined> {
  const { settings, dataset, division, features, teaching } = run;
  const deal = placesOfRank.bind(null, division, settings);
  // Features are not augmented, so their repeats would be mere copies.
  const order = features ? { ...settings, repeats: 1 } : settings;
  const requests = atTheirSizes(
    run,
    trainingRequests(dataset.train, trainingTransform(settings), order, from, deal),
    from,
  );
  let step = from;
  const source = teaching ? taughtBy(teaching, settings.teacherTemperature, loader) : loader;
  for await (const batch of features ? features.batches(requests) : prefetch(source, requests)) {
    const size = batchSizeAt(dataset.train.length, settings, step++);
    const { first } = deal(size);
    yield { first, calls: intoCalls(batch, size - first, callCount(division, settings, size)) };
  }
}

/** Gives a function that takes the batches in turn, from step `from`. */
export function dealBatches(
  run: Run,
  { loader, ranks }: { readonly loader: Loader; readonly ranks: Ranks },
  unreadable: UnreadableTally,
  from: number,
): () => Promise<DealtBatch> {
  const parts = ownParts(run, loader, from);
  const asked: { part: Promise<OwnPart | undefined>; loaded?: OwnPart }[] = [];
  return async () => {
    // Whether the next is loaded is known only if it was asked for a step ago.
    while (asked.length < 3) {
      const entry: (typeof asked)[number] = { part: parts.next().then(({ value }) => (entry.loaded = value)) };
      // Its failure is met when its turn comes.
      entry.part.catch(() => {});
      asked.push(entry);
    }
    const own = (await asked.shift()!.part)!;
    const all = await ranks.gather({
      count: own.calls.reduce((sum, call) => sum + countOf(call), 0),
      unreadable: own.calls[0]!.unreadable,
    });
    const count = all.reduce((sum, each) => sum + each.count, 0);
    const gaps = all.flatMap((each) => each.unreadable);
    const problems = unreadable.add(gaps);
    // Even without a gradient, a step would move batch norm's statistics, and decay the weights.
    if (count === 0) throw lostBatch(gaps[0]);
    return { ...own, count, problems, following: asked[0]!.loaded?.calls[0] };
  };
}
