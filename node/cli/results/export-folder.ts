// Puts an export's files in a folder, which may hold others.

import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { contentsOf } from '../../../src/export/description.ts';
import type { Export } from '../../../src/export/export.ts';
import { UserError } from '../../../src/util/errors.ts';
import { diskFiles, naming, PARTIAL, replaceFile } from '../../host/system/files.ts';
import { move } from '../../host/system/move.ts';

/** The files of the export that this one replaces. No other file may be in the way. */
async function earlierFiles(folder: string, { format, description, files }: Export): Promise<string[]> {
  const [present, path] = [await readdir(folder), join(folder, description)];
  const earlier = present.includes(description) ? contentsOf(await diskFiles.read(path)) : undefined;
  // The files m and m.onnx would have one description, and the earlier would be taken for part of what is replaced.
  const [namesake] = earlier?.format === format ? earlier.files : [];
  if (namesake !== undefined && !files.has(namesake) && present.includes(namesake)) {
    throw new UserError(
      'output-exists',
      `${path} describes ${namesake}, and this export needs that name too. Choose another --out.`,
    );
  }
  const owned = earlier?.format === format ? [description, ...earlier.files] : [];
  const replaced = present.filter((name) => owned.includes(name));
  const other = present.find((name) => files.has(name) && !replaced.includes(name));
  if (other === undefined) return replaced;
  throw new UserError(
    'output-exists',
    `${join(folder, other)} exists, and is not part of an earlier export to ${format}. Choose another --out, or remove it.`,
  );
}

/** All are written before any takes its place, so a full disk leaves an earlier export whole. */
export function writeExport(folder: string, exported: Export): Promise<void> {
  const { files, description } = exported;
  return naming(folder, async () => {
    await mkdir(folder, { recursive: true });
    const earlier = await earlierFiles(folder, exported);
    const staging = await mkdtemp(join(folder, `${PARTIAL}-`));
    try {
      for (const [name, content] of files) await replaceFile(join(staging, name), content);
      // A crash from here on leaves files missing rather than two models mixed, and a description that owns the rest.
      for (const name of earlier) if (name !== description) await rm(join(folder, name), { force: true });
      for (const name of new Set([description, ...files.keys()])) await move(join(staging, name), join(folder, name));
    } finally {
      await rm(staging, { recursive: true });
    }
  });
}
