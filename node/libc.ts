import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import koffi from 'koffi';

const libc: ReturnType<typeof koffi.load> = koffi.load(null);

/** It has none of these calls. */
const IS_WINDOWS = process.platform === 'win32';
const STANDARD_ERROR = 2;
const LOCKS = { shared: 1, exclusive: 2 };
const LOCK_WITHOUT_WAITING = 4;

/** False if another process holds the lock. The system releases it when the file is closed or the process dies. */
export function tryLock(descriptor: number, kind: keyof typeof LOCKS = 'exclusive'): boolean {
  if (IS_WINDOWS) return true;
  const flock = libc.func('int flock(int, int)');
  // Some network file systems have no locks, and refuse in other words.
  return flock(descriptor, LOCKS[kind] | LOCK_WITHOUT_WAITING) === 0 || koffi.errno() !== koffi.os.errno.EAGAIN;
}

/** Runs `work` with standard error closed to native code. */
export function silenced<Result>(work: () => Result): Result {
  if (IS_WINDOWS) return work();
  const dup2 = libc.func('int dup2(int, int)');
  const original: number = libc.func('int dup(int)')(STANDARD_ERROR);
  const nowhere = openSync(devNull, 'w');
  dup2(nowhere, STANDARD_ERROR);
  try {
    return work();
  } finally {
    dup2(original, STANDARD_ERROR);
    libc.func('int close(int)')(original);
    closeSync(nowhere);
  }
}
