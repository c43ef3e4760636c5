// Tandem's checkpoint: a safetensors file whose metadata explains it. See docs/contributing/formats.md.

import { z } from 'zod';
import type { Preprocessing } from '../augment/transform.ts';
import { splitSchema } from '../data/holdout/split.ts';
import type { TrainedOn } from '../data/holdout/trained-on.ts';
import { trainedOnSchema } from '../data/holdout/trained-on.ts';
import type { Recipe } from '../settings/settings.ts';
import { preprocessingSchema, settingsSchema } from '../settings/settings.ts';
import { UserError } from '../util/errors.ts';
import { fitted, parseJson } from '../util/json.ts';
import { damaged } from './damaged.ts';
import { toFileLayout } from './layout.ts';
import { checkMeanImage, MEAN_IMAGE } from './mean-image.ts';
import { type Narrow, narrowed, scaleRows, type WeightType } from './narrow.ts';
import { decodeNpy } from './npy.ts';
import type { OutOfFold } from './out-of-fold.ts';
import { outOfFoldSchema } from './out-of-fold.ts';
import { progressSchema } from './progress.ts';
import { decodeSafetensors, encodeSafetensors, type FileTensor, type StoredTensor } from './safetensors.ts';
import type { Weights } from './weights.ts';

const FORMAT_VERSION = 1;
/** Begins the name of what an int8 tensor's rows are multiplied by. */
const SCALES = 'scales/';

const trainingSchema = z.object({
  settings: settingsSchema,
  progress: progressSchema,
  data: z.object({
    sources: z.array(z.string()),
    root: z.string().optional(),
    index: z.string().optional(),
    labelColumn: z.string().optional(),
    multiLabel: z.boolean().optional(),
    splitColumn: z.string().optional(),
    group: z.string().optional(),
    split: splitSchema.optional(),
    fingerprint: z.string(),
    train: z.number(),
    val: z.number(),
  }),
  kernels: z.object({ device: z.string(), variants: z.record(z.string(), z.string()) }).optional(),
});

const taskSchema = z.object({
  kind: z.enum(['single-label', 'multi-label']),
  activation: z.enum(['softmax', 'sigmoid']),
  /** Multi-label: the probability from which each class is present. By default, a half. */
  thresholds: z.array(z.number()).optional(),
});

/** What `src/train/task/novelty.ts` makes. */
const prototypesSchema = z.object({
  int8: z.base64(),
  width: z.number().int().min(1),
  threshold: z.number().positive(),
});

export type TaskDescription = z.infer<typeof taskSchema>;
export type Prototypes = z.infer<typeof prototypesSchema>;
export type Training = z.infer<typeof trainingSchema>;

export function describeTask({ loss }: Recipe, isMultiLabel = false): TaskDescription {
  if (isMultiLabel) return { kind: 'multi-label', activation: 'sigmoid' };
  return { kind: 'single-label', activation: loss === 'binary' ? 'sigmoid' : 'softmax' };
}

const descriptionSchema = z.object({
  model: z.string(),
  isOwnModel: z.boolean().optional(),
  classes: z.array(z.string()).min(1),
  preprocessing: preprocessingSchema,
  task: taskSchema.optional(),
  flipAverage: z.boolean().optional(),
  trainedOn: trainedOnSchema.nullish(),
  outOfFold: outOfFoldSchema.optional(),
  prototypes: prototypesSchema.optional(),
  training: trainingSchema.optional(),
});

export interface Description {
  readonly model: string;
  /** Whether that is a user's, which may have a built-in one's name. */
  readonly isOwnModel?: boolean;
  readonly classes: readonly string[];
  readonly preprocessing: Preprocessing;
  readonly task?: TaskDescription;
  /** Whether it is scored on the mean of an image's logits and its mirror image's. */
  readonly flipAverage?: boolean;
  /** Null in a file of Tandem's that has no record. */
  readonly trainedOn?: TrainedOn | null;
  /** Only for a head that `probe` fitted, in a run without validation images. */
  readonly outOfFold?: OutOfFold;
  /** For "none of these", where the run had images that it was not trained on. */
  readonly prototypes?: Prototypes;
  /** Only in a checkpoint that can be resumed. */
  readonly training?: Training;
}

/** A file that Tandem did not write has only its tensors. */
export type Checkpoint = Weights & Partial<Description>;
export type Resumable = Checkpoint & { readonly training: Training };

/** `tensors` are laid out as on the device. */
export function encodeCheckpoint(
  tensors: ReadonlyMap<string, StoredTensor>,
  description: Description,
  type: WeightType = 'fp32',
): Uint8Array {
  const { isOwnModel = false } = description;
  const written = [...tensors].flatMap(([name, onDevice]): [string, FileTensor][] => {
    const tensor = toFileLayout(onDevice);
    const { values, scales }: Partial<Narrow> = narrowed(tensor, type) ?? {};
    const own: [string, FileTensor] = [name, { shape: tensor.shape, values: values ?? tensor.values }];
    return scales ? [own, [SCALES + name, { shape: [scales.length], values: scales }]] : [own];
  });
  return encodeSafetensors({
    tensors: new Map(written),
    metadata: { format: 'pt', tandem: JSON.stringify({ version: FORMAT_VERSION, ...description, isOwnModel }) },
  });
}

function withScalesApplied(stored: ReadonlyMap<string, StoredTensor>, source: string): Map<string, StoredTensor> {
  const tensors = new Map([...stored].filter(([name]) => !name.startsWith(SCALES)));
  for (const [name, { shape, values }] of tensors) {
    const scales = stored.get(SCALES + name)?.values;
    if (scales && scales.length !== shape[0]) throw damaged(source, `the scales of ${name} do not fit it`);
    if (scales) scaleRows(values, scales);
  }
  return tensors;
}

function splitTensors(stored: ReadonlyMap<string, StoredTensor>, source: string): Weights {
  const image = stored.get(MEAN_IMAGE);
  if (!image) return { source, tensors: stored };
  const tensors = new Map([...stored].filter(([name]) => name !== MEAN_IMAGE));
  return { source, tensors, meanImage: checkMeanImage(image, `The mean image of ${source}`) };
}

/** What PyTorch's DataParallel and `torch.compile` put before every name. */
const WRAPPERS = /^((module|_orig_mod)\.)+/;

function unwrapped(tensors: Weights['tensors']): Weights['tensors'] {
  if (![...tensors.keys()].every((name) => WRAPPERS.test(name))) return tensors;
  return new Map([...tensors].map(([name, tensor]) => [name.replace(WRAPPERS, ''), tensor]));
}

/** A file without `isOwnModel` is older than these families, so its model of such a name is a user's. */
const ONCE_NOT_BUILT_IN = /^(vit|deit|convnext(v2)?|(tf_)?efficientnet(v2)?|mobilenetv[34])_/;

export function decodeCheckpoint(bytes: Uint8Array, source: string): Checkpoint {
  const { tensors, metadata } = decodeSafetensors(bytes, source);
  const weights = splitTensors(withScalesApplied(tensors, source), source);
  if (metadata.tandem === undefined) return { ...weights, tensors: unwrapped(weights.tensors) };
  const content = parseJson(metadata.tandem);
  const version = fitted(z.object({ version: z.number().int().min(1) }), content)?.version;
  if (version && version > FORMAT_VERSION) {
    throw new UserError('invalid-weights', `${source} was written by a newer Tandem. Update tandem-train to open it.`);
  }
  const description = version && fitted(descriptionSchema, content);
  if (!description) throw damaged(source, 'its description cannot be read');
  const { length } = description.classes;
  if ((description.task?.thresholds?.length ?? length) !== length)
    throw damaged(source, 'its thresholds do not fit its classes');
  // A file that does not say how it is scored may still have its run's settings.
  const settings = description.training?.settings;
  const scoring = settings && { task: describeTask(settings), flipAverage: settings.flipAverage };
  const unstated = { isOwnModel: ONCE_NOT_BUILT_IN.test(description.model), trainedOn: null, ...scoring };
  return { ...weights, ...unstated, ...description };
}

/** From a .npy file, or from a checkpoint that was trained with one. */
export function decodeMeanImage(bytes: Uint8Array, source: string): StoredTensor {
  if (!source.endsWith('.safetensors')) return checkMeanImage(decodeNpy(bytes, source), source);
  const { meanImage } = decodeCheckpoint(bytes, source);
  if (meanImage) return meanImage;
  throw new UserError(
    'invalid-weights',
    `${source} holds no mean image. Give a .npy file, such as "tandem mean" writes.`,
  );
}
