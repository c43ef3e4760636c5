// How far a run has come: all that resuming needs besides the settings and the state.

import { z } from 'zod';
import type { Settings } from '../settings/settings.ts';

const totalsSchema = z.object({ count: z.number(), loss: z.number(), top1: z.number(), top5: z.number() });

const logRowSchema = z.object({
  /** From 1. The head that `probe` fits is epoch 0. */
  epoch: z.number().int(),
  step: z.number().int(),
  /** Of the epoch's last step. */
  lr: z.number(),
  loss: z.number(),
  top1: z.number(),
  valLoss: z.number().nullable(),
  valTop1: z.number().nullable(),
  valTop5: z.number().nullable(),
  /** The images that those are of. */
  valCount: z.number().optional(),
  /** Balanced accuracy, where their classes are uneven. */
  valBalanced: z.number().optional(),
  /** Whether that, and not the top-1, chooses the epoch. */
  choosesBalanced: z.boolean().optional(),
  /** Multi-label: the mean average precision, which chooses the epoch, and the macro F1 at the thresholds. */
  valMap: z.number().optional(),
  valF1: z.number().optional(),
  /** Whether they are a test split, which chooses neither the epoch nor between the weights and their average. */
  isTest: z.boolean().optional(),
  /** Whether they are the training images, each scored by a head that was fitted without its fold. */
  isCrossValidated: z.boolean().optional(),
  /** With `probe`: what the logits of this epoch's weights have been divided by, and the expected calibration error. */
  temperature: z.number().optional(),
  calibrationError: z.number().optional(),
  /** In epoch 0, the L2 penalty that cross-validation chose. */
  penalty: z.number().optional(),
  /** With `ema`, the same scores for the average of the weights. */
  emaLoss: z.number().optional(),
  emaTop1: z.number().optional(),
  emaTop5: z.number().nullable().optional(),
  emaBalanced: z.number().optional(),
  emaMap: z.number().optional(),
  emaF1: z.number().optional(),
  /** Of training alone. */
  imagesPerSecond: z.number(),
  /** With validation. */
  seconds: z.number(),
  /** With several ranks, the mean time that a step waited for their exchange. */
  exchangeSeconds: z.number().optional(),
});

export const progressSchema = z.object({
  /** Steps done. The place in the data follows from it. */
  step: z.number().int().min(0),
  log: z.array(logRowSchema),
  /** Of the epoch under way. */
  totals: totalsSchema,
  seconds: z.number(),
  /** Where the run took over from another program's: its epochs, and how far its count of steps was ahead of ours. */
  inherited: z.object({ epochs: z.number().int().min(0), stepsAhead: z.number().int() }).optional(),
});

export type Totals = z.infer<typeof totalsSchema>;
export type LogRow = z.infer<typeof logRowSchema>;
export type Progress = z.infer<typeof progressSchema>;

export const NO_TOTALS: Totals = { count: 0, loss: 0, top1: 0, top5: 0 };
export const START: Progress = { step: 0, log: [], totals: NO_TOTALS, seconds: 0 };

/** The log may begin late, or lack inherited epochs, so its length does not tell. */
export function epochsDone({ log, inherited }: { log: readonly LogRow[] } & Pick<Progress, 'inherited'>): number {
  return Math.max(log.at(-1)?.epoch ?? 0, inherited?.epochs ?? 0);
}

interface KeptScores {
  readonly loss: number | null;
  readonly top1: number | null;
  /** Where it chooses. */
  readonly balanced?: number;
  readonly map?: number;
  /** Whether they are those of the average of the weights. */
  readonly isAverage: boolean;
}

/** Positive if `a` has the higher accuracy, or else the lower loss. */
function compare(a: KeptScores, b: KeptScores): number {
  const [first, second] = [a, b].map(({ map, balanced, top1 }) => map ?? balanced ?? top1 ?? 0);
  return first! - second! || (b.loss ?? 0) - (a.loss ?? 0);
}

/** The validation scores of the better of an epoch's weights and their average. */
export function keptScores(row: Pick<LogRow, 'valLoss' | 'valTop1'> & Partial<LogRow>): KeptScores {
  const { valLoss, valTop1, emaLoss, emaTop1, isTest, choosesBalanced } = row;
  const plain = {
    loss: valLoss,
    top1: valTop1,
    ...(choosesBalanced && { balanced: row.valBalanced }),
    map: row.valMap,
    isAverage: false,
  };
  if (emaLoss === undefined || emaTop1 === undefined) return plain;
  const average = {
    loss: emaLoss,
    top1: emaTop1,
    ...(choosesBalanced && { balanced: row.emaBalanced }),
    map: row.emaMap,
    isAverage: true,
  };
  return isTest || compare(average, plain) > 0 ? average : plain;
}

/** The one with the best `keptScores`. Without validation, or with a test split, the latest. */
export function bestRow(log: readonly LogRow[]): LogRow | undefined {
  if (log.at(-1)?.isTest || log.at(-1)?.valTop1 === null) return log.at(-1);
  return log.toSorted((a, b) => compare(keptScores(a), keptScores(b))).at(-1);
}

/** Whether the run has done all its epochs or, with `patience`, that many since its best. */
export function isFinished(
  progress: Parameters<typeof epochsDone>[0],
  { epochs, patience }: Pick<Settings, 'epochs' | 'patience'>,
): boolean {
  const done = epochsDone(progress);
  if (epochs === 0) return progress.log.length > 0;
  return done >= epochs || done - (bestRow(progress.log)?.epoch ?? done) >= (patience ?? Infinity);
}

/** Whether the head has yet to be fitted. A run that goes on from another program's has its own. */
export function awaitsProbe({ log, step }: Progress, { probe }: Pick<Settings, 'probe'>): boolean {
  return probe && step === 0 && log.length === 0;
}
