import { checkOptions } from '../../src/library/check.ts';
import { portable, startClassifier } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, settingsAmong } from '../../src/library/options.ts';
import { openClassifier } from '../../src/session/weights.ts';
import { openBackend } from '../host/device.ts';
import { holding } from './files.ts';
import { chooseBackend, HARDWARE_OPTIONS } from './hardware.ts';
import { PICTURES } from './pictures.ts';
import type { Classifier, ClassifierOptions } from './types.ts';

const OPTIONS = { ...CLASSIFIER_OPTIONS, ...HARDWARE_OPTIONS };

/** `checkpoint` is a file's content, or a hub id such as `timm/resnet18.a1_in1k`. */
export async function loadClassifier(checkpoint: Blob | string, options: ClassifierOptions = {}): Promise<Classifier> {
  const { name, host, warnings } = holding('loadClassifier', checkpoint);
  const given = checkOptions('loadClassifier', OPTIONS, options);
  const classifier = await openClassifier(name, settingsAmong(given), host);
  const backend = await openBackend({ backend: await chooseBackend(given.backend, host.report.warn), tune: false });
  return { ...(await startClassifier(backend, portable(classifier), PICTURES)), device: backend.device, warnings };
}
