// Trained weights on a device, for images that come a few at a time.

import type { Picture } from '../augment/picture.ts';
import type { Backend } from '../backends/backend.ts';
import { makeBatch, type PictureReader } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import type { Classifier } from '../inference/classifier.ts';
import { compileEvaluator } from '../inference/classifier.ts';
import { requireFinite } from '../train/evaluate.ts';
import { batchInputs } from '../train/programs/programs.ts';
import { UserError } from '../util/errors.ts';
import type { Message } from '../util/messages.ts';
import { oneAtATime } from '../util/turns.ts';
import { AS_OPTIONS, inWords } from '../util/wording.ts';
import { checkOptions, count } from './check.ts';
import type { ClassifierOf, Prediction } from './types.ts';

/** How a runtime reads its kind of image. */
export interface Pictures<Given> {
  /** In words. */
  readonly kinds: string;
  isOne(given: unknown): given is Given;
  nameOf(given: Given): string | undefined;
  /** A bad one is an `UnreadablePicture`. */
  read(given: Given, needed: Parameters<PictureReader>[1]): Promise<Picture>;
}

export function checkImages<Given>(caller: string, given: readonly Given[], pictures: Pictures<Given>): Given[] {
  if (Array.isArray(given) && given.every(pictures.isOne)) return [...given];
  throw new UserError('invalid-option', `${caller} takes an array of ${pictures.kinds}, even for one image.`);
}

/** A problem's `file` is its image's place. */
export function refuseUnreadable<Given>(
  [first]: readonly Problem[],
  all: readonly Given[],
  pictures: Pictures<Given>,
): void {
  if (!first) return;
  const name = pictures.nameOf(all[Number(first.file)]!) ?? `images[${first.file}]`;
  throw new UserError('invalid-data', `${name} ${first.problem}. Leave it out.`);
}

export async function startClassifier<Given>(
  backend: Backend,
  classifier: Classifier,
  pictures: Pictures<Given>,
): Promise<Pick<ClassifierOf<Given>, 'classes' | 'predict' | 'dispose'>> {
  const { compiled, preprocessing: transform, batchSize } = await compileEvaluator(backend, classifier);
  // Only these are kept, so that the host's copy of the weights is freed.
  const [{ classes, source }, { topClasses }] = [classifier.weights, classifier.task];
  const inTurn = oneAtATime();
  let isDisposed = false;

  async function predictBatch(all: readonly Given[], start: number, top: number): Promise<Prediction[][]> {
    const items = all.slice(start, start + batchSize).map((_, at) => ({ file: String(start + at), label: 0, key: 0 }));
    const batch = await makeBatch({ transform, items, size: batchSize }, (place, needed) =>
      pictures.read(all[Number(place)]!, needed),
    );
    refuseUnreadable(batch.unreadable, all, pictures);
    const logits = requireFinite((await compiled.run('evaluate', batchInputs(batch))).logits!, source);
    return items.map((_, at) =>
      topClasses(logits.subarray(at * classes.length, (at + 1) * classes.length), top).map(
        ({ index, probability }) => ({
          index,
          label: classLabel(classes[index]!),
          probability,
        }),
      ),
    );
  }

  return {
    classes: [...classes],
    async predict(given, options = {}) {
      const { top } = checkOptions('predict', { top: count.default(5) }, options);
      const all = checkImages('predict', given, pictures);
      return inTurn(async () => {
        if (isDisposed) throw new UserError('invalid-option', 'This classifier has been disposed of. Load it again.');
        const answers: Prediction[][] = [];
        while (answers.length < all.length) answers.push(...(await predictBatch(all, answers.length, top)));
        return answers;
      });
    },
    dispose: () =>
      inTurn(async () => {
        if (!isDisposed) compiled.dispose();
        isDisposed = true;
      }),
  };
}

export function keepingWarnings(): { warnings: string[]; listen(message: Message): void } {
  const warnings: string[] = [];
  return {
    warnings,
    listen: (message) => void (message.type === 'warning' && warnings.push(inWords(message.text, AS_OPTIONS))),
  };
}
