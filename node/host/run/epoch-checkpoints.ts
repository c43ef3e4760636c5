// The files that a run keeps of each epoch, and the dropping of old ones.

import { bestRow, epochsDone, type LogRow, type Progress } from '../../../src/checkpoint/progress.ts';
import type { RunFolder } from './folder.ts';
import { epochFileName, epochOfFile, keptPatterns, type OutputOptions } from './output-options.ts';

/** For each pattern, the first epoch that the run wrote to its folder. A file of an earlier one is somebody else's. */
export type KeptSince = Readonly<Record<string, number>>;

export class EpochCheckpoints {
  readonly since: KeptSince;

  constructor(
    private readonly folder: RunFolder,
    private readonly flags: OutputOptions,
    progress: Progress,
    earlier: KeptSince = {},
  ) {
    const patterns = Object.values(keptPatterns(flags));
    this.since = Object.fromEntries(patterns.map((name) => [name, earlier[name] ?? epochsDone(progress) + 1]));
  }

  async keep(epoch: number, encode: (content: 'weights' | 'state') => Uint8Array): Promise<void> {
    for (const content of ['weights', 'state'] as const) {
      const pattern = keptPatterns(this.flags)[content];
      if (pattern) await this.folder.write(epochFileName(pattern, epoch), encode(content));
    }
  }

  /** To be called once `last` holds `log`, so that nothing goes before what succeeds it is safe. */
  async dropOld(log: readonly LogRow[]): Promise<void> {
    if (this.flags.keepLast === undefined) return;
    const [latestOld, best] = [epochsDone({ log }) - this.flags.keepLast, bestRow(log)?.epoch];
    await this.folder.remove((name) =>
      Object.entries(this.since).some(([pattern, first]) => {
        const epoch = epochOfFile(pattern, name) ?? 0;
        return epoch >= first && epoch <= latestOld && epoch !== best;
      }),
    );
  }
}
