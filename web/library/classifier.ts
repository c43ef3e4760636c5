import { type Pictures, startClassifier } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, checkOptions } from '../../src/library/options.ts';
import { withModel } from '../../src/library/own-model.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { classifierOf } from '../../src/train/evaluate.ts';
import { UserError } from '../../src/util/errors.ts';
import { openBackend } from '../host/device.ts';
import { openHubWeights } from '../host/hub.ts';
import { decodePicture } from '../host/loader/decode.ts';
import { readWeights } from '../page/engine/weights.ts';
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
