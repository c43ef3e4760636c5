// Where a job's ranks sit, and what a user should know about that.

import { counted } from '../../../src/util/format.ts';
import type { Text } from '../../../src/util/wording.ts';
import { option, say } from '../../../src/util/wording.ts';
import type { Place } from '../backends/devices.ts';
import type { Job } from './job.ts';

/** What it takes to decode for a fast card. */
const CORES_FOR_A_GPU = 12;

/** Undefined for a process that is alone. Ranks that are bound to the same cores divide them. */
export function placeOf({ members }: Pick<Job, 'members'>, rank: number): Place | undefined {
  const own = members[rank];
  if (!own) return undefined;
  const neighbours = members.filter(({ host }) => host === own.host);
  const sharing = neighbours.filter(({ binding }) => binding === own.binding).length;
  const cores = Math.max(1, Math.floor(own.boundCores / sharing));
  return { rankOnHost: neighbours.indexOf(own), ranksOnHost: neighbours.length, cores };
}

export function hostCount({ members }: Pick<Job, 'members'>): number {
  return new Set(members.map(({ host }) => host)).size;
}

/** Where a rank has fewer cores than its loader needs, though its host has more to give. */
export function bindingWarning(job: Omit<Job, 'ranks'>, gpusEach: number): string | undefined {
  for (const [rank, { host, hostCores }] of job.members.entries()) {
    const { cores, ranksOnHost } = placeOf(job, rank)!;
    // On the CPU, the loader and the steps want a core each at least. Less than twice as many is not worth a word.
    if (cores >= Math.max(2, CORES_FOR_A_GPU * gpusEach) || 2 * cores > hostCores / ranksOnHost) continue;
    return (
      `Rank ${rank} is bound to ${counted(cores, 'core')} of the ${hostCores} on ${host}, too few for its loader. ` +
      `Give ${job.launcher!.unbinding}.`
    );
  }
  return undefined;
}

/** `cards` are the ids of each rank's GPUs. */
export function sharingWarning({ members }: Pick<Job, 'members'>, cards: readonly string[][]): Text | undefined {
  const owners = new Map<string, number>();
  for (const [rank, { host }] of members.entries()) {
    for (const card of cards[rank]!.map((id) => `${host} ${id}`)) {
      if (owners.has(card)) {
        return [
          `Ranks ${owners.get(card)} and ${rank} share a GPU on ${host}, which slows them both. For one each, `,
          say`leave out ${option('device')}, and let CUDA_VISIBLE_DEVICES name all the host's GPUs.`,
        ];
      }
      owners.set(card, rank);
    }
  }
  return undefined;
}
