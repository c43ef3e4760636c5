// A trained model as the files of a format, with its description alongside.

import { MEAN_IMAGE } from '../checkpoint/mean-image.ts';
import { rounded, type WeightType } from '../checkpoint/narrow.ts';
import { encodeNpy } from '../checkpoint/npy.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import type { Classifier } from '../inference/classifier.ts';
import { trainedNetwork } from '../inference/classifier.ts';
import { preprocessingOf } from '../settings/recipes.ts';
import { createTask } from '../train/task/task.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import { jsonBytes } from './bytes.ts';
import { DESCRIPTION_VERSION, describePreprocessing } from './description.ts';
import { FORMATS, type FormatName, type TrainedModel, type Writing, type Written } from './formats.ts';
import { requirePixelInput } from './pixels.ts';

export interface Export extends Required<Written> {
  readonly format: FormatName;
  /** The name of the file that lists the others. */
  readonly description: string;
}

function allFinite(values: Float32Array): boolean {
  for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) return false;
  return true;
}

export function trainedModel(classifier: Classifier): TrainedModel {
  const { weights, settings, model, task } = classifier;
  const { network, state } = trainedNetwork(classifier);
  const broken = network.tensors.find(({ name }) => !allFinite(state[name]!));
  if (broken) {
    throw new UserError(
      'not-finite',
      `${weights.source} has values that are not finite, in ${broken.name}. Use an earlier checkpoint of its run.`,
    );
  }
  const meanImage = settings.meanImage ? weights.meanImage : undefined;
  const scoring = { task: task.description, flipAverage: settings.flipAverage, prototypes: weights.prototypes };
  return {
    model,
    network,
    state,
    classes: weights.classes,
    preprocessing: preprocessingOf(settings),
    meanImage,
    scoring,
  };
}

/** The classifier as an export with such weights runs it. */
export function withRoundedWeights(classifier: Classifier, type: WeightType): Classifier {
  const { weights } = classifier;
  const tensors = new Map([...weights.tensors].map(([name, tensor]) => [name, rounded(tensor, type)]));
  return { ...classifier, weights: { ...weights, tensors } };
}

/** The files alongside a format that is one file are named after it, since they share its folder. */
export async function exportModel(
  trained: TrainedModel,
  format: FormatName,
  { fileName, weights = 'fp32', pixels = false, readRuntime }: Partial<Writing> = {},
): Promise<Export> {
  const { extension = '', layout, isGraph, narrows, title, load } = FORMATS[format];
  if (pixels && !isGraph)
    throw new UserError(
      'cannot-export',
      say`${option('pixels')} is for onnx, tfjs and savedmodel. ${title} has its own preprocessing, so leave it out.`,
    );
  if (pixels) requirePixelInput(trained);
  if (weights !== 'fp32' && !narrows)
    throw new UserError(
      'cannot-export',
      say`${title} is written in fp32 only. Leave out ${option('weights')}, or export to js or onnx.`,
    );
  const name = fileName ?? `model${extension}`;
  const prefix = extension && `${name.endsWith(extension) ? name.slice(0, -extension.length) : name}.`;
  const { files: own, warnings = [] } = await (await load()).write(trained, {
    fileName: name,
    weights,
    pixels,
    readRuntime,
  });

  const files = new Map(own);
  const [description, meanImage] = [`${prefix}tandem.json`, `${prefix}${MEAN_IMAGE}.npy`];
  if (trained.meanImage) files.set(meanImage, encodeNpy(trained.meanImage));
  const content = {
    version: DESCRIPTION_VERSION,
    format,
    files: [...files.keys()],
    model: trained.model.name,
    layout: pixels ? 'NHWC' : layout,
    ...(pixels && { pixels }),
    preprocessing: describePreprocessing(trained),
    meanImage: trained.meanImage ? meanImage : null,
    activation: trained.scoring.task.activation,
    thresholds: createTask(trained.scoring.task, trained.classes.length).thresholds,
    flipAverage: trained.scoring.flipAverage,
    classes: trained.classes,
    labels: trained.classes.map(classLabel),
  };
  return { format, description, files: files.set(description, jsonBytes(content)), warnings };
}
