import { checkOptions } from '../../src/library/check.ts';
import { keepingWarnings, type Pictures, startClassifier } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, settingsAmong } from '../../src/library/options.ts';
import { openClassifier } from '../../src/session/weights.ts';
import { UserError } from '../../src/util/errors.ts';
import { Reporter } from '../../src/util/messages.ts';
import { openBackend } from '../host/device.ts';
import { fileHostOf } from '../host/host.ts';
import { decodePicture } from '../host/loader/decode.ts';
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
    throw new UserError('invalid-option', 'loadClassifier takes a checkpoint as a File or a Blob, or a hub id.');
  }
  const given = checkOptions('loadClassifier', OPTIONS, options);
  const { warnings, listen } = keepingWarnings();
  const file = typeof checkpoint === 'string' ? undefined : asFile(checkpoint, 'The checkpoint');
  const host = fileHostOf([file], new Reporter(listen));
  const classifier = await openClassifier(file?.name ?? (checkpoint as string), settingsAmong(given), host);
  const backend = await openBackend({ backend: await chooseBackend(given.backend, host.report.warn), tune: false });
  return { ...(await startClassifier(backend, classifier, PICTURES)), device: backend.device, warnings };
}
