// The best model that fits in the time: a pure function of the data's counts and the machine's speed.

import type { Pair } from '../../graph/shape.ts';
import { channelsOf } from '../../models/layer.ts';
import { buildNetwork } from '../../models/network.ts';
import { findModel } from '../../models/registry.ts';
import type { Recipe } from '../../settings/settings.ts';
import { DEFAULTS } from '../../settings/settings.ts';
import { MOST_PROBED } from '../../settings/table.ts';
import { UserError } from '../../util/errors.ts';
import type { Backbone } from './backbones.ts';
import { BACKBONES, CANDIDATES, LEAST_FOR_MANY } from './backbones.ts';
import type { Speed } from './speed.ts';
import { forwardFlops } from './speed.ts';

export interface Situation {
  readonly classes: number;
  readonly train: number;
  /** The data's own validation or test images. */
  readonly val: number;
  readonly isTest: boolean;
  readonly stated: Recipe;
  /** That are left. */
  readonly seconds: number;
  /** That the loader needs for an image, and of those, how many the device waits or shares its cores for. */
  readonly reading: { readonly seconds: number; readonly added: number };
  /** The speeds are of them all, and one fits the head. */
  readonly ranks: number;
  readonly forward: Speed;
  /** Without it, there is no fine-tuning. */
  readonly step?: Speed;
  /** Those that may be taken, for a head alone or for fine-tuning. */
  allows(backbone: Backbone, fineTunes: boolean): boolean;
}

export interface Choice {
  readonly backbone: Backbone;
  readonly size: Pair;
  readonly epochs: number;
  readonly holdOut: number;
  readonly probeImages: number;
  /** That are scored in each epoch. */
  readonly valImages: number;
  /** Expected. */
  readonly seconds: number;
}

/** With fewer, a hold-out costs more than fine-tuning gains, and is too small to tell which model is better. */
export const LEAST_TO_FINE_TUNE = 1000;
const EPOCHS = { least: 3, most: 10 };
const HOLD_OUT = { least: 200, fraction: 0.1, most: 2000, eachClass: 10 };
/** Of a subset, for a stronger backbone's sake. */
const LEAST_SUBSET = { images: 1000, eachClass: 20 };
const LEAST_EACH_CLASS = 2;
/** Measured on two cores: reading, loading and saving weights; and of fitting a head, its calls and each one's parts. */
const COSTS = {
  start: 0.5,
  perByte: 1 / 110e6,
  calls: 500,
  perCall: 1e-3,
  perWeight: 6e-8,
  perLogit: 1e-6,
  slowness: 4,
};
/** Where nothing fits the time, so much more than the quickest choice takes may buy a better one. */
const LEEWAY = 1.15;

/** Without `time`: enough for DINOv2-B on two fast cores. */
export function usualSeconds(images: number): number {
  return Math.min(3600, Math.max(90, 0.17 * images));
}

interface Option {
  readonly backbone: Backbone;
  readonly size: Pair;
  readonly flops: number;
  readonly width: number;
}

function optionOf(backbone: Backbone, size: Pair): Option {
  const { layers } = buildNetwork(findModel(backbone.model), size, { classes: 2, dropout: 0 });
  const flops = backbone.slowness * forwardFlops(backbone.model, size);
  return { backbone, size, flops, width: channelsOf(layers.at(-1)!.inputs[0]!) };
}

/** Weakest first. */
function optionsFor({ size }: Recipe): Option[] {
  if (!size) return CANDIDATES.map(({ backbone, side }) => optionOf(backbone, [side, side]));
  return BACKBONES.filter(({ leastSide = 0 }) => size[0] * size[1] >= leastSide ** 2).flatMap((backbone) => {
    try {
      return optionOf(backbone, size);
    } catch (error) {
      // The first takes any size.
      if (error instanceof UserError) return [];
      throw error;
    }
  });
}

type Work = Pick<Choice, 'epochs' | 'holdOut' | 'probeImages' | 'valImages'>;

function costed({ backbone, size, flops, width }: Option, work: Work, situation: Situation): Choice {
  const { classes, train, ranks, reading, forward, step = forward } = situation;
  const { epochs, holdOut, probeImages, valImages } = work;
  const each = (speed: Speed): number => Math.max(flops / speed.flops + reading.added, reading.seconds);
  const product = (COSTS.slowness * 4 * probeImages * width * classes) / (forward.flops / ranks);
  const fitting =
    COSTS.calls * (COSTS.perCall + COSTS.perWeight * width * classes + product) +
    COSTS.perLogit * probeImages * classes;
  const weights = COSTS.perByte * backbone.bytes;
  const head = COSTS.start + forward.compiling + weights + (probeImages + valImages) * each(forward) + fitting;
  const epoch = train * (1 - holdOut) * each(step) + valImages * each(forward) + weights;
  return { backbone, size, ...work, seconds: head + (epochs > 0 ? step.compiling + epochs * epoch : 0) };
}

function headAlone(option: Option, images: number, situation: Situation): Choice {
  const { train, val, stated } = situation;
  const holdOut = val > 0 ? 0 : (stated.holdOut ?? 0);
  const trained = Math.round(train * (1 - holdOut));
  const probeImages = Math.min(images, trained, MOST_PROBED);
  // Where not all can be trained on, scoring takes at most a third of the time.
  const scored = Math.min(
    val + train - trained,
    probeImages < Math.min(trained, MOST_PROBED) ? Math.ceil(probeImages / 2) : Infinity,
  );
  return costed(option, { epochs: 0, holdOut, probeImages, valImages: scored }, situation);
}

function fineTuned(option: Option, epochs: number, situation: Situation): Choice {
  const { train, val, isTest, classes, stated } = situation;
  const wanted = Math.max(
    HOLD_OUT.least,
    Math.min(HOLD_OUT.fraction * train, Math.max(HOLD_OUT.most, HOLD_OUT.eachClass * classes)),
  );
  const usual = Math.min(DEFAULTS.holdOut, Number((wanted / train).toPrecision(2)));
  const holdOut = val > 0 && !isTest ? 0 : (stated.holdOut ?? usual);
  const valImages = holdOut > 0 ? Math.round(train * holdOut) : val;
  const probeImages = Math.min(MOST_PROBED, Math.round(train * (1 - holdOut)));
  return costed(option, { epochs, holdOut, probeImages, valImages }, situation);
}

/** The choice with the greatest count from `least` to `most` that fits, or else with the least. */
function mostThatFit(choiceWith: (count: number) => Choice, least: number, most: number, seconds: number): Choice {
  let [low, high] = [Math.min(least, most), most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    [low, high] = choiceWith(middle).seconds <= seconds ? [middle, high] : [low, middle - 1];
  }
  return choiceWith(low);
}

/** Whether some images could tell the head from a fine-tuned model. */
export function canChoose({ val, isTest, stated }: Pick<Situation, 'val' | 'isTest' | 'stated'>): boolean {
  return (val > 0 && !isTest) || stated.holdOut !== 0;
}

export function wouldFineTune(situation: Pick<Situation, 'train' | 'val' | 'isTest' | 'stated'>): boolean {
  const { train, stated } = situation;
  return stated.epochs === undefined ? train >= LEAST_TO_FINE_TUNE && canChoose(situation) : stated.epochs > 0;
}

/** Undefined if no backbone is allowed. It may take longer than the time, if nothing fits. */
export function chooseWithin(situation: Situation): Choice | undefined {
  const { seconds, stated, classes, train, allows } = situation;
  const fits = (choice: Choice): boolean => choice.seconds <= seconds;
  const all = optionsFor(stated);
  const tunable = all.filter(({ backbone }) => backbone.fineTuning && allows(backbone, true));
  if (stated.epochs) {
    const choices = tunable.map((option) => fineTuned(option, stated.epochs!, situation));
    return choices.findLast(fits) ?? choices[0];
  }
  // A stronger backbone gains more than the same time spent on fine-tuning, so only the strongest is fine-tuned.
  const strongest = tunable.at(-1);
  if (strongest && situation.step && wouldFineTune(situation)) {
    const choice = mostThatFit((epochs) => fineTuned(strongest, epochs, situation), EPOCHS.least, EPOCHS.most, seconds);
    if (fits(choice)) return choice;
  }

  const options = all.filter(({ backbone }) => allows(backbone, false));
  const enough = Math.max(LEAST_SUBSET.images, LEAST_SUBSET.eachClass * classes);
  const leastStrong = optionOf(LEAST_FOR_MANY.backbone, [LEAST_FOR_MANY.side, LEAST_FOR_MANY.side]).flops;
  const choices = options.map((option) => {
    const least = option === options[0] ? LEAST_EACH_CLASS * classes : option.flops <= leastStrong ? enough : train;
    return mostThatFit((images) => headAlone(option, images, situation), least, train, seconds);
  });
  const [quickest] = choices;
  return choices.findLast(fits) ?? (quickest && chooseWithin({ ...situation, seconds: LEEWAY * quickest.seconds }));
}
