// A pack's folder while it is written. Each whole shard has a receipt, which lets a later command keep it.

import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { Dataset } from '../../src/data/dataset.ts';
import { listVisible } from '../../src/data/files.ts';
import { INFO } from '../../src/data/shards/find.ts';
import {
  indexName,
  MANIFEST,
  type Manifest,
  type PackedSplit,
  readManifest,
  SPLITS,
  type SplitName,
} from '../../src/data/shards/manifest.ts';
import { checksumOf, encodeIndex, type Member } from '../../src/data/shards/member-index.ts';
import { faultOfShard } from '../../src/data/shards/pack.ts';
import { listSome, UserError } from '../../src/util/errors.ts';
import { fitted, parseJson } from '../../src/util/json.ts';
import { diskFiles, naming, PARTIAL, replaceFile, toJson } from '../host/system/files.ts';
import { inTurn } from '../host/system/lock.ts';
import { type PlannedShard, SHARD_NAME } from './plan.ts';
import { writtenSchema } from './shard.ts';

/** Readers need nothing in it. */
const RECEIPTS = '.receipts';

/** `stamp` stands for all that the shard was made from. */
const receiptSchema = writtenSchema.extend({ stamp: z.string() });
export type Receipt = z.infer<typeof receiptSchema>;

export class PackFolder {
  constructor(readonly path: string) {}

  /** Runs `work` on the pack that is there, if any, while no other process writes to it. */
  async inTurn<Result>(work: (earlier: Manifest | undefined) => Promise<Result>): Promise<Result> {
    await naming(this.path, () => mkdir(this.path, { recursive: true }));
    // Before the lock is made, so that a refused folder is left as it was.
    await this.earlier();
    return inTurn(join(this.path, RECEIPTS, 'lock'), `packing into ${this.path}`, async () =>
      work(await this.earlier()),
    );
  }

  private async earlier(): Promise<Manifest | undefined> {
    const names = (await listVisible(diskFiles, this.path)).map(({ name }) => name);
    if (names.includes(MANIFEST)) return readManifest(diskFiles, this.path);
    const others = names.filter((name) => name !== MANIFEST + PARTIAL && name !== 'lost+found');
    if (others.length === 0) return undefined;
    throw new UserError(
      'output-exists',
      `${this.path} is no pack, and holds ${listSome(others, 3)}. Give --out a new or empty folder.`,
    );
  }

  private receiptPath(file: string): string {
    return join(this.path, RECEIPTS, `${file}.json`);
  }

  async receiptOf(file: string): Promise<Receipt | undefined> {
    const stored = await readFile(this.receiptPath(file)).then(parseJson, () => undefined);
    return fitted(receiptSchema, stored);
  }

  keep(receipt: Receipt): Promise<void> {
    return replaceFile(this.receiptPath(receipt.shard.file), JSON.stringify(receipt));
  }

  async holds({ shard }: Receipt): Promise<boolean> {
    return (await faultOfShard(diskFiles, this.path, shard).catch(() => 'is missing')) === undefined;
  }

  /** Marks the pack as unfinished, then removes all of an earlier one but the shards in `kept`. */
  async begin(manifest: Manifest, kept: ReadonlySet<string>): Promise<void> {
    await this.writeManifest(manifest);
    const stale = (await readdir(this.path)).filter((name) => SHARD_NAME.test(name) && !kept.has(name));
    for (const name of [INFO, ...SPLITS.map(indexName)]) await rm(join(this.path, name), { force: true });
    for (const name of stale) {
      for (const path of [this.receiptPath(name), join(this.path, name)]) await rm(path, { force: true });
    }
  }

  /** Writes the indexes from the receipts, and then marks the pack as whole. */
  async finish(manifest: Manifest, dataset: Dataset, plan: readonly PlannedShard[]): Promise<void> {
    const splits = { train: await this.index('train', dataset, plan), val: await this.index('val', dataset, plan) };
    const info = SPLITS.filter((split) => splits[split].shards.length > 0).map((split) => {
      const { shards } = splits[split];
      const name = split === 'val' ? 'validation' : split;
      const [filenames, lengths] = [shards.map(({ file }) => file), shards.map(({ count }) => count)];
      return [name, { name, num_samples: lengths.reduce((a, b) => a + b), filenames, shard_lengths: lengths }];
    });
    await replaceFile(join(this.path, INFO), toJson({ splits: Object.fromEntries(info) }));
    await this.writeManifest({ ...manifest, splits });
  }

  private async index(split: SplitName, dataset: Dataset, plan: readonly PlannedShard[]): Promise<PackedSplit> {
    const { labels } = dataset[split];
    const members = new Array<Member>(labels.length);
    const shards: PackedSplit['shards'] = [];
    for (const { file } of plan.filter((planned) => planned.split === split)) {
      const receipt = await this.receiptOf(file);
      if (!receipt) throw new UserError('file-system', `${this.receiptPath(file)} was removed during packing.`);
      for (const { place, name, offset, length } of receipt.members)
        members[place] = { name, offset, length, shard: shards.length, label: labels[place]! };
      shards.push(receipt.shard);
    }
    const bytes = encodeIndex(members.filter(Boolean));
    if (shards.length > 0) await replaceFile(join(this.path, indexName(split)), bytes);
    return { indexChecksum: checksumOf(bytes), shards };
  }

  private writeManifest(manifest: Manifest): Promise<void> {
    return replaceFile(join(this.path, MANIFEST), toJson(manifest));
  }
}
