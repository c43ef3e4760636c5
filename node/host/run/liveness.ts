// Shows other processes that a run is under way, by a lock on its folder. A lock can only be tested by taking it, so
// this is not the one on `training.log`: an onlooker who held that for a moment would turn a starting run away.

import { closeSync, openSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { isWindows } from '../../../src/util/platform.ts';
import { tryLock } from '../system/libc.ts';
import { TEXT_LOG } from './file-names.ts';

const TRIES = 20;
const PAUSE_MS = 25;

/** Windows cannot lock a folder, but there the log can have a second lock. */
const markOf = (folder: string): string => (isWindows() ? join(folder, TEXT_LOG) : folder);
const SECOND_LOCK = 1;

/** It lasts until the handle is closed or the process dies. A run that cannot show itself goes on all the same. */
export async function showLive(folder: string): Promise<FileHandle | undefined> {
  const handle = await open(markOf(folder)).catch(() => undefined);
  for (let tries = 0; handle && tries < TRIES && !tryLock(handle.fd, 'exclusive', SECOND_LOCK); tries++)
    await setTimeout(PAUSE_MS);
  return handle;
}

/** It waits for nothing, so that it holds the lock for no more than a moment. */
export function isLive(folder: string): boolean {
  let descriptor: number;
  try {
    descriptor = openSync(markOf(folder), 'r');
  } catch {
    return false;
  }
  const isFree = tryLock(descriptor, 'shared', SECOND_LOCK);
  closeSync(descriptor);
  return !isFree;
}
