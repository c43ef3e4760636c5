// The record that weights carry of the images that they were trained on. It has no file's name.

import { z } from 'zod';
import { hash } from '../../util/random.ts';
import type { Samples } from '../samples.ts';
import { joinedId } from './identity.ts';
import { decodeNumbers, encodeNumbers } from './numbers.ts';

/** Each is a set of ids: of the images' bytes, or for a large data set, of the ends of their paths. */
export const trainedOnSchema = z.object({ contents: z.string().optional(), paths: z.string().optional() });

export type TrainedOn = z.infer<typeof trainedOnSchema>;

export interface Ids {
  readonly contents?: Float64Array;
  readonly paths?: Float64Array;
}

/** A path counts from the folder above its class's, so that data may move, and `train/` differs from `val/`. */
export function pathIds(
  samples: Samples,
  classes: readonly string[],
  absolute: (folder: string) => string,
): Float64Array {
  const folders = new Map<string, readonly [number, number]>();
  return new Float64Array(samples.length).map((_, at) => {
    const [folder, name] = samples.partsAt(at);
    if (!folders.has(folder)) {
      const parts = absolute(folder || '.')
        .split(/[\\/]/)
        .filter(Boolean);
      const above = parts.lastIndexOf(classes[samples.labels[at]!]!) - 1;
      const end = parts
        .slice(above >= 0 ? above : -2)
        .join('/')
        .normalize();
      folders.set(folder, [hash(1, end), hash(2, end)]);
    }
    const [high, low] = folders.get(folder)!;
    return joinedId(hash(high, name.normalize()), hash(low, name.normalize()));
  });
}

export function withMore(earlier: TrainedOn | null | undefined, ids: Ids): TrainedOn {
  const joined = (kind: keyof Ids): string | undefined =>
    ids[kind] ? encodeNumbers([...decodeNumbers(earlier?.[kind]), ...ids[kind]]) : earlier?.[kind];
  return { contents: joined('contents'), paths: joined('paths') };
}

/** `ids` must have each kind that the record has. */
export function isInRecord(record: TrainedOn, ids: Ids): (place: number) => boolean {
  const kinds = (['contents', 'paths'] as const).filter((kind) => record[kind]);
  const known = kinds.map((kind) => [ids[kind]!, new Set(decodeNumbers(record[kind]))] as const);
  return (place) => known.some(([own, trained]) => trained.has(own[place]!));
}
