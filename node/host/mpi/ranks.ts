// Ranks on MPI. Every exchange begins with a gather, in which a rank may report a failure instead. So the others learn
// of it at their next call, whatever that is, and none is left waiting.

import { setImmediate, setTimeout } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import type { Ranks } from '../../../src/train/distributed/ranks.ts';
import { counted } from '../../../src/util/format.ts';
import { sumInHalves } from './half-sum.ts';
import type { Mpi } from './library.ts';

export interface Failure {
  readonly rank: number;
  readonly host: string;
  readonly message: string;
  /** Not a fault in Tandem. */
  readonly isUsers: boolean;
}

/** Thrown on every rank, by the same call. It tells of the lowest rank that failed. */
export class RanksFailed extends Error {
  readonly isUsers: boolean;

  constructor([first, ...others]: readonly Failure[]) {
    const { rank, host, message, isUsers } = first!;
    const more = others.length > 0 ? ` (and ${counted(others.length, 'other')})` : '';
    super(rank === 0 ? message : `Rank ${rank} on ${host}${more}: ${message}`);
    this.isUsers = isUsers;
  }
}

/** A step's messages fit, with their length before them, and so need one round. */
const SLOT_BYTES = 256;
const LENGTH_BYTES = 4;
/** Within a step, a sleep would hold up the others. A longer wait should not take a core from the rank that is late. */
const BUSY_WAIT_MS = 100;
const SLEEP_MS = 2;
/** Long enough to hide a message's latency, and short enough that MPI's work on it stays in the cache. */
const MESSAGE_LENGTH = 2 ** 20;

export class MpiRanks implements Ranks {
  readonly rank: number;
  readonly size: number;
  /** Whether this rank failed in a step, where the others may still wait for it and will never come to a gather. */
  hasLeftStep = false;

  constructor(private readonly mpi: Mpi) {
    this.rank = mpi.rank;
    this.size = mpi.size;
  }

  async gather<Value>(value: Value): Promise<Value[]> {
    const { values, failures } = await this.meet({ value });
    if (failures.length > 0) throw new RanksFailed(failures);
    return values;
  }

  async inStep<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.gather(null);
    return work().catch((error: unknown) => {
      this.hasLeftStep = true;
      throw error;
    });
  }

  async sum(values: Float32Array, isHalf = false): Promise<void> {
    await this.gather(null);
    for (let start = 0; start < values.length; start += MESSAGE_LENGTH) {
      const message = values.subarray(start, start + MESSAGE_LENGTH);
      if (isHalf) sumInHalves(this.mpi, message);
      else this.mpi.allReduce(message);
    }
  }

  async broadcast(arrays: readonly Float32Array[]): Promise<void> {
    await this.gather(null);
    for (const array of arrays) this.mpi.broadcast(array);
  }

  /** Gives what the others throw, wherever they are. */
  async fail(failure: Failure): Promise<RanksFailed> {
    return new RanksFailed((await this.meet({ failure })).failures);
  }

  private async meet<Value>(own: {
    value?: Value;
    failure?: Failure;
  }): Promise<{ values: Value[]; failures: Failure[] }> {
    // JSON would lose a loss that is not finite.
    const messages = (await this.gatherBytes(serialize(own))).map((bytes): typeof own => deserialize(bytes));
    const failures = messages.flatMap(({ failure }) => failure ?? []);
    return { values: messages.map(({ value }) => value as Value), failures };
  }

  private async gatherBytes(bytes: Buffer, slot = SLOT_BYTES): Promise<Buffer[]> {
    const [own, all] = [Buffer.alloc(slot), Buffer.alloc(slot * this.size)];
    own.writeUInt32LE(bytes.length);
    bytes.copy(own, LENGTH_BYTES);
    const start = performance.now();
    const isDone = this.mpi.startAllGather(own, all);
    while (!isDone()) await (performance.now() - start < BUSY_WAIT_MS ? setImmediate() : setTimeout(SLEEP_MS));

    // `own` is read here so that it is not collected while MPI has it.
    const slots = Array.from({ length: this.size }, (_, rank) =>
      rank === this.rank ? own : all.subarray(rank * slot),
    );
    const needed = LENGTH_BYTES + Math.max(...slots.map((each) => each.readUInt32LE()));
    if (needed > slot) return this.gatherBytes(bytes, needed);
    return slots.map((each) => each.subarray(LENGTH_BYTES, LENGTH_BYTES + each.readUInt32LE()));
  }
}
