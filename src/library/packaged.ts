// The `js` export's worker, in Node and in a browser.

import type { Backend } from '../backends/backend.ts';
import { decodeCheckpoint } from '../checkpoint/checkpoint.ts';
import { classifierOf } from '../inference/classifier.ts';
import { messageOf, UserError } from '../util/errors.ts';
import { type Pictures, startClassifier } from './classifier.ts';
import type { Answer, Question } from './remote.ts';

/** `open` gives the back end, and the checkpoint from what the caller sent for it. */
export function answerer<Given, Source>(
  pictures: Pictures<Given>,
  open: (weights: Source) => Promise<[Backend, Uint8Array]>,
): (question: Question<Given, Source>) => Promise<Answer> {
  let classifier: Awaited<ReturnType<typeof startClassifier<Given>>>;
  async function work(question: Question<Given, Source>): Promise<unknown> {
    if ('images' in question) return classifier.predict(question.images, question.options);
    const [backend, bytes] = await open(question.weights);
    classifier = await startClassifier(
      backend,
      classifierOf(decodeCheckpoint(bytes, 'model.safetensors'), { batchSize: 1 }),
      pictures,
    );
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
