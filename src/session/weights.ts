// The one way to a model's weights, for training, scoring, predicting and exporting.

import { decodeMeanImage } from '../checkpoint/checkpoint.ts';
import type { OpenedWeights } from '../checkpoint/open.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import type { Classifier } from '../inference/classifier.ts';
import { classifierOf } from '../inference/classifier.ts';
import { pretrainedId } from '../settings/recipes.ts';
import type { Chosen } from '../settings/settings.ts';
import type { Reporter } from '../util/messages.ts';
import { option, say } from '../util/wording.ts';
import type { FileHost } from './host.ts';

export function tellOfImport({ imported }: OpenedWeights, { meanImage }: Chosen, { note, warn }: Reporter): void {
  if (imported) note(imported.account);
  if (imported?.withoutMeanImage && !meanImage)
    warn(say`${imported.withoutMeanImage} Give the run's mean.npy with ${option('meanImage')}.`);
}

export async function readMeanImage({ meanImage: file }: Chosen, host: FileHost): Promise<StoredTensor | undefined> {
  return file ? decodeMeanImage(await host.read(file), file) : undefined;
}

/** `classes` are the data's, which a file that names none may be taken to have. */
export async function openFirstWeights(
  chosen: Chosen,
  host: FileHost,
  classes?: readonly string[],
): Promise<OpenedWeights | undefined> {
  const id = pretrainedId(chosen);
  if (id) return host.openWeights(id, {}, 'hub');
  return chosen.init ? host.openWeights(chosen.init, { ...chosen, classes }, 'file') : undefined;
}

export async function openClassifier(
  name: string,
  chosen: Chosen,
  host: FileHost,
  classes?: readonly string[],
): Promise<Classifier> {
  const weights = await host.openWeights(name, { ...chosen, classes });
  tellOfImport(weights, chosen, host.report);
  return classifierOf(weights, chosen, host.report.warn, await readMeanImage(chosen, host));
}
