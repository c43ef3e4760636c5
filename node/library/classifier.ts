import { type Pictures, startClassifier } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, checkOptions } from '../../src/library/options.ts';
import { withModel } from '../../src/library/own-model.ts';
import { UserError } from '../../src/util/errors.ts';
import { openClassifier } from '../cli/commands/inference.ts';
import { type Message, terminal } from '../cli/terminal/terminal.ts';
import { deviceInWords, openBackend } from '../host/backends/choose.ts';
import { decodePicture, readPicture } from '../host/loader/decode.ts';
import { checkHardware, HARDWARE_OPTIONS, openingDevice } from './hardware.ts';
import type { Classifier, ClassifierOptions } from './types.ts';

const PICTURES: Pictures<string | Uint8Array> = {
  kinds: "paths, or of files' bytes",
  isOne: (given) => typeof given === 'string' || given instanceof Uint8Array,
  nameOf: (given) => (typeof given === 'string' ? given : undefined),
  read: (given) => (typeof given === 'string' ? readPicture(given) : decodePicture(given)),
};

/** `checkpoint` is a file, a run's folder, or a hub id such as `timm/resnet18.a1_in1k`. */
export async function loadClassifier(checkpoint: string, options: ClassifierOptions = {}): Promise<Classifier> {
  if (typeof checkpoint !== 'string') {
    throw new UserError("loadClassifier takes the path of a checkpoint or a run's folder, or a hub id.");
  }
  const { model, ...given } = checkOptions('loadClassifier', { ...CLASSIFIER_OPTIONS, ...HARDWARE_OPTIONS }, options);
  const flags = { xla: false, ...given, mode: 'compiled' } as const;
  checkHardware(flags);
  const warnings: string[] = [];
  const listen = (said: Message): void => void (said.type === 'warning' && warnings.push(said.message));
  const load = async (chosen: object): Promise<Classifier> => {
    const classifier = await openClassifier(checkpoint, { ...flags, ...chosen });
    const { precision } = classifier.settings;
    const { opened } = await openingDevice(flags, async () => ({ opened: await openBackend(flags, precision) }));
    return {
      ...(await startClassifier(opened.backend, classifier, PICTURES)),
      device: deviceInWords(opened),
      warnings,
    };
  };
  const loaded = await terminal.diverted(listen, () => withModel(model, load));
  // A card's first run is announced too.
  return { ...loaded, predict: (...given) => terminal.diverted(listen, () => loaded.predict(...given)) };
}
