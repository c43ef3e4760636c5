// A run's best weights as one file to download.

import { exportModel, trainedModel } from '../../../src/export/export.ts';
import type { FormatName } from '../../../src/export/formats.ts';
import { classifierOf } from '../../../src/inference/classifier.ts';
import { UserError } from '../../../src/util/errors.ts';
import { bestWeights, findRun } from './runs.ts';

interface Download {
  readonly file: File;
  readonly warnings: readonly string[];
}

/** Stored, since weights hardly shrink. */
async function zipped(files: ReadonlyMap<string, Uint8Array>): Promise<Blob> {
  const { BlobWriter, Uint8ArrayReader, ZipWriter } = await import('@zip.js/zip.js/lib/zip-core-native.js');
  const zip = new ZipWriter(new BlobWriter(), { level: 0, useWebWorkers: false });
  for (const [name, content] of files) await zip.add(name, new Uint8ArrayReader(content));
  return zip.close();
}

/** This worker lies in the site's `assets`. */
async function readRuntime(name: string): Promise<Uint8Array> {
  const response = await fetch(new URL(`../package/${name}`, location.href));
  if (!response.ok)
    throw new UserError('not-found', `This site lacks package/${name}. Copy all of dist/web to its host.`);
  return new Uint8Array(await response.arrayBuffer());
}

/** `stem` begins the file's name. */
export async function exportRun(id: string, format: FormatName, stem: string): Promise<Download> {
  const weights = await bestWeights(await findRun(id));
  const { files, warnings } = await exportModel(trainedModel(classifierOf(weights)), format, { readRuntime });
  return { file: new File([await zipped(files)], `${stem}-${format}.zip`), warnings };
}
