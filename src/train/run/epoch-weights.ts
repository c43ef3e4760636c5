import type { Checkpoint, Description } from '../../checkpoint/checkpoint.ts';
import { decodeCheckpoint, encodeCheckpoint } from '../../checkpoint/checkpoint.ts';
import { toDeviceLayout } from '../../checkpoint/layout.ts';
import { MEAN_IMAGE } from '../../checkpoint/mean-image.ts';
import { asAveraged, keepsAverage } from '../programs/average.ts';

/** An epoch's weights, from its state or themselves. With `ema` they may be the state's average. */
export function asWeights(bytes: Uint8Array, file: string): Uint8Array {
  const { training, tensors, meanImage, ...held } = decodeCheckpoint(bytes, file) as Checkpoint & Description;
  if (!training) return bytes;
  const state = Object.fromEntries(tensors);
  const chosen = keepsAverage(training.progress.log.at(-1)!) ? asAveraged(state) : state;
  const weights = Object.entries({ ...chosen, ...(meanImage && { [MEAN_IMAGE]: meanImage }) })
    .filter(([name]) => !name.startsWith('optimizer/'))
    .map(([name, tensor]) => [name, toDeviceLayout(tensor)] as const);
  const { model, isOwnModel, classes, preprocessing, task, flipAverage } = held;
  const trainedOn = held.trainedOn ?? undefined;
  return encodeCheckpoint(new Map(weights), {
    model,
    isOwnModel,
    classes,
    preprocessing,
    task,
    flipAverage,
    trainedOn,
  });
}
