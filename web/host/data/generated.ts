import { encode } from 'fast-png';
import { drawShape, GENERATED } from '../../../src/data/generated.ts';
import type { OpenSource } from './source.ts';
import { Tree } from './tree.ts';

/** The files that the command line draws into its cache, each drawn when it is read. */
export async function openGenerated(): Promise<OpenSource> {
  const tree = new Tree<{ name: string; index: number }>(({ name, index }) => {
    const png = encode({ ...drawShape(name, index), channels: 3 }, { zlib: { level: 0 } });
    return new Blob([png as Uint8Array<ArrayBuffer>], { type: 'image/png' });
  });
  for (const name of GENERATED.classes) {
    for (let index = 0; index < GENERATED.train + GENERATED.val; index++) {
      tree.add(`${index < GENERATED.train ? 'train' : 'val'}/${name}/${index}.png`, { name, index });
    }
  }
  return { source: tree.source(GENERATED.name), origin: { kind: 'generated', root: GENERATED.name } };
}
