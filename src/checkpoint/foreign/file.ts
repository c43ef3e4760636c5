// A file of another framework's tensors, known by its content.

import { npyTensor, numberType } from '../npy.ts';
import { isSafetensors, type StoredTensor } from '../safetensors.ts';
import { isZip, type Npz, openNpz } from './npz.ts';
import { decodeParams, isParams } from './params.ts';
import { refuseUnsupported } from './refusals.ts';

export interface ForeignFile {
  readonly source: string;
  /** The model's, under the file's own names. */
  readonly tensors: ReadonlyMap<string, StoredTensor>;
  /** The whole of a Chainer trainer's snapshot. */
  readonly snapshot?: Npz;
}

export const SNAPSHOT_MODEL = 'updater/model:main/';

/** Text, and what Chainer pickles in place of a parameter that was never made, are left out. */
export async function readTensors(npz: Npz, names: readonly string[], source: string): Promise<ForeignFile['tensors']> {
  const tensors = new Map<string, StoredTensor>();
  for (const name of names) {
    const array = await npz.get(name)?.();
    if (array && numberType(array)) tensors.set(name, npyTensor(array, `${source} (${name})`));
  }
  return tensors;
}

/** Undefined for a safetensors file, and for one of no known kind. */
export async function openForeignFile(bytes: Uint8Array, source: string): Promise<ForeignFile | undefined> {
  // It has no signature, and its first bytes may by chance be another's.
  if (isSafetensors(bytes)) return undefined;
  if (isParams(bytes)) return { source, tensors: decodeParams(bytes, source) };
  refuseUnsupported(bytes, source);
  if (!isZip(bytes)) return undefined;
  const npz = await openNpz(bytes, source);
  const ofModel = [...npz.keys()].filter((name) => name.startsWith(SNAPSHOT_MODEL));
  if (ofModel.length === 0) return { source, tensors: await readTensors(npz, [...npz.keys()], source) };
  return { source, tensors: await readTensors(npz, ofModel, source), snapshot: npz };
}
