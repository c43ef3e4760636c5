// Images that the caller holds, as a run's data. Nothing of them is written to disk.

import { z } from 'zod';
import { makeBatch, type PictureReader } from '../../src/data/batches/batches.ts';
import type { Dataset } from '../../src/data/dataset.ts';
import { compareNames } from '../../src/data/files.ts';
import { Samples } from '../../src/data/samples.ts';
import type { Host } from '../../src/session/host.ts';
import { decodePicture } from '../host/loader/decode.ts';

export const dataSchema = z.union(
  [z.string(), z.record(z.string(), z.array(z.instanceof(Uint8Array)))],
  "expected a path, or each class's images by its name, as their files' bytes",
);

type Given = Partial<Record<'data' | 'val', z.output<typeof dataSchema>>>;

/** Gives the names under which `extend` makes a host find them. */
export function heldInMemory(given: Given): {
  names: Record<keyof Given, string | undefined>;
  extend(host: Host): Host;
} {
  const [datasets, images] = [new Map<string, Dataset>(), new Map<string, Uint8Array>()];
  function nameOf(option: keyof Given): string | undefined {
    const [value, root] = [given[option], `(${option} in memory)`];
    if (typeof value !== 'object') return value;
    const classes = Object.keys(value).sort(compareNames);
    const samples = classes.flatMap((name, label) =>
      value[name]!.map((bytes, at) => {
        const file = `${root}/${name}/${at}`;
        images.set(file, bytes);
        return { file, label };
      }),
    );
    datasets.set(root, {
      layout: 'images by class',
      root,
      classes,
      train: Samples.from(samples),
      val: Samples.NONE,
      problems: [],
    });
    return root;
  }
  const names = { data: nameOf('data'), val: nameOf('val') };
  const isHeld = (name = ''): boolean => [...datasets.keys()].some((root) => name.startsWith(root));

  function extend(host: Host): Host {
    const readPicture: PictureReader = (file, needed) =>
      images.has(file) ? decodePicture(images.get(file)!, needed) : host.readPicture(file, needed);
    return {
      ...host,
      readPicture,
      exists: (name) => datasets.has(name) || host.exists(name),
      openData: async (name, options) => datasets.get(name) ?? host.openData(name, options),
      imageBytes: async (file) => images.get(file) ?? host.imageBytes(file),
      lasting: (request) => ({
        ...host.lasting(request),
        ...(isHeld(request.data) && { data: request.data }),
        ...(isHeld(request.val) && { val: request.val }),
      }),
      // The loader's threads read files.
      openDevice: async (training) => ({
        ...(await host.openDevice(training)),
        workers: 0,
        openLoader: () => ({ capacity: 0, load: (request) => makeBatch(request, readPicture), close() {} }),
      }),
    };
  }
  return { names, extend: datasets.size > 0 ? extend : (host) => host };
}
