// A classifier on its caller's thread, which does no work of its own.

import { type ErrorCode, UserError } from '../util/errors.ts';
import { oneAtATime } from '../util/turns.ts';
import type { ClassifierOf, Prediction } from './types.ts';

export type Question<Given, Source> =
  { readonly weights: Source } | { readonly images: readonly Given[]; readonly options?: { readonly top?: number } };

export interface Answer {
  readonly value?: unknown;
  readonly failure?: { readonly message: string; readonly code?: ErrorCode };
}

export interface Line<Given, Source> {
  /** One at a time. It fails if the worker does. */
  ask(question: Question<Given, Source>): Promise<Answer>;
  end(): unknown;
}

export type Packaged<Given> = Pick<ClassifierOf<Given>, 'classes' | 'predict' | 'dispose'>;

export async function connect<Given, Source>(line: Line<Given, Source>, weights: Source): Promise<Packaged<Given>> {
  const inTurn = oneAtATime();
  let isDisposed = false;
  const ask = (question: Question<Given, Source>): Promise<unknown> =>
    inTurn(async () => {
      if (isDisposed) throw new UserError('invalid-option', 'This classifier has been disposed of. Load it again.');
      const { value, failure } = await line.ask(question);
      if (failure) throw failure.code ? new UserError(failure.code, failure.message) : new Error(failure.message);
      return value;
    });
  const dispose = (): Promise<void> =>
    inTurn(async () => {
      isDisposed = true;
      await line.end();
    });
  const classes = await ask({ weights }).catch((error: unknown) => dispose().then(() => Promise.reject(error)));
  return {
    classes: classes as string[],
    predict: (images, options) => ask({ images, options }) as Promise<Prediction[][]>,
    dispose,
  };
}
