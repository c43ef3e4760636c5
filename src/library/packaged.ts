// A classifier's worker or process, which does its caller's work.

import type { Backend } from '../backends/backend.ts';
import { decodeCheckpoint } from '../checkpoint/checkpoint.ts';
import { classifierOf } from '../inference/classifier.ts';
import { messageOf, UserError } from '../util/errors.ts';
import { type Pictures, type Portable, portable, startClassifier } from './classifier.ts';
import type { Answer, Question } from './remote.ts';

/** Of the `js` export's weights. */
export function packagedClassifier(bytes: Uint8Array): Portable {
  return portable(classifierOf(decodeCheckpoint(bytes, 'model.safetensors'), { batchSize: 1 }));
}

/** `open` gives the back end and the classifier, from what the caller sent for them. */
export function answerer<Given, Source>(
  pictures: Pictures<Given>,
  open: (weights: Source) => Promise<[Backend, Portable]>,
): (question: Question<Given, Source>) => Promise<Answer> {
  let classifier: Awaited<ReturnType<typeof startClassifier<Given>>>;
  async function work(question: Question<Given, Source>): Promise<unknown> {
    if ('images' in question) return classifier.predict(question.images, question.options);
    classifier = await startClassifier(...(await open(question.weights)), pictures);
    return classifier.classes;
  }
  return (question) =>
    work(question).then(
      (value) => ({ value }),
      (error: unknown) => ({
        failure: { message: messageOf(error), code: error instanceof UserError ? error.code : undefined },
      }),
    );
}
