import { checkOptions } from '../../src/library/check.ts';
import { keepingWarnings, startClassifier } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, settingsAmong } from '../../src/library/options.ts';
import { deviceInWords } from '../../src/session/host.ts';
import { openClassifier } from '../../src/session/weights.ts';
import { UserError } from '../../src/util/errors.ts';
import { AS_OPTIONS, inWords } from '../../src/util/wording.ts';
import { openBackend } from '../host/backends/choose.ts';
import { fileHost } from '../host/host.ts';
import { reportingTo } from '../host/system/report.ts';
import { checkHardware, HARDWARE_OPTIONS, openingDevice } from './hardware.ts';
import { PICTURES } from './pictures.ts';
import type { Classifier, ClassifierOptions } from './types.ts';

/** `checkpoint` is a file, a run's folder, or a hub id such as `timm/resnet18.a1_in1k`. */
export async function loadClassifier(checkpoint: string, options: ClassifierOptions = {}): Promise<Classifier> {
  if (typeof checkpoint !== 'string') {
    throw new UserError(
      'invalid-option',
      "loadClassifier takes the path of a checkpoint or a run's folder, or a hub id.",
    );
  }
  const given = {
    xla: false,
    ...checkOptions('loadClassifier', { ...CLASSIFIER_OPTIONS, ...HARDWARE_OPTIONS }, options),
  };
  const chosen = settingsAmong(given);
  checkHardware(given);
  const { warnings, listen } = keepingWarnings();
  const loaded = await reportingTo(listen, async () => {
    const classifier = await openClassifier(checkpoint, chosen, fileHost);
    const opened = await openingDevice(given, () => openBackend(given, classifier.settings.precision));
    const device = inWords(deviceInWords(opened), AS_OPTIONS);
    return { ...(await startClassifier(opened.backend, classifier, PICTURES)), device, warnings };
  });
  // A GPU's first run is announced too.
  return { ...loaded, predict: (...images) => reportingTo(listen, () => loaded.predict(...images)) };
}
