import { UserError } from '../../src/errors.ts';
import { type Pictures, startClassifier } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, checkOptions } from '../../src/library/options.ts';
import { withModel } from '../../src/library/own-model.ts';
import { classifierOf } from '../../src/train/evaluate.ts';
import { parseRecipe } from '../../src/train/settings/settings.ts';
import { openBackend } from '../engine/device.ts';
import { readWeights } from '../engine/weights.ts';
import { openHubWeights } from '../hub.ts';
import { decodePicture } from '../loader/decode.ts';
import { asFile } from './files.ts';
import { chooseBackend, HARDWARE_OPTIONS } from './hardware.ts';
import type { Classifier, ClassifierOptions } from './types.ts';

const OPTIONS = { ...CLASSIFIER_OPTIONS, ...HARDWARE_OPTIONS };

const PICTURES: Pictures<Blob> = {
  kinds: 'files or blobs',
  isOne: (given) => given instanceof Blob,
  nameOf: (given) => (given instanceof File ? given.name : undefined),
  read: decodePicture,
};

/** `checkpoint` is a file's content, or a hub id such as `timm/resnet18.a1_in1k`. */
export async function loadClassifier(checkpoint: Blob | string, options: ClassifierOptions = {}): Promise<Classifier> {
  if (typeof checkpoint !== 'string' && !(checkpoint instanceof Blob)) {
    throw new UserError('loadClassifier takes a checkpoint as a File or a Blob, or a hub id.');
  }
  const { model, backend: wanted, ...settings } = checkOptions('loadClassifier', OPTIONS, options);
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  return withModel(model, async (named) => {
    const chosen = parseRecipe({ ...named, ...settings });
    const weights = await (typeof checkpoint === 'string'
      ? openHubWeights(checkpoint)
      : readWeights(asFile(checkpoint, 'The checkpoint'), chosen));
    const classifier = classifierOf(weights, chosen, warn);
    const backend = await openBackend({ backend: await chooseBackend(wanted, warn), tune: false });
    return { ...(await startClassifier(backend, classifier, PICTURES)), device: backend.device, warnings };
  });
}
