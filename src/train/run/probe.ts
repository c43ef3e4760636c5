// The stage before a run's first step, with the setting `probe`: from features to a head on the device.

import { compactLogits } from '../../checkpoint/out-of-fold.ts';
import type { LogRow } from '../../checkpoint/progress.ts';
import type { Dataset } from '../../data/dataset.ts';
import { drawFolds, drawSubset } from '../../data/holdout/draw.ts';
import { groupsOf, tiedBy } from '../../data/holdout/groups.ts';
import { decodeNumbers } from '../../data/holdout/numbers.ts';
import type { Samples } from '../../data/samples.ts';
import { tensorsOf } from '../../models/layer.ts';
import type { Network } from '../../models/network.ts';
import type { Settings } from '../../settings/settings.ts';
import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';
import { ALONE } from '../distributed/ranks.ts';
import type { LoopOptions } from '../loop.ts';
import { rowAt, Scoring } from '../metrics.ts';
import type { Head } from '../probe/head.ts';
import { fitHead } from '../probe/head.ts';
import { firstAverages } from '../programs/average.ts';
import { balancesClasses, lossWeightsOf } from '../programs/class-weights.ts';
import type { TrainingSpec } from '../programs/programs.ts';
import { chooseThresholds } from '../task/multi-label.ts';
import { fitPrototypes } from '../task/novelty.ts';
import type { Findings, Validated } from '../validation.ts';
import type { Run } from './run.ts';

export const FOLDS = 5;
/** Of each image's out-of-fold prediction, besides its own. */
const CLASSES_KEPT = { single: 5, multi: 32 };

export function checkProbe({ network, task }: TrainingSpec): void {
  const { tensors, inputs } = network.layers.at(-1)!;
  const refuse = (need: string): never => {
    throw new UserError('invalid-option', say`${option('probe')} needs ${need}. Give ${option('probe', false)}.`);
  };
  if (tensors.weight?.shape.length !== 2 || !tensors.bias || inputs[0]!.shape.length !== 1)
    refuse('a model that ends in a linear layer with a bias');
  if (task.description.activation !== 'softmax' && !task.thresholds) refuse('the cross-entropy loss');
}

/** The names of the last layer's tensors. */
export function linearHead({ layers }: Network): Record<'weight' | 'bias', string> {
  const [weight, bias] = tensorsOf(layers.slice(-1));
  return { weight: weight!.name, bias: bias!.name };
}

export function probedSamples({
  dataset: { train },
  settings,
}: {
  readonly dataset: Dataset;
  readonly settings: Pick<Settings, 'probeImages' | 'seed'>;
}): Samples {
  return train.select(drawSubset(train, settings.probeImages, settings.seed));
}

export interface Probed extends Pick<LogRow, 'loss' | 'top1' | 'penalty' | 'temperature'> {
  /** Null where no image could be held out. */
  readonly scores: Validated | null;
  /** Only rank 0 has the out-of-fold predictions. */
  readonly findings: Findings;
}

type Fitted = Probed & Pick<Head, 'weight' | 'bias'>;

async function fitOnFeatures(run: Run, samples: Samples, options: LoopOptions): Promise<Fitted | undefined> {
  const { settings, dataset, spec, backend, headInputs } = run;
  const batch = headInputs!.batchOf([...samples], samples.length, samples.multi?.classCount);
  const { features, labels, targets, weights: readable } = batch;
  const ids = await options.identify!(samples);
  const used = { ...dataset, train: samples };
  // The head sees each image once, so it weighs what the steps would draw more often.
  const classWeights = balancesClasses(settings) ? 'balanced' : settings.classWeights;
  // Multi-label data has thresholds for that.
  const ofClass = targets ? undefined : lossWeightsOf({ ...settings, classWeights }, used);
  const weights = readable.map((weight, place) => weight * (ofClass?.[labels[place]!] ?? 1));
  const [ties, trained] = [
    tiedBy(ids, groupsOf(samples, dataset), dataset.split?.alike),
    new Set(decodeNumbers(dataset.split?.unfolded)),
  ];
  const folds = drawFolds(used, { ids, ties, isTrained: (place) => trained.has(place) }, FOLDS, settings.seed);
  const head = await fitHead(
    backend,
    { features, labels, targets, classes: dataset.classes.length, weights, folds },
    async (done) => {
      options.onProgress?.('fitting the head', done);
      // A back end that blocks would let no signal in.
      await new Promise<void>((resolve) => setTimeout(resolve, 0));
      return !options.signal?.aborted;
    },
  );
  if (!head) return undefined;
  const { fitted, outOfFold, ...rest } = head;
  const { task } = spec;
  const { loss, top1 } = new Scoring(task, fitted).metrics;
  const scoring = new Scoring(task, outOfFold);
  const thresholds = task.thresholds && chooseThresholds(scoring.tags, task.thresholds.length);
  // The backbone has not seen these images, unless it is of an earlier run on them.
  const unseen = fitted.filter(({ place }) => !trained.has(place));
  const findings = {
    thresholds,
    prototypes: fitPrototypes(unseen.map(({ label, place }) => ({ label, features: rowAt(features, place, batch) }))),
    outOfFold: outOfFold.map(({ place, logits, label, labels: own = [label] }) => {
      const top = task.topClasses(logits, CLASSES_KEPT[thresholds ? 'multi' : 'single']).map(({ index }) => index);
      return compactLogits(ids[place]!, logits, [...new Set([...top, ...own])], !thresholds);
    }),
  };
  return { ...rest, loss, top1, scores: outOfFold.length > 0 ? scoring.scores(thresholds) : null, findings };
}

/** Needs the samples' features. Rank 0 fits for all, since devices may round differently. Undefined if it is stopped. */
export async function probe(run: Run, samples: Samples, options: LoopOptions): Promise<Probed | undefined> {
  const { ranks = ALONE } = options;
  const own = ranks.rank === 0 ? await fitOnFeatures(run, samples, options) : undefined;
  const [fitted] = await ranks.gather(own && { ...own, findings: { thresholds: own.findings.thresholds } });
  if (!fitted) return undefined;
  const { weight, bias, ...probed } = fitted;
  const { network } = run.spec;
  const names = linearHead(network);
  const head = { [names.weight]: weight, [names.bias]: bias };
  const averages = run.settings.ema !== null && firstAverages(head, tensorsOf(network.layers.slice(-1)));
  await run.compiled.writeState({ ...head, ...averages });
  return { ...probed, findings: own?.findings ?? probed.findings };
}
