// Writes one shard. Its bytes depend on its images and the options alone.

import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { type PackOptions, packedShardSchema } from '../../src/data/shards/manifest.ts';
import { SEAL, SEAL_BYTES } from '../../src/data/shards/pack.ts';
import { BLOCK } from '../../src/data/shards/tar.ts';
import { replaceFile } from '../host/system/files.ts';
import { type Packed, packPicture } from './picture.ts';
import type { Item } from './plan.ts';
import { memberOf } from './tar-member.ts';

interface ShardJob {
  readonly folder: string;
  readonly file: string;
  readonly items: readonly Item[];
  readonly options: PackOptions;
  /** How many images to work on at once. */
  readonly width: number;
}

export const writtenSchema = z.object({
  shard: packedShardSchema,
  members: z.array(z.object({ place: z.number(), name: z.string(), offset: z.number(), length: z.number() })),
  unreadable: z.array(z.object({ place: z.number(), problem: z.string() })),
  resized: z.number(),
});
type Written = z.infer<typeof writtenSchema>;

/** `onPictures` is told of each few that are done. */
export type WriteShard = (job: ShardJob, onPictures: (count: number) => void) => Promise<Written>;

const PICTURES_PER_REPORT = 16;

async function* packedInOrder({ items, options, width }: ShardJob): AsyncGenerator<[Item, Packed]> {
  const pending: Promise<Packed>[] = [];
  for (const [at, item] of items.entries()) {
    for (const { file } of items.slice(at + pending.length, at + width)) {
      pending.push(packPicture(file, options));
      // A failure surfaces when its turn comes.
      pending.at(-1)!.catch(() => {});
    }
    yield [item, await pending.shift()!];
  }
}

export const writeShard: WriteShard = async (job, onPictures) => {
  const written: Omit<Written, 'shard'> = { members: [], unreadable: [], resized: 0 };
  const hash = createHash('sha256');
  let [size, done, sha256] = [0, 0, ''];
  async function* content(): AsyncGenerator<Uint8Array> {
    for await (const [{ place, key, label }, packed] of packedInOrder(job)) {
      if (++done % PICTURES_PER_REPORT === 0) onPictures(PICTURES_PER_REPORT);
      if ('problem' in packed) {
        written.unreadable.push({ place, problem: packed.problem });
        continue;
      }
      const name = `${key}.${packed.extension}`;
      const { length } = packed.bytes;
      const picture = memberOf(name, packed.bytes);
      const sample = Buffer.concat([picture, memberOf(`${key}.cls`, Buffer.from(String(label)))]);
      written.members.push({ place, name, offset: size + picture.length - BLOCK * Math.ceil(length / BLOCK), length });
      if (packed.isResized) written.resized++;
      size += sample.length;
      hash.update(sample);
      yield sample;
    }
    sha256 = hash.digest('hex');
    yield Buffer.concat([memberOf(SEAL, Buffer.from(`${sha256}\n`))], SEAL_BYTES);
  }
  await replaceFile(join(job.folder, job.file), content());
  onPictures(done % PICTURES_PER_REPORT);
  return { ...written, shard: { file: job.file, size: size + SEAL_BYTES, count: written.members.length, sha256 } };
};
