// How a batch is divided: among ranks, then among a rank's calls where gradients accumulate, then among a call's
// replicas. The pieces are equal, so a batch that does not divide is filled up with its own images at a weight of 0.

import type { Settings } from '../../settings/settings.ts';
import { UserError } from '../../util/errors.ts';
import { counted } from '../../util/format.ts';
import { option, say } from '../../util/wording.ts';
import type { StepBatch } from '../programs/programs.ts';

export interface Division {
  /** This process, from 0. */
  readonly rank: number;
  readonly ranks: number;
  /** In each rank. */
  readonly replicas: number;
  /** Whether the back end sums over the ranks within a step. Otherwise their gradients go through the host. */
  readonly isLinked?: boolean;
  /** Whether gradients travel between ranks in 16 bits. */
  readonly isHalf?: boolean;
}

export const UNDIVIDED: Division = { rank: 0, ranks: 1, replicas: 1 };

type Batching = Pick<Settings, 'batchSize' | 'accumulate'>;

export function pieceCount({ ranks, replicas }: Division, { accumulate }: Batching): number {
  return ranks * replicas * accumulate;
}

function waysOf({ ranks, replicas }: Division, { accumulate }: Batching): string {
  const ways = { rank: ranks, device: replicas, 'accumulated part': accumulate };
  return Object.entries(ways)
    .flatMap(([name, count]) => (count > 1 ? counted(count, name) : []))
    .join(' × ');
}

export function describeDivision(division: Division, settings: Batching): string {
  const piece = pieceLength(division, settings);
  const used = { ...settings, accumulate: callCount(division, settings, settings.batchSize) };
  const filling = piece * pieceCount(division, used) - settings.batchSize;
  const filled = filling > 0 ? `, filled up with ${filling} that ${filling === 1 ? 'does' : 'do'} not count` : '';
  return `${waysOf(division, used)} × ${counted(piece, 'image')}${filled}`;
}

export function checkDivision(division: Division, settings: Batching): void {
  if (pieceCount(division, settings) <= settings.batchSize) return;
  throw new UserError('invalid-option', [
    `A batch of ${settings.batchSize} is too small for ${waysOf(division, settings)}. `,
    say`${option('batchSize')} counts the images of them all: give a larger one.`,
  ]);
}

/** Each call moves the running statistics, so a short batch gets no more of them than it needs. */
export function callCount(division: Division, settings: Batching, size: number): number {
  return Math.ceil((size * settings.accumulate) / (pieceLength(division, settings) * pieceCount(division, settings)));
}

function pieceLength(division: Division, settings: Batching): number {
  return Math.ceil(settings.batchSize / pieceCount(division, settings));
}

/** The images that one call takes of a batch of `size`. A short batch leaves no replica one image to normalise. */
export function callSize(division: Division, settings: Batching, size = settings.batchSize): number {
  const { ranks, replicas } = division;
  const piece = Math.ceil(size / (ranks * replicas * callCount(division, settings, size)));
  return replicas * Math.max(piece, Math.min(2, pieceLength(division, settings)));
}

/** This rank's places in a batch of `size`. Those from `size` on only fill up. */
export function placesOfRank(division: Division, settings: Batching, size: number): { first: number; length: number } {
  const length = callSize(division, settings, size) * callCount(division, settings, size);
  return { first: division.rank * length, length };
}

/** A rank's batch, of which the first `counting` places count, as views for `calls` calls. */
export function intoCalls(batch: StepBatch, counting: number, calls: number): StepBatch[] {
  batch.weights.fill(0, Math.max(0, counting));
  const { unreadable, ...arrays } = batch;
  return Array.from({ length: calls }, (_, call) => {
    const views = Object.entries<Uint8Array | Int32Array | Float32Array>(arrays).map(([name, array]) => [
      name,
      array.subarray((call * array.length) / calls, ((call + 1) * array.length) / calls),
    ]);
    return { ...Object.fromEntries(views), unreadable: call === 0 ? unreadable : [] };
  });
}
