// What `--device` names, and which card a rank takes.

/** A number is a GPU's. A list has a replica for each entry, and at least two. */
export type Device = 'auto' | 'cpu' | number | readonly number[] | readonly 'cpu'[];

/** Where a process stands among the ranks of its host. */
export interface Place {
  readonly rankOnHost: number;
  readonly ranksOnHost: number;
  /** Its share of the host's. */
  readonly cores: number;
}

/** Loader threads. */
export const MOST_WORKERS = 256;

export function replicaCount(device: Device): number {
  return [device].flat().length;
}

/** The GPUs that are asked for by number. */
export function namedGpus(device: Device): number[] {
  return [device].flat().filter((each) => typeof each === 'number');
}

/** For `--device auto`. One visible card is taken to be this rank's own, as Slurm's GPU binding leaves it. */
export function gpuOfRank(place?: Place): number {
  return process.env.CUDA_VISIBLE_DEVICES?.split(',').length === 1 ? 0 : (place?.rankOnHost ?? 0);
}
