// The session's host in Node: the disk, the hub, a run's folder, and this machine's devices.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { readEncoded } from '../../src/data/ranges.ts';
import { isShardPattern } from '../../src/data/shards/find.ts';
import type { FileHost, Host } from '../../src/session/host.ts';
import { lastingName, openDataset } from './data/datasets.ts';
import { isDataName } from './data/named-data.ts';
import { diskFiles } from './system/files.ts';
import { report } from './system/report.ts';
import { openWeights } from './weights/files.ts';

export const fileHost: FileHost = {
  report,
  exists: (name) => existsSync(name) || isDataName(name) || isShardPattern(name),
  read: (file) => diskFiles.read(file),
  openWeights,
};

export const dataHost: FileHost & Pick<Host, 'openData' | 'imageBytes' | 'readPicture' | 'lasting'> = {
  ...fileHost,
  openData: openDataset,
  imageBytes: (file) => readEncoded(diskFiles, file),
  // Commands that read no image start sooner without sharp.
  readPicture: async (file, needed) => (await import('./loader/decode.ts')).pictureReader()(file, needed),
  lasting: ({ data, val, root, index }) => ({
    data: data && lastingName(data),
    val: val && lastingName(val),
    root: root && resolve(root),
    index: index && resolve(index),
  }),
};
