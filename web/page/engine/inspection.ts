// A stored run's model, put to the validation images or to one image.

import { corrected } from '../../../src/data/corrections.ts';
import type { Dataset } from '../../../src/data/dataset.ts';
import { readDataset } from '../../../src/data/formats.ts';
import { applySplit, migratedSplit } from '../../../src/data/holdout/split.ts';
import { labelledAs } from '../../../src/data/matching.ts';
import type { Samples } from '../../../src/data/samples.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';
import { classifierOf, compileEvaluator } from '../../../src/inference/classifier.ts';
import { compileExplainer, type Explainer, type Explanation } from '../../../src/report/activation-map.ts';
import { judge, type Verdict, verdictOn } from '../../../src/report/analysis.ts';
import { type CrossValidated, fairlyScored } from '../../../src/session/trained.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { Reporter } from '../../../src/util/messages.ts';
import { filesOf } from '../../host/data/files.ts';
import type { Source } from '../../host/data/source.ts';
import { together } from '../../host/data/together.ts';
import type { RunRecord } from '../../host/database.ts';
import { type Hardware, openBackend, suitableBatchSize } from '../../host/device.ts';
import { fileHostOf, imageHostOf } from '../../host/host.ts';
import { decodePicture } from '../../host/loader/decode.ts';
import { heldData, openedData, withLoader } from './data.ts';
import { bestWeights, findRun } from './runs.ts';

const MOST_BATCH_SIZE = 32;

async function classifierFor(run: RunRecord): Promise<Classifier> {
  // The run's own, where it can be, since those kernels are compiled already.
  const batchSize = Math.min(MOST_BATCH_SIZE, run.training?.settings.batchSize ?? Infinity);
  return classifierOf(await bestWeights(run), { batchSize });
}

export interface Scoring {
  readonly verdicts: readonly Verdict[];
  /** Otherwise the model was trained on these images, or may have been. */
  readonly isHeldOut: boolean;
  /** Of a multi-label model. */
  readonly thresholds?: readonly number[];
}

async function chooseImages(
  opened: Dataset,
  { training }: RunRecord,
  { weights, task }: Classifier,
  source: Source,
): Promise<{ samples: Samples; isHeldOut: boolean; stored?: CrossValidated[] }> {
  const hasRecord = Boolean(weights.trainedOn);
  const dataset = training && !hasRecord ? applySplit(opened, migratedSplit(opened, training.settings)) : opened;
  const all = labelledAs(dataset, weights.classes, 'this model', Boolean(task.thresholds));
  if (!hasRecord) return { samples: all, isHeldOut: dataset.val.length > 0 };
  const host = imageHostOf(source, fileHostOf([], new Reporter(() => {})));
  const { fresh, stored } = await fairlyScored(dataset, weights, host, all);
  return fresh.length + stored.length > 0
    ? { samples: fresh, isHeldOut: true, stored }
    : { samples: all, isHeldOut: false };
}

/** It stops early once `onProgress` gives false. */
export async function examine(
  id: string,
  hardware: Hardware,
  onProgress: (share: number) => Promise<boolean>,
): Promise<Scoring> {
  const [run, data] = [await findRun(id), openedData()];
  const { source, names } = together(data, heldData().val);
  const val = names.val && (await readDataset(filesOf(source), names.val));
  const classifier = await classifierFor(run);
  const {
    samples,
    isHeldOut,
    stored = [],
  } = await chooseImages(val || corrected(data.dataset, data.corrections), run, classifier, source);
  const { task } = classifier;
  const [known, { thresholds }] = [stored.map((image) => verdictOn(task, image.file, image)), task];
  if (samples.length === 0) return { verdicts: known, isHeldOut, thresholds };
  const batchSize = await suitableBatchSize(hardware, classifier.settings, run.classes.length);
  const evaluator = await compileEvaluator(await openBackend({ ...hardware, tune: false }), classifier, { batchSize });
  const halt = new AbortController();
  const report = (share: number): void => void onProgress(share).then((goesOn) => goesOn || halt.abort());
  try {
    const { verdicts } = await withLoader(source, (loader) =>
      judge(task, evaluator, loader, samples, report, halt.signal),
    );
    return { verdicts: [...known, ...verdicts], isHeldOut, thresholds };
  } finally {
    evaluator.compiled.dispose();
  }
}

/** Kept between images, for the webcam's sake. */
let kept: { readonly key: string; readonly explainer: Promise<Explainer> } | undefined;

async function explainerFor(run: RunRecord, hardware: Hardware): Promise<Explainer> {
  return compileExplainer(await openBackend({ ...hardware, tune: false }), await classifierFor(run));
}

function forgetExplainer(): void {
  kept?.explainer.then((explainer) => explainer.dispose()).catch(() => {});
  kept = undefined;
}

export async function explain(id: string, hardware: Hardware, file: Blob, name: string): Promise<Explanation> {
  const picture = await decodePicture(file).catch((error: unknown) => {
    throw new UserError('invalid-data', `${name} ${messageOf(error)}. Choose another image.`);
  });
  const run = await findRun(id);
  const key = `${id} ${run.savedAt} ${hardware.backend}`;
  if (kept?.key !== key) {
    forgetExplainer();
    kept = { key, explainer: explainerFor(run, hardware) };
  }
  try {
    return await (await kept.explainer).explain(picture);
  } catch (error) {
    // Its device may be lost.
    forgetExplainer();
    throw error;
  }
}
