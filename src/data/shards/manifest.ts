// The file that makes a folder of shards a pack. It is written first, as unfinished, and replaced last.

import { z } from 'zod';
import { UserError } from '../../util/errors.ts';
import { fitted, parseJson } from '../../util/json.ts';
import { type Files, joinPath } from '../files.ts';

export const MANIFEST = 'tandem-pack.json';
export const PACK_VERSION = 1;
export const SPLITS = ['train', 'val'] as const;
export type SplitName = (typeof SPLITS)[number];

export const indexName = (split: SplitName): string => `${split}.index`;

const natural = z.number().int().min(0);
const sha256 = z.string().regex(/^[0-9a-f]{64}$/);

export const packedShardSchema = z.object({
  file: z.string().regex(/^\w[\w-]*\.tar$/),
  size: natural,
  count: natural,
  /** Of the bytes before its seal. */
  sha256,
});
const splitSchema = z.object({ indexChecksum: natural, shards: z.array(packedShardSchema) });
const optionsSchema = z.object({ shortSide: natural.nullable(), quality: natural.nullable(), shardSize: natural });

const manifestSchema = z.object({
  version: z.literal(PACK_VERSION),
  options: optionsSchema,
  /** Of the source's classes, and its images' names, labels and order. */
  source: sha256,
  classes: z.array(z.string()),
  /** Whether the source gave classes as numbers, and whether a file named those. */
  numbers: z.enum(['none', 'bare', 'named']),
  /** Whether `val` is the source's test split. */
  isTest: z.boolean().optional(),
  /** Null until the pack is whole. */
  splits: z.object({ train: splitSchema, val: splitSchema }).nullable(),
});

export type PackedShard = z.infer<typeof packedShardSchema>;
export type PackedSplit = z.infer<typeof splitSchema>;
export type PackOptions = z.infer<typeof optionsSchema>;
export type Manifest = z.infer<typeof manifestSchema>;

export async function readManifest(files: Files, folder: string): Promise<Manifest> {
  const path = joinPath(folder, MANIFEST);
  const content = parseJson(await files.read(path));
  const version = fitted(z.object({ version: z.number() }), content)?.version ?? 0;
  if (version > PACK_VERSION) {
    throw new UserError(
      'invalid-data',
      `${folder} is a pack of version ${version}, and this Tandem reads up to ${PACK_VERSION}. Update Tandem.`,
    );
  }
  const data = fitted(manifestSchema, content);
  if (data && new Set(data.classes).size === data.classes.length) return data;
  throw new UserError('invalid-data', `${path} is damaged. Copy it again, or pack the data again into a new folder.`);
}
