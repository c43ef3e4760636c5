// A run's best weights as one file to download.

import { exportModel, trainedModel } from '../../../src/export/export.ts';
import type { FormatName } from '../../../src/export/formats.ts';
import { classifierOf } from '../../../src/inference/classifier.ts';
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

/** `stem` begins the file's name. */
export async function exportRun(id: string, format: FormatName, stem: string): Promise<Download> {
  const weights = await bestWeights(await findRun(id));
  const { files, warnings } = await exportModel(trainedModel(classifierOf(weights)), format);
  return { file: new File([await zipped(files)], `${stem}-${format}.zip`), warnings };
}
