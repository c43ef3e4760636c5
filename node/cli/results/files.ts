// The files that commands write where they are told to. One is replaced only while it is as Tandem left it.

import { createHash } from 'node:crypto';
import { createReadStream, lstatSync } from 'node:fs';
import { mkdir, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { tandemCache } from '../../host/system/cache.ts';
import { type Content, naming, PARTIAL, replaceFile, requireWritable } from '../../host/system/files.ts';
import { report } from '../../host/system/report.ts';

/** A CSV or an .npy has no room for a mark of its maker, so the cache keeps a digest of what was written to each path. */
async function receiptOf(path: string): Promise<string> {
  const name = createHash('sha256').update(await realpath(path));
  return join(tandemCache(), 'written', name.digest('hex'));
}

async function digestOf(path: string): Promise<string> {
  const digest = createHash('sha256');
  for await (const chunk of createReadStream(path)) digest.update(chunk);
  return digest.digest('hex');
}

/** Whether nothing is there, or a file that is as `writeResultFile` left it. */
export async function mayReplace(path: string): Promise<boolean> {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found?.isFile()) return !found;
  const written = await readFile(await receiptOf(path), 'utf8').catch(() => undefined);
  return written !== undefined && written === (await naming(path, () => digestOf(path)));
}

/** Makes the file's folder, and fails now if the file could not be written once the work is done. */
export async function prepareResultFile(path: string, flag: string): Promise<void> {
  const folder = dirname(path);
  await requireWritable(folder, `choose another ${flag}`);
  await naming(folder, () => mkdir(folder, { recursive: true }));
  if (await mayReplace(path)) return;
  throw new UserError(
    'output-exists',
    `${path} exists, and is not a file that ${flag} wrote, or has changed since. Remove it, or choose another ${flag}.`,
  );
}

export async function writeResultFile(path: string, content: Content, flag: string): Promise<void> {
  // The file may have been edited during the work.
  await prepareResultFile(path, flag);
  // If this is a link, writing would go through it.
  await rm(path + PARTIAL, { force: true });
  await replaceFile(path, content);
  try {
    const receipt = await receiptOf(path);
    await mkdir(dirname(receipt), { recursive: true });
    await writeFile(receipt, await digestOf(path));
  } catch (error) {
    report.warn(`The cache cannot record ${path} (${messageOf(error)}). Remove the file before writing it again.`);
  }
}
