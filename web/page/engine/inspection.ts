// A stored run's model, put to the validation pictures or to one picture.

import type { Checkpoint, Description } from '../../../src/checkpoint/checkpoint.ts';
import { splitForRun } from '../../../src/data/dataset.ts';
import { labelledAs } from '../../../src/data/matching.ts';
import { compileExplainer, type Explainer, type Explanation } from '../../../src/report/activation-map.ts';
import { judge, type Verdict } from '../../../src/report/analysis.ts';
import { resolveSettings } from '../../../src/settings/recipes.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import { compileEvaluator } from '../../../src/train/evaluate.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import type { RunRecord } from '../../host/database.ts';
import { type Hardware, openBackend, suitableBatchSize } from '../../host/device.ts';
import { decodePicture } from '../../host/loader/decode.ts';
import { openedData, withLoader } from './data.ts';
import { bestWeights, findRun } from './runs.ts';

const MOST_BATCH_SIZE = 32;
const TOP = 5;

async function weightsOf(run: RunRecord): Promise<{ weights: Checkpoint & Description; settings: Settings }> {
  const weights = await bestWeights(run);
  // The run's own, where it can be, since those kernels are compiled already.
  const batchSize = Math.min(MOST_BATCH_SIZE, run.training?.settings.batchSize ?? Infinity);
  return { weights, settings: resolveSettings({ batchSize }, Infinity, weights) };
}

export interface Scoring {
  readonly verdicts: readonly Verdict[];
  /** Otherwise the data has no split that is known to be this model's, and all of it was scored. */
  readonly isHeldOut: boolean;
}

/** It stops early once `onProgress` gives false. */
export async function examine(
  id: string,
  hardware: Hardware,
  onProgress: (share: number) => Promise<boolean>,
): Promise<Scoring> {
  const [run, data] = [await findRun(id), openedData()];
  const dataset = run.training ? splitForRun(data.dataset, run.training.settings) : data.dataset;
  const samples = labelledAs(dataset, run.classes, 'this model');
  const { weights, settings } = await weightsOf(run);
  const batchSize = await suitableBatchSize(hardware, settings, run.classes.length);
  const evaluator = await compileEvaluator(await openBackend({ ...hardware, tune: false }), weights, {
    ...settings,
    batchSize,
  });
  const halt = new AbortController();
  const report = (share: number): void => void onProgress(share).then((goesOn) => goesOn || halt.abort());
  try {
    const { verdicts } = await withLoader(data.source, (loader) =>
      judge(evaluator, loader, samples, report, halt.signal),
    );
    return { verdicts, isHeldOut: dataset.val.length > 0 };
  } finally {
    evaluator.compiled.dispose();
  }
}

/** Kept between pictures, for the webcam's sake. */
let kept: { readonly key: string; readonly explainer: Promise<Explainer> } | undefined;

async function explainerFor(run: RunRecord, hardware: Hardware): Promise<Explainer> {
  const { weights, settings } = await weightsOf(run);
  return compileExplainer(await openBackend({ ...hardware, tune: false }), weights, settings);
}

function forgetExplainer(): void {
  kept?.explainer.then((explainer) => explainer.dispose()).catch(() => {});
  kept = undefined;
}

export async function explain(id: string, hardware: Hardware, file: Blob, name: string): Promise<Explanation> {
  const picture = await decodePicture(file).catch((error: unknown) => {
    throw new UserError(`${name} ${messageOf(error)}. Choose another picture.`);
  });
  const run = await findRun(id);
  const key = `${id} ${run.savedAt} ${hardware.backend}`;
  if (kept?.key !== key) {
    forgetExplainer();
    kept = { key, explainer: explainerFor(run, hardware) };
  }
  try {
    return await (await kept.explainer).explain(picture, TOP);
  } catch (error) {
    // Its device may be lost.
    forgetExplainer();
    throw error;
  }
}
