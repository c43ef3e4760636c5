// Zhang et al., "mixup", and Yun et al., "CutMix". The host draws one mix for each batch, as timm and torchvision do,
// and the device applies it: within a box, each image moves some way toward its partner.

import type { Inputs } from '../../backends/backend.ts';
import type { ProgramBuilder } from '../../graph/builder.ts';
import { add, type Expression, greater, multiply, subtract } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import { mapAxes, type Pair, sizeOf } from '../../graph/shape.ts';
import type { Settings } from '../../settings/settings.ts';
import { hash, Random } from '../../util/random.ts';
import { mapValues } from '../../util/records.ts';

export type MixSettings = Pick<Settings, 'mixup' | 'cutmix' | 'mixChance' | 'cacheFeatures'>;

/** The box ends before `bottom` and `right`. */
export type Mix = Readonly<Record<'top' | 'bottom' | 'left' | 'right' | 'amount', number>>;

export function isMixing({ mixup, cutmix, cacheFeatures }: MixSettings): boolean {
  return (mixup > 0 || cutmix > 0) && !cacheFeatures;
}

export function drawMix(settings: MixSettings & Pick<Settings, 'seed'>, [height, width]: Pair, step: number): Mix {
  const { mixup, cutmix, mixChance, seed } = settings;
  const random = new Random(hash('mix', seed, step));
  const whole = { top: 0, bottom: height, left: 0, right: width };
  if (random.uniform() >= mixChance) return { ...whole, amount: 0 };
  if (cutmix === 0 || (mixup > 0 && random.uniform() < 0.5)) return { ...whole, amount: random.beta(mixup) };

  const scale = Math.sqrt(random.beta(cutmix));
  const span = (whole: number): Pair => {
    const length = Math.floor(whole * scale);
    const start = random.below(whole) - (length >> 1);
    return [Math.max(0, start), Math.min(whole, start + length)];
  };
  const [[top, bottom], [left, right]] = [span(height), span(width)];
  return { top, bottom, left, right, amount: 1 };
}

/**
 * Each place's partner, counted within its replica's part of the call. Neighbours pair up, so dividing a batch into even
 * parts changes nothing. An odd part's last takes the one before, and an image that does not count is no partner.
 */
export function partnersOf(weights: Float32Array, replicas: number): Float32Array {
  const length = weights.length / replicas;
  return weights.map((_, place) => {
    const own = place % length;
    const other = Math.max(0, (own ^ 1) < length ? own ^ 1 : own - 1);
    return weights[place - own + other] ? other : own;
  });
}

/** What a program takes for `mixPictures`. */
export function mixInputs(mix: Mix, weights: Float32Array, replicas: number): Inputs {
  return { ...mapValues(mix, (value) => Float32Array.of(value)), partners: partnersOf(weights, replicas) };
}

export interface Mixed {
  readonly pictures: Value;
  /** Mixes [batch, classes] in the same shares. */
  targets(own: Value): Value;
}

export function mixPictures(builder: ProgramBuilder, pictures: Value): Mixed {
  const { batch, height, width } = mapAxes(pictures.shape);
  const scalar = (name: keyof Mix): Value => builder.input(name, []);
  const within = (length: number, shape: number[], start: keyof Mix, end: keyof Mix): Expression => {
    const places = builder.reshape(builder.constant([...Array(length).keys()]), shape);
    return subtract(greater(scalar(end), places), greater(scalar(start), places));
  };
  const box = multiply(within(height, [height, 1, 1], 'top', 'bottom'), within(width, [width, 1], 'left', 'right'));
  const mask = builder.map(multiply(box, scalar('amount')));
  const toward = (own: Value, share: Expression): Value => {
    const rows = builder.reshape(own, [batch, sizeOf(own.shape) / batch]);
    const others = builder.reshape(builder.lookup(rows, builder.input('partners', [batch])), own.shape);
    return builder.map(add(own, multiply(subtract(others, own), share)));
  };
  const area = multiply(subtract(scalar('bottom'), scalar('top')), subtract(scalar('right'), scalar('left')));
  const share = builder.map(multiply(multiply(area, scalar('amount')), 1 / (height * width)));
  return { pictures: toward(pictures, mask), targets: (own) => toward(own, share) };
}
