import { UserError } from '../errors.ts';
import { readClassFolders } from './class-folders.ts';
import type { Dataset } from './dataset.ts';
import { type Files, listVisible } from './files.ts';
import { readFood101 } from './food101.ts';

/** Recognises a data set's layout from what is there, and lists its pictures without decoding them. */
export async function readDataset(files: Files, root: string): Promise<Dataset> {
  const entries = await listVisible(files, root);
  const dataset = (await readFood101(files, root, entries)) ?? (await readClassFolders(files, root, entries));
  if (dataset.train.length + dataset.val.length > 0) return dataset;
  throw new UserError(
    `${root} has no class folders with pictures. Put each class's pictures in a folder of its own, ` +
      `such as ${root}/cats and ${root}/dogs.`,
  );
}
