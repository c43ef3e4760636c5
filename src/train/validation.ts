// A run's scores on its validation split.

import type { Tensors } from '../backends/backend.ts';
import type { Description, TaskDescription } from '../checkpoint/checkpoint.ts';
import type { LogRow } from '../checkpoint/progress.ts';
import { keptScores } from '../checkpoint/progress.ts';
import type { Loader } from '../data/batches/batches.ts';
import { evaluationRequests } from '../data/batches/order.ts';
import type { UnreadableTally } from '../data/batches/unreadable.ts';
import type { Problem } from '../data/dataset.ts';
import { preprocessingOf } from '../settings/recipes.ts';
import { secondsSince } from '../util/timing.ts';
import { callSize } from './distributed/division.ts';
import type { Ranks } from './distributed/ranks.ts';
import { ALONE, onAnyRank } from './distributed/ranks.ts';
import { type Evaluator, evaluateBatches } from './evaluate.ts';
import type { LoopOptions, TrainEvent } from './loop.ts';
import type { Scores } from './metrics.ts';
import { logitsIn, rowAt, Scoring } from './metrics.ts';
import { balancesClasses } from './programs/class-weights.ts';
import { batchInputs, type StepBatch } from './programs/programs.ts';
import type { Run } from './run/run.ts';
import type { HeldOut } from './task/calibration.ts';
import { dividedBy, fitTemperature, sigmoid } from './task/calibration.ts';
import { chooseThresholds } from './task/multi-label.ts';
import { fitPrototypes, noveltyWidth } from './task/novelty.ts';
import { createTask, type Task } from './task/task.ts';

/** What held-out images decide about some weights, for their checkpoint. */
export interface Findings extends Pick<Description, 'prototypes' | 'outOfFold'>, Pick<TaskDescription, 'thresholds'> {}

interface Calibrated extends Scores {
  /** Where one was fitted. The calibration error and the thresholds are then those of the logits divided by it. */
  readonly temperature?: number;
  readonly findings?: Findings;
}

export interface Validated extends Calibrated {
  /** Those of the average of the weights, where the run keeps one. */
  readonly average?: Calibrated;
}

/** Of the logits and the features that are kept. A temperature and some means need no more. */
const MOST_KEPT = 2 ** 23;

/** One set of weights' scores so far. */
class Scorer {
  readonly scoring: Scoring;
  private readonly kept: (HeldOut & { readonly features?: Float32Array })[] = [];
  private readonly stride: number;

  /** With `decides`, the images have a say in the checkpoint. */
  constructor(
    private readonly run: Run,
    private readonly ranks: Ranks,
    task: Task,
    private readonly decides: boolean,
  ) {
    const { val, classes } = run.dataset;
    this.scoring = new Scoring(task);
    this.stride = Math.ceil((val.length * (classes.length + (noveltyWidth(run.spec.network) ?? 0))) / MOST_KEPT);
  }

  /** Gives the images that could not be read. */
  async add(batch: StepBatch, outputs: Tensors): Promise<Problem[]> {
    const { run, ranks, scoring, stride } = this;
    const { logits, headInput } = outputs;
    if (this.decides && (run.settings.probe || headInput)) {
      const own = logitsIn(batch, logits!)
        .filter(({ place }) => (scoring.metrics.count + ranks.rank * batch.weights.length + place) % stride === 0)
        .map(({ place, ...image }) => ({
          ...image,
          logits: image.logits.slice(),
          features: headInput && rowAt(headInput, place, batch).slice(),
        }));
      this.kept.push(...(await ranks.gather(own)).flat());
    }
    return scoring.add(ranks, batch, outputs);
  }

  scores(): Calibrated {
    const { run, scoring, kept } = this;
    if (!this.decides) return scoring.scores();
    const { task, tags } = scoring;
    const chosen = task.thresholds && chooseThresholds(tags, task.thresholds.length);
    const prototypes = fitPrototypes(kept.flatMap(({ label, features }) => (features ? { label, features } : [])));
    const scores = scoring.scores(chosen);
    if (!run.settings.probe || kept.length === 0) return { ...scores, findings: { thresholds: chosen, prototypes } };
    const temperature = fitTemperature(kept);
    const calibrated = kept.map((image) => ({ ...image, logits: dividedBy(image.logits, temperature) }));
    const thresholds = chosen?.map((each) => sigmoid(Math.log(each / (1 - each)) / temperature));
    const { calibrationError } = new Scoring(task, calibrated).scores();
    return { ...scores, temperature, calibrationError, findings: { thresholds, prototypes } };
  }
}

/** The part of an epoch's row that validation gives. */
export function loggedScores(
  val: Validated | null,
  { dataset, settings }: Run,
): Pick<LogRow, 'valLoss' | 'valTop1' | 'valTop5'> {
  if (!val) return { valLoss: null, valTop1: null, valTop5: null };
  const { loss, top1, top5, count, balanced, map, f1, average } = val;
  const row = {
    valLoss: loss,
    valTop1: top1,
    valTop5: top5,
    valCount: count,
    ...(balanced !== undefined && { valBalanced: balanced }),
    ...(balanced !== undefined && settings.probe && balancesClasses(settings) && { choosesBalanced: true }),
    ...(map !== undefined && { valMap: map, valF1: f1 }),
    ...(dataset.isTest && { isTest: true }),
    ...(average && { emaLoss: average.loss, emaTop1: average.top1, emaTop5: average.top5 }),
    ...(average?.balanced !== undefined && { emaBalanced: average.balanced }),
    ...(average?.map !== undefined && { emaMap: average.map, emaF1: average.f1 }),
  };
  const { temperature, calibrationError } = keptScores(row).isAverage ? average! : val;
  return { ...row, ...(settings.probe && { calibrationError }), ...(temperature !== undefined && { temperature }) };
}

export function evaluatorOf({ compiled, settings, division }: Run): Evaluator {
  return { compiled, preprocessing: preprocessingOf(settings), batchSize: callSize(division, settings) };
}

async function* validationBatches(run: Run, loader: Loader): AsyncGenerator<{ batch: StepBatch; outputs: Tensors }> {
  const { compiled, features, dataset, division } = run;
  const evaluator = evaluatorOf(run);
  if (!features) return yield* evaluateBatches(evaluator, loader, dataset.val, division);
  const requests = evaluationRequests(dataset.val, evaluator.preprocessing, evaluator.batchSize, division);
  for (const batch of features.batches(requests)) {
    yield { batch, outputs: await compiled.run('evaluateHead', batchInputs(batch)) };
  }
}

/**
 * Scores the validation split. Null if there is none, and undefined if the signal cuts it short. With `decides`, it gives
 * findings. Otherwise it takes the `thresholds` that are known.
 */
export async function* validate(
  run: Run,
  { loader, signal, ranks = ALONE }: LoopOptions,
  unreadable: UnreadableTally,
  { decides = false, thresholds }: Findings & { readonly decides?: boolean } = {},
): AsyncGenerator<TrainEvent, Validated | null | undefined> {
  const start = performance.now();
  const { settings, spec, dataset } = run;
  const task = createTask({ ...spec.task.description, thresholds }, dataset.classes.length);
  const own = new Scorer(run, ranks, task, decides);
  const ofAverage = settings.ema === null ? undefined : new Scorer(run, ranks, task, decides);
  for await (const { batch, outputs } of validationBatches(run, loader)) {
    if (await onAnyRank(ranks, signal?.aborted)) return undefined;
    for (const problem of unreadable.add(await own.add(batch, outputs))) yield { type: 'unreadable', problem };
    await ofAverage?.add(batch, await run.compiled.run('evaluateAverage', batchInputs(batch)));
    yield { type: 'validation', done: own.scoring.metrics.count, seconds: secondsSince(start) };
  }
  return own.scoring.metrics.count === 0
    ? null
    : { ...own.scores(), ...(ofAverage && { average: ofAverage.scores() }) };
}
