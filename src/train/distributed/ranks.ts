// The processes that train one run together. Each makes the same calls in the same order.

export interface Ranks {
  /** This process, from 0. Rank 0 prints and saves. */
  readonly rank: number;
  readonly size: number;
  /** Every rank's value, in the order of the ranks. It must be plain data. */
  gather<Value>(value: Value): Promise<Value[]>;
  /** Runs work in which the ranks' back ends wait for each other. One that fails in it can tell nobody, and leaves. */
  inStep<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Replaces the values with their sums over the ranks. With `isHalf`, they travel in 16 bits. */
  sum(values: Float32Array, isHalf?: boolean): Promise<void>;
  /** Fills each array with rank 0's. */
  broadcast(arrays: readonly Float32Array[]): Promise<void>;
}

export const ALONE: Ranks = {
  rank: 0,
  size: 1,
  gather: async (value) => [value],
  inStep: (work) => work(),
  sum: async () => {},
  broadcast: async () => {},
};

/** For what one rank may see before the others, such as a signal or the time, and all must act on at the same step. */
export async function onAnyRank(ranks: Ranks, isSo: boolean | undefined): Promise<boolean> {
  return (await ranks.gather(Boolean(isSo))).includes(true);
}
