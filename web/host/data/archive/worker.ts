// Works on one archive.

import { expose } from 'comlink';
import type { ByteRange, Entry } from '../../../../src/data/files.ts';
import { keepUserErrors } from '../../errors.ts';
import type { Source } from '../source.ts';
import type { PackIndex } from './pack.ts';
import { unpackTar } from './tar.ts';
import { openZip } from './zip.ts';

type OnShare = (share: number) => void;

const STEPS = 200;

/** A message for each chunk or entry would flood the page. */
function thinned(onShare: OnShare): OnShare {
  let told = -1;
  return (share) => {
    const step = Math.floor(share * STEPS);
    if (step > told) onShare(share);
    told = step;
  };
}

let zip: Source;

const archive = {
  unpackTar: (file: File, isGzipped: boolean, id: string, onShare: OnShare): Promise<PackIndex> =>
    unpackTar(file, isGzipped, id, thinned(onShare)),
  /** Gives the root. `list` and `blob` then read the zip. */
  async openZip(file: File, name: string, onShare: OnShare): Promise<string> {
    const { root, source } = await openZip(file, name, thinned(onShare));
    zip = source;
    return root;
  },
  list: (folder: string): Promise<Entry[]> => zip.list(folder),
  blob: (path: string, range?: ByteRange): Promise<Blob> => zip.blob(path, range),
};

export type ArchiveWorker = typeof archive;

keepUserErrors();
expose(archive);
