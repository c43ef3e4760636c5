// Tandem against its peers, on each of some models.

import { type Comparison, compare, type Target } from './comparison.ts';
import type { Options, Report } from './part.ts';
import { type Contender, type Outcome, takeTurns } from './rounds.ts';
import type { PyTorchForm, Step } from './steppers.ts';
import { reportOf } from './tables.ts';

export type Shape = Pick<Step, 'batchSize' | 'size'>;

export const ON_CPU: Shape = { batchSize: 16, size: 224 };
export const ON_GPU: Shape = { batchSize: 32, size: 224 };
export const ON_SOFTWARE_ADAPTER: Shape = { batchSize: 4, size: 64 };

export const TUNED: readonly PyTorchForm[] = [
  { name: 'With malloc settings', keepsMemory: true },
  { name: 'With those and torch.compile', keepsMemory: true, compiled: true },
];

export interface Heat {
  readonly model: string;
  readonly ours: Outcome;
  readonly peers: Outcome[];
}

/** A row for each model, against its one peer. */
export const withTarget =
  (target: Target) =>
  (heats: readonly Heat[]): Comparison[] =>
    heats.map(({ model, ours, peers }) => compare(model, ours, peers[0]!, { target }));

interface Contest {
  readonly models: readonly string[];
  readonly shape: Shape;
  /** In words. */
  readonly precision?: string;
  /** Whether one model's contenders may compile side by side, as on a GPU's idle cores. */
  readonly compilesAtOnce?: boolean;
  /** Tandem first. */
  contenders(step: Step): Contender[];
  rows(heats: readonly Heat[]): Comparison[];
}

/** Unless they compile together, one model's contenders end before the next one's start, so that memory suffices. */
export async function hold(contest: Contest, options: Options): Promise<Report> {
  const { shape, contenders, rows, precision = 'fp32' } = contest;
  const { stepBatch: batchSize = shape.batchSize, stepPixels: size = shape.size, seconds, rounds } = options;
  const models = options.models ?? contest.models;
  const fields = models.map((model) =>
    contenders({ model, batchSize, size, seconds, losses: options.losses?.[model] }),
  );
  // Each one's failure is reported in its turn.
  const compile = (field: readonly Contender[]): Promise<unknown> =>
    Promise.allSettled(field.map((each) => each.compile?.()));
  if (options.together) await compile(fields.flat());
  const heats: Heat[] = [];
  for (const [index, model] of models.entries()) {
    if (contest.compilesAtOnce) await compile(fields[index]!);
    const [ours, ...peers] = await takeTurns(model, fields[index]!, rounds);
    heats.push({ model, ours: ours!, peers });
  }
  const hasTargets = batchSize === shape.batchSize && size === shape.size;
  const shown = rows(heats).map((row) => (hasTargets ? row : { ...row, target: undefined, isMet: undefined }));
  return reportOf(`Batch ${batchSize}, ${size} px, ${precision}.`, 'images/s', shown);
}
