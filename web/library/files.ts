// What the library's caller gives, as the page's own code takes it.

import { z } from 'zod';
import { keepingWarnings } from '../../src/library/classifier.ts';
import type { FileHost } from '../../src/session/host.ts';
import { UserError } from '../../src/util/errors.ts';
import { Reporter } from '../../src/util/messages.ts';
import { snapshotSource } from '../host/data/snapshot.ts';
import type { OnProgress } from '../host/data/source.ts';
import type { OpenData } from '../host/data/together.ts';
import { fileHostOf } from '../host/host.ts';

export const blobSchema = z.instanceof(Blob, { error: 'expected a File or a Blob' });

export const dataSchema = z.preprocess(
  // A worker may have no `FileList`, and resetting an input empties its own.
  (value) => (Object.prototype.toString.call(value) === '[object FileList]' ? [...(value as FileList)] : value),
  z.union(
    [z.array(z.instanceof(File)), z.record(z.string(), z.array(blobSchema))],
    "expected a file input's files, or each class's images by its name",
  ),
);

/** `name` is for messages, if it has none. */
export function asFile(blob: Blob, name: string): File {
  return blob instanceof File ? blob : new File([blob], name);
}

/** A tar is unpacked into the browser's storage, for as long as `work` takes. */
export async function withData<Result>(
  data: z.output<typeof dataSchema> | undefined,
  onProgress: OnProgress,
  work: (data?: OpenData) => Promise<Result>,
): Promise<Result> {
  if (!data) return work();
  if (!Array.isArray(data))
    return work(snapshotSource(Object.entries(data).map(([name, pictures]) => ({ id: name, name, pictures }))));
  // The readers of archives are large, and a page that only predicts does without them.
  const { forget, openFiles } = await import('../host/data/open.ts');
  const { source, origin } = await openFiles(data, onProgress);
  return work({ source, root: origin.root }).finally(() => forget(origin));
}

/** A host that has the checkpoint under `name`, and keeps its warnings. */
export function holding(
  caller: string,
  checkpoint: Blob | string,
): { name: string; host: FileHost; warnings: string[] } {
  if (typeof checkpoint !== 'string' && !(checkpoint instanceof Blob))
    throw new UserError('invalid-option', `${caller} takes a checkpoint as a File or a Blob, or a hub id.`);
  const { warnings, listen } = keepingWarnings();
  const file = typeof checkpoint === 'string' ? undefined : asFile(checkpoint, 'The checkpoint');
  return { name: file?.name ?? (checkpoint as string), host: fileHostOf([file], new Reporter(listen)), warnings };
}
