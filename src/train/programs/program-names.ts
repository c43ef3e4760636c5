// What a run's programs are called, and what they are in words. A back end knows a program only by its name.

import type { Pair } from '../../graph/shape.ts';

/** Those that take long to compile. Any other is small, or follows straight on one of these. */
const WORK = {
  step: 'the training step',
  gradients: 'the training step',
  lastPart: "the training step's last part",
  shortLastPart: "the last part of the step for the epoch's short last batch",
  shortStep: "the step for the epoch's short last batch",
  shortGradients: "the step for the epoch's short last batch",
  evaluate: 'evaluation',
  evaluateAverage: "the evaluation of the weights' average",
};

const BEFORE_SIZE = 'At';

/** `size` is given where it is not the run's final one. */
export function programName(kind: keyof typeof WORK, size?: Pair): string {
  return size ? kind + BEFORE_SIZE + size.join('x') : kind;
}

/** Undefined for a program that is not worth a word. */
export function describeProgram(name: string): string | undefined {
  const [kind, size] = name.split(BEFORE_SIZE);
  const work: string | undefined = WORK[kind as keyof typeof WORK];
  return work && size ? `${work} at ${size}` : work;
}
