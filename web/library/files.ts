// What the library's caller gives, as the page's own code takes it.

import { z } from 'zod';
import { cautionsOnTraining, type Dataset, obstaclesToTraining } from '../../src/data/dataset.ts';
import { readDataset } from '../../src/data/formats.ts';
import { sentenceOf, someProblems } from '../../src/data/problems.ts';
import { UserError } from '../../src/util/errors.ts';
import { filesOf } from '../host/data/files.ts';
import { snapshotSource } from '../host/data/snapshot.ts';
import type { OnProgress, OpenSource, Source } from '../host/data/source.ts';

const MOST_WARNINGS = 100;

export const blobSchema = z.instanceof(Blob, { error: 'expected a File or a Blob' });

export const dataSchema = z.preprocess(
  // A worker may have no `FileList`, and resetting an input empties its own.
  (value) => (Object.prototype.toString.call(value) === '[object FileList]' ? [...(value as FileList)] : value),
  z.union(
    [z.array(z.instanceof(File)), z.record(z.string(), z.array(blobSchema))],
    "expected a file input's files, or each class's pictures by its name",
  ),
);

/** `name` is for messages, if it has none. */
export function asFile(blob: Blob, name: string): File {
  return blob instanceof File ? blob : new File([blob], name);
}

interface Listeners {
  readonly onProgress: OnProgress;
  warn(message: string): void;
}

async function checkedDataset({ source, origin }: OpenSource, { onProgress, warn }: Listeners): Promise<Dataset> {
  const dataset = await readDataset(filesOf(source, onProgress), origin.root);
  const problems = [...cautionsOnTraining(dataset), ...dataset.problems];
  for (const line of someProblems(problems, { most: MOST_WARNINGS })) warn(line);
  const [obstacle] = obstaclesToTraining(dataset);
  if (obstacle) throw new UserError(sentenceOf(obstacle));
  return dataset;
}

/** A tar is unpacked into the browser's storage, for as long as `work` takes. */
export async function withData(
  data: z.output<typeof dataSchema>,
  listeners: Listeners,
  work: (dataset: Dataset, source: Source) => Promise<void>,
): Promise<void> {
  const use = async (opened: OpenSource): Promise<void> => work(await checkedDataset(opened, listeners), opened.source);
  if (!Array.isArray(data)) {
    const { root, source } = snapshotSource(
      Object.entries(data).map(([name, pictures]) => ({ id: name, name, pictures })),
    );
    return use({ source, origin: { kind: 'picked', root } });
  }
  // The readers of archives are large, and a page that only predicts does without them.
  const { forget, openFiles } = await import('../host/data/open.ts');
  const opened = await openFiles(data, listeners.onProgress);
  return use(opened).finally(() => forget(opened.origin));
}
