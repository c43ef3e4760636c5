// ImageNet's validation tar is flat, and is labelled by the same files as the folder that it unpacks to.

import { joined } from '../../util/bytes.ts';
import { UserError } from '../../util/errors.ts';
import type { Dataset } from '../dataset.ts';
import { type Entry, type Files, joinPath, listVisible, splitPath } from '../files.ts';
import { findValidationLabels } from '../layouts/imagenet-folders.ts';
import { readList } from '../lists/lists.ts';
import { locate } from '../ranges.ts';
import { Samples, SamplesBuilder } from '../samples.ts';
import { isTarHeader, Tar } from './tar.ts';

const KIT = /^ILSVRC2012_devkit_t12\.(tar|tar\.gz|tgz)$/i;
const GROUND_TRUTH = /(^|\/)ILSVRC2012_validation_ground_truth\.txt$/i;
/** Several times the kit's size. */
const MOST_KIT_BYTES = 2 ** 26;

async function gunzip(bytes: Uint8Array): Promise<Uint8Array> {
  const stream = new DecompressionStream('gzip');
  const [writer, reader] = [stream.writable.getWriter(), stream.readable.getReader()];
  // The reader hears of any failure.
  Promise.all([writer.write(bytes.slice()), writer.close()]).catch(() => {});
  const chunks: Uint8Array[] = [];
  let length = 0;
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    chunks.push(next.value);
    length += next.value.length;
    if (length > MOST_KIT_BYTES) throw new RangeError('too large for the kit');
  }
  return joined(chunks);
}

/** The development kit as it is downloaded. */
async function labelsInKit(files: Files, path: string): Promise<{ path: string; bytes: Uint8Array }> {
  const damaged = new UserError(
    'invalid-data',
    `${path} is damaged, or is not ImageNet's development kit. Download it again.`,
  );
  const stored = await files.read(path, { offset: 0, length: MOST_KIT_BYTES });
  const bytes = isTarHeader(stored) ? stored : await gunzip(stored).catch(() => Promise.reject(damaged));
  const tar = new Tar(path, async (offset, length) => bytes.subarray(offset, offset + length));
  for await (const member of tar.members())
    if (GROUND_TRUTH.test(member.name)) return { path: `${path}/${member.name}`, bytes: await tar.bytesAt(member) };
  throw damaged;
}

/** `pictures` are those of the tar at `path`. Undefined if no labels are found. */
export async function labelValidationTar(files: Files, path: string, pictures: Samples): Promise<Dataset | undefined> {
  const { folder } = splitPath(path);
  const list = await findValidationLabels(files, folder);
  const kit = list ? undefined : (await listVisible(files, folder)).find(({ name }) => KIT.test(name));
  const inKit = kit && (await labelsInKit(files, joinPath(folder, kit.name)));
  const labels = list ?? inKit?.path;
  if (labels === undefined) return undefined;

  const byName = new Map(Array.from(pictures, ({ file }) => [splitPath(locate(file)!.inner).name, file]));
  const entries = Array.from(byName.keys(), (name): Entry => ({ kind: 'file', name }));
  // The list sees the tar as a folder. Paddle's paths begin with val/.
  const below: Entry = { kind: 'folder', name: 'val', identity: 'val' };
  const unpacked: Files = {
    list: async (at) => (at === path ? [...entries, below] : at === `${path}/val` ? entries : files.list(at)),
    read: async (at, range) => (at === inKit?.path ? inKit.bytes : files.read(at, range)),
  };
  const listed = await readList(unpacked, labels, { root: path });
  const train = new SamplesBuilder();
  for (const { file, label } of listed.train) train.add(byName.get(splitPath(file).name) ?? file, label);
  const layout = `images in ${splitPath(path).name}, labelled by ${splitPath(kit?.name ?? labels).name}`;
  return { ...listed, layout, root: path, hasList: false, train: train.build(), val: Samples.NONE };
}
