// What kind of thing `resume` names.

import { existsSync } from 'node:fs';
import { isZip } from '../../../src/checkpoint/foreign/npz.ts';
import { isParams } from '../../../src/checkpoint/foreign/params.ts';
import { PADDLE_FILE, paddleRefusal } from '../../../src/checkpoint/foreign/refusals.ts';
import { isSafetensors } from '../../../src/checkpoint/safetensors.ts';
import { AUTO } from '../../../src/session/request.ts';
import { UserError } from '../../../src/util/errors.ts';
import { shellWord } from '../../../src/util/format.ts';
import type { Text } from '../../../src/util/wording.ts';
import { option } from '../../../src/util/wording.ts';
import { diskFiles, isFolder } from '../system/files.ts';
import { refuseMistyped } from '../system/nearest-path.ts';
import { checkpointPath } from './folder.ts';

/** Enough to tell the kinds of file apart. */
const SIGNATURE_BYTES = 16;

/** How to resume the run in `folder`. */
export function resuming(folder: string): Text {
  const path = folder === AUTO ? `./${AUTO}` : folder;
  return { usually: option('resume', shellWord(path)), library: option('resume', path) };
}

interface Found {
  readonly kind: 'Tandem' | 'Chainer' | 'Gluon';
  readonly file: string;
}

async function lastIn(folder: string): Promise<string> {
  const file = checkpointPath(folder, 'last');
  if (existsSync(file)) return file;
  if ((await diskFiles.list(folder)).some(({ name }) => PADDLE_FILE.test(name))) throw paddleRefusal(folder);
  throw new UserError(
    'not-found',
    `${file} does not exist. Give the folder of a run of Tandem's, or a checkpoint or a snapshot in it.`,
  );
}

export async function findResumable(path: string): Promise<Found> {
  refuseMistyped(path);
  const file = (await isFolder(path)) ? await lastIn(path) : path;
  const start = await diskFiles.read(file, { offset: 0, length: SIGNATURE_BYTES });
  const foreign = isZip(start) ? 'Chainer' : isParams(start) ? 'Gluon' : undefined;
  return { kind: foreign && !isSafetensors(start) ? foreign : 'Tandem', file };
}
