// Trained weights on a device, for images that come a few at a time.

import type { Picture } from '../augment/picture.ts';
import type { Backend } from '../backends/backend.ts';
import type { TaskDescription } from '../checkpoint/checkpoint.ts';
import { makeBatch, type PictureReader } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { answererOf } from '../inference/answers.ts';
import { type Classifier, compileEvaluable, type Evaluable, evaluableOf } from '../inference/classifier.ts';
import { requireFinite } from '../train/evaluate.ts';
import { batchInputs } from '../train/programs/programs.ts';
import type { Replicated } from '../train/programs/replicas.ts';
import { createTask } from '../train/task/task.ts';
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

/** A classifier as plain data, which another process can run even if the model is the caller's own code. */
export interface Portable extends Evaluable, Pick<Classifier['weights'], 'classes' | 'source' | 'prototypes'> {
  readonly task: TaskDescription;
}

export function portable(classifier: Classifier, replicated: Replicated = {}): Portable {
  const { classes, source, prototypes } = classifier.weights;
  return { ...evaluableOf(classifier, replicated), classes, source, prototypes, task: classifier.task.description };
}

export async function startClassifier<Given>(
  backend: Backend,
  classifier: Portable,
  pictures: Pictures<Given>,
): Promise<Pick<ClassifierOf<Given>, 'classes' | 'predict' | 'dispose'>> {
  const { compiled, preprocessing: transform, batchSize } = await compileEvaluable(backend, classifier);
  // Only these are kept, so that the host's copy of the weights is freed.
  const { classes, source } = classifier;
  const answersTo = answererOf(createTask(classifier.task, classes.length), classifier.prototypes);
  const inTurn = oneAtATime();
  let isDisposed = false;

  async function predictBatch(all: readonly Given[], start: number, top?: number): Promise<Prediction[][]> {
    const items = all.slice(start, start + batchSize).map((_, at) => ({ file: String(start + at), label: 0, key: 0 }));
    const batch = await makeBatch({ transform, items, size: batchSize }, (place, needed) =>
      pictures.read(all[Number(place)]!, needed),
    );
    refuseUnreadable(batch.unreadable, all, pictures);
    const outputs = await compiled.run('evaluate', batchInputs(batch));
    requireFinite(outputs.logits!, source);
    return answersTo(batch, outputs, top).map(({ guesses, novelty, isNovel }) =>
      guesses.map(({ index, ...rest }) => ({
        index,
        label: classLabel(classes[index]!),
        ...rest,
        ...(novelty !== undefined && { novelty, isNovel }),
      })),
    );
  }

  return {
    classes: [...classes],
    async predict(given, options = {}) {
      const { top } = checkOptions('predict', { top: count.optional() }, options);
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
