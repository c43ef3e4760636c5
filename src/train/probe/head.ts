// A linear head for features: its penalty and temperature are chosen by cross-validation, and it is then fitted on all.

import type { Backend } from '../../backends/backend.ts';
import { addScaled, dot } from '../../util/vectors.ts';
import { logitsIn } from '../metrics.ts';
import type { HeldOut } from '../task/calibration.ts';
import { dividedBy, doubtAfter, fitTemperature, scaledLoss } from '../task/calibration.ts';
import type { Examples } from './regression.ts';
import { Regression } from './regression.ts';

export interface FoldedExamples extends Examples {
  /** How much each counts. An image of weight 0 is neither trained on nor scored. */
  readonly weights: Float32Array;
  /** -1 for an image that is always trained on. */
  readonly folds: Int8Array;
}

type Scored = HeldOut & { readonly place: number };

export interface Head {
  /** [classes, width]. It and the bias are divided by the temperature. */
  readonly weight: Float32Array;
  readonly bias: Float32Array;
  readonly penalty: number;
  readonly temperature: number;
  /** Of the final head, on the images that it was fitted on. */
  readonly fitted: readonly Scored[];
  readonly outOfFold: readonly Scored[];
}

/** For features whose mean squared length is 1. Each fit starts from the one before. */
export const PENALTIES = [4, 1, 2 ** -2, 2 ** -4, 2 ** -6, 2 ** -8, 2 ** -10];
/** Where nothing can be held out. */
const USUAL_PENALTY = 2 ** -4;

/** Centred, scaled as a whole, and followed by a 1 for the bias. Labels have no part in it. */
function standardised({ features, labels, weights }: FoldedExamples): {
  features: Float32Array;
  mean: Float32Array;
  scale: number;
} {
  const width = features.length / labels.length;
  const places = [...labels.keys()].filter((place) => weights[place]! > 0);
  const rowAt = (place: number): Float32Array => features.subarray(place * width, (place + 1) * width);
  const mean = places.reduce(
    (sum, place) => addScaled(sum, 1 / places.length, rowAt(place)),
    new Float32Array(width) as Float32Array,
  );
  const centred = (place: number): Float32Array => addScaled(rowAt(place).slice(), -1, mean);
  const squares = places.reduce((sum, place) => sum + dot(centred(place), centred(place)), 0);
  const scale = Math.sqrt(squares / places.length) || 1;
  const result = new Float32Array(labels.length * (width + 1));
  for (const place of places) {
    addScaled(result.subarray(place * (width + 1)).subarray(0, width), 1 / scale, centred(place));
    result[place * (width + 1) + width] = 1;
  }
  return { features: result, mean, scale };
}

interface Calibration {
  readonly temperature: number;
  /** Taken from the logits first. */
  readonly offsets: Float32Array;
}

function calibrated(logits: Float32Array, { temperature, offsets }: Calibration): Float32Array {
  return dividedBy(addScaled(logits.slice(), -1, offsets), temperature);
}

/**
 * Among many features a head fits its few images of a rare class whatever they weigh, and still passes over new ones. So
 * where classes are weighted, the held-out logits are centred by those weights too.
 */
function calibrationOf(images: readonly Scored[], classes: number): Calibration {
  const [offsets, total] = [new Float32Array(classes), sumOf(images.map(({ weight }) => weight!))];
  if (images.some(({ weight }) => weight !== images[0]!.weight)) {
    for (const { logits, weight } of images) addScaled(offsets, weight! / total, logits);
    // A class that is never held out has only been seen to lose, which says nothing of its bias.
    const seen = new Set(images.map(({ label }) => label));
    const usual = sumOf([...seen].map((label) => offsets[label]!)) / seen.size;
    for (const label of offsets.keys()) if (!seen.has(label)) offsets[label] = usual;
  }
  const centred = images.map((each) => ({ ...each, logits: calibrated(each.logits, { offsets, temperature: 1 }) }));
  return { offsets, temperature: fitTemperature(centred) };
}

interface Candidate {
  readonly penalty: number;
  readonly byFold: readonly (readonly Scored[])[];
  /** Each fold's, once calibrated. */
  readonly losses: readonly number[];
}

const sumOf = (values: readonly number[]): number => values.reduce((sum, value) => sum + value, 0);

function candidateOf(penalty: number, byFold: readonly (readonly Scored[])[], classes: number): Candidate {
  const all = byFold.flat();
  const [calibration, doubt] = [calibrationOf(all, classes), doubtAfter(all.length)];
  const lossOf = (image: Scored): number =>
    image.weight! * scaledLoss({ ...image, logits: calibrated(image.logits, calibration) }, 1, doubt)[0];
  return { penalty, byFold, losses: byFold.map((fold) => sumOf(fold.map(lossOf))) };
}

const allBut = <Item>(items: readonly Item[], fold?: number): Item[] => items.filter((_, at) => at !== fold);

/** By all folds but `except`. */
function bestOf(candidates: readonly Candidate[], except?: number): Candidate {
  return candidates.toSorted((a, b) => sumOf(allBut(a.losses, except)) - sumOf(allBut(b.losses, except)))[0]!;
}

/** `goesOn` gets the fraction done, and may end the work, which then gives nothing. */
export async function fitHead(
  backend: Backend,
  examples: FoldedExamples,
  goesOn: (done: number) => Promise<boolean>,
): Promise<Head | undefined> {
  const { labels, classes, weights, folds } = examples;
  const { features, mean, scale } = standardised(examples);
  const width = mean.length;
  const usable = [...labels.keys()].filter((place) => weights[place]! > 0);
  const inUse = [...new Set(usable.map((place) => folds[place]!))].filter((fold) => fold >= 0).sort();
  const regression = await Regression.open(backend, { ...examples, features });
  const scored = async (head: Float32Array, places: readonly number[]): Promise<Scored[]> => {
    const wanted = new Float32Array(labels.length);
    for (const place of places) wanted[place] = 1;
    const images = logitsIn({ ...examples, weights: wanted }, await regression.logits(head));
    return images.map((image) => ({ ...image, logits: image.logits.slice(), weight: weights[image.place]! }));
  };
  try {
    const zeros: Float32Array = new Float32Array(classes * (width + 1));
    const [heads, candidates] = [inUse.map(() => zeros), [] as Candidate[]];
    for (const [round, penalty] of (inUse.length > 0 ? PENALTIES : [USUAL_PENALTY]).entries()) {
      const byFold: Scored[][] = [];
      for (const [at, fold] of inUse.entries()) {
        if (!(await goesOn((round + at / inUse.length) / PENALTIES.length))) return undefined;
        const outside = weights.map((weight, place) => (folds[place] === fold ? 0 : weight));
        heads[at] = await regression.fit(outside, penalty, heads[at]!);
        byFold.push(
          await scored(
            heads[at]!,
            usable.filter((place) => folds[place] === fold),
          ),
        );
      }
      candidates.push(candidateOf(penalty, byFold, classes));
      // Smaller penalties take longer to fit, and would do worse still.
      if (bestOf(candidates) !== candidates.at(-1)) break;
    }

    const chosen = bestOf(candidates);
    const { temperature, offsets } = calibrationOf(chosen.byFold.flat(), classes);
    const head = dividedBy(await regression.fit(weights, chosen.penalty, zeros), temperature);
    const rows = Array.from({ length: classes }, (_, label) =>
      head.subarray(label * (width + 1)).subarray(0, width + 1),
    );
    for (const [label, row] of rows.entries()) row[width]! -= offsets[label]! / temperature;
    const weight = new Float32Array(classes * width);
    for (const [label, row] of rows.entries()) weight.set(dividedBy(row.subarray(0, width), scale), label * width);
    return {
      weight,
      bias: Float32Array.from(rows, (row) => row[width]! - dot(mean, row) / scale),
      penalty: chosen.penalty,
      temperature,
      fitted: await scored(head, usable),
      // A fold's penalty and temperature are chosen by the others, so that its score has chosen nothing.
      outOfFold: inUse.flatMap((_, at) => {
        const { byFold } = bestOf(candidates, at);
        const calibration = calibrationOf(allBut(byFold, at).flat(), classes);
        return byFold[at]!.map((each) => ({ ...each, logits: calibrated(each.logits, calibration) }));
      }),
    };
  } finally {
    regression.dispose();
  }
}
