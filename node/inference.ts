// What `eval` and `predict` share.

import type { Tensors } from '../src/backends/backend.ts';
import type { Checkpoint } from '../src/checkpoint/checkpoint.ts';
import type { Batch } from '../src/data/batches.ts';
import type { Sample } from '../src/data/dataset.ts';
import { IMAGENET_CLASSES } from '../src/data/imagenet.ts';
import { UserError } from '../src/errors.ts';
import { buildNetwork, headTensors } from '../src/models/network.ts';
import { findModel } from '../src/models/registry.ts';
import { grouped } from '../src/report/format.ts';
import { compileEvaluator, evaluateBatches, requireFinite } from '../src/train/evaluate.ts';
import { resolveSettings } from '../src/train/recipes.ts';
import type { Settings } from '../src/train/settings.ts';
import { type BackendFlags, openBackend, showCompiling } from './backends.ts';
import { settingsIn } from './flags.ts';
import { withLoader } from './loader/threads.ts';
import { terminal } from './terminal/terminal.ts';
import { openWeights } from './weights.ts';

export interface InferenceFlags extends BackendFlags {
  readonly json?: boolean;
}

export interface Classifier {
  readonly weights: Checkpoint & { readonly classes: readonly string[] };
  readonly settings: Settings;
}

const DEFAULT_BATCH_SIZE = 32;

/** For a bare file of tensors: ImageNet's classes if it has that many, else numbers. */
function assumedClasses({ source, tensors }: Checkpoint, { model, size }: Settings): readonly string[] {
  const [head] = headTensors(buildNetwork(findModel(model), size, { classes: 1, dropout: 0 }));
  const count = tensors.get(head!.name)?.shape[0] ?? 1;
  const isImageNet = count === IMAGENET_CLASSES.length;
  const classes = isImageNet ? "ImageNet's classes" : 'numbered classes';
  terminal.warn(`${source} does not describe itself. Assuming ${classes} and the default preprocessing.`);
  return isImageNet ? IMAGENET_CLASSES : Array.from({ length: count }, (_, index) => String(index));
}

export async function openClassifier(name: string, flags: InferenceFlags): Promise<Classifier> {
  const chosen = { batchSize: DEFAULT_BATCH_SIZE, ...settingsIn(flags) };
  const weights = await openWeights(name);
  if (!weights.model && !chosen.model) {
    throw new UserError(`${weights.source} does not say which model it holds. Name it with --model.`);
  }
  const settings = resolveSettings(chosen, Infinity, weights);
  return { weights: { ...weights, classes: weights.classes ?? assumedClasses(weights, settings) }, settings };
}

/** Calls `use` with each batch, its outputs, and the place of its first sample. */
export async function classify(
  { weights, settings }: Classifier,
  samples: readonly Sample[],
  flags: InferenceFlags,
  use: (batch: Batch, outputs: Tensors, start: number) => void,
): Promise<void> {
  const { backend, description, reason, workers } = await openBackend(flags, settings.precision);
  terminal.note(`${settings.model} at ${settings.size.join('×')} on ${description}${reason ? `: ${reason}` : ''}`);
  const batchSize = Math.min(settings.batchSize, samples.length);
  const evaluator = await compileEvaluator(backend, weights, { ...settings, batchSize }, showCompiling);
  await withLoader(Math.min(workers, Math.ceil(samples.length / batchSize) - 1), async (loader) => {
    let done = 0;
    for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples)) {
      requireFinite(outputs.logits!, weights.source);
      use(batch, outputs, done);
      done = Math.min(samples.length, done + batchSize);
      terminal.progress('pictures', done / samples.length, `${grouped(done)}/${grouped(samples.length)}`);
    }
  }).finally(() => evaluator.compiled.dispose());
}
