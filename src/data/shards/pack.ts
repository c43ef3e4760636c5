// Opens what `tandem pack` wrote: the manifest, an index for each split, and the end of each shard.

import { UserError } from '../../util/errors.ts';
import { counted } from '../../util/format.ts';
import type { Dataset } from '../dataset.ts';
import { type Files, joinPath } from '../files.ts';
import { Samples } from '../samples.ts';
import { inLanes } from './lanes.ts';
import { indexName, MANIFEST, type Manifest, type PackedShard, readManifest, type SplitName } from './manifest.ts';
import { checksumOf, damagedIndex, decodeIndex } from './member-index.ts';
import { BLOCK } from './tar.ts';

/** A shard's last member, which holds the SHA-256 of all before it. WebDataset's readers pass over such a name. */
export const SEAL = '__tandem__';
/** The seal's header and content, and the two blocks that end a tar. */
export const SEAL_BYTES = 4 * BLOCK;

export const RESTORE_SHARD = 'Copy it again, or delete it and run the "tandem pack" that made it again';

/** What shows, from its size and seal, that a shard is not the one described. Worded to follow its name. */
export async function faultOfShard(files: Files, folder: string, shard: PackedShard): Promise<string | undefined> {
  const length = SEAL_BYTES - BLOCK;
  const tail = { offset: Math.max(0, shard.size - length), length: length + 1 };
  const bytes = await files.read(joinPath(folder, shard.file), tail);
  if (bytes.length < length) return "is cut short, or is another pack's";
  const isSealed = bytes.length === length && new TextDecoder().decode(bytes).startsWith(shard.sha256);
  return isSealed ? undefined : "does not match the pack's index";
}

export async function readFinishedManifest(
  files: Files,
  folder: string,
): Promise<Manifest & { splits: NonNullable<Manifest['splits']> }> {
  const { splits, ...manifest } = await readManifest(files, folder);
  if (splits) return { ...manifest, splits };
  throw new UserError(
    'invalid-data',
    `${folder} is a pack that is not finished. Run the same "tandem pack" again: it continues.`,
  );
}

/** How the pack's source labelled its images, which decides how its classes are matched with a model's. */
export function labellingOf(folder: string, manifest: Manifest): Pick<Dataset, 'classes' | 'hasNumbers' | 'namesFile'> {
  const { classes, numbers } = manifest;
  const namesFile = numbers === 'named' ? joinPath(folder, MANIFEST) : undefined;
  return { classes, hasNumbers: numbers !== 'none', namesFile };
}

export async function readPack(files: Files, root: string): Promise<Dataset> {
  const manifest = await readFinishedManifest(files, root);
  const { splits, options, classes } = manifest;
  const present = new Set((await files.list(root)).map(({ name }) => name));
  const all = [...splits.train.shards, ...splits.val.shards];
  if (all.length === 0) throw damagedIndex(joinPath(root, MANIFEST), 'it lists no shards');
  await inLanes(all, async (shard) => {
    const fault = present.has(shard.file) ? await faultOfShard(files, root, shard) : 'is missing from its pack';
    if (fault) throw new UserError('invalid-data', `${joinPath(root, shard.file)} ${fault}. ${RESTORE_SHARD}.`);
  });

  const readSplit = async (split: SplitName): Promise<Samples> => {
    const { indexChecksum, shards } = splits[split];
    if (shards.length === 0) return Samples.NONE;
    const path = joinPath(root, indexName(split));
    if (!present.has(indexName(split))) throw damagedIndex(path, 'it is missing');
    const bytes = await files.read(path);
    if (checksumOf(bytes) !== indexChecksum) throw damagedIndex(path, `its checksum is not the one in ${MANIFEST}`);
    const placed = shards.map(({ file, size }) => ({ path: joinPath(root, file), size }));
    return decodeIndex(bytes, path, placed, classes.length);
  };
  const cap = options.shortSide === null ? '' : `, with short sides of at most ${options.shortSide}`;
  return {
    layout: `a pack of ${counted(all.length, 'shard')}${cap}`,
    root,
    ...labellingOf(root, manifest),
    train: await readSplit('train'),
    val: await readSplit('val'),
    ...(manifest.isTest && { isTest: true }),
    problems: [],
  };
}
