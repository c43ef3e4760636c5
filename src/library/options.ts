// The options that both libraries have.

import { z } from 'zod';
import type { Chosen } from '../settings/settings.ts';
import { parseRecipe, ROWS, SETTING_NAMES } from '../settings/settings.ts';
import { DURATION_FORMS, secondsIn } from '../util/duration.ts';
import { count } from './check.ts';
import { chosenModel } from './own-model.ts';

/** What another schema checks later. */
const passed = z.unknown().optional();

export const TRAIN_OPTIONS = {
  ...Object.fromEntries(SETTING_NAMES.map((name) => [name, passed])),
  model: passed,
  recipe: z.string().optional(),
  stopAfter: count.optional(),
  time: z
    .preprocess(
      (value) => (typeof value === 'string' ? (secondsIn(value) ?? value) : value),
      z.number(`expected seconds, or ${DURATION_FORMS}`).positive(),
    )
    .optional(),
  dryRun: z.boolean().optional(),
  tune: z.boolean().default(true),
  signal: z
    .custom<AbortSignal>((value) => typeof Object(value).aborted === 'boolean', "expected a controller's signal")
    .optional(),
};

export const CLASSIFIER_OPTIONS = { model: passed, batchSize: count.default(1), flipAverage: z.boolean().optional() };

/** The settings among checked options, checked in their turn. */
export function settingsAmong({ model, ...options }: Readonly<Record<string, unknown>>): Chosen {
  const stated = Object.entries(options).filter(([name, value]) => name in ROWS && value !== undefined);
  return { ...parseRecipe(Object.fromEntries(stated)), ...chosenModel(model) };
}

/** One that is no signal is refused with the other options. */
export function signalIn(options: unknown): AbortSignal | undefined {
  return TRAIN_OPTIONS.signal.safeParse(Object(options).signal).data;
}
