import { closeSync, openSync } from 'node:fs';
import { constants, devNull } from 'node:os';
import koffi from 'koffi';

const libc: ReturnType<typeof koffi.load> = koffi.load(null);

/** It has none of these calls. */
const IS_WINDOWS = process.platform === 'win32';
const STANDARD_ERROR = 2;
const LOCKS = { shared: 1, exclusive: 2 };
const LOCK_WITHOUT_WAITING = 4;
const SET_PARENT_DEATH_SIGNAL = 1;

/** False if another process holds the lock. The system releases it when the file is closed or the process dies. */
export function tryLock(descriptor: number, kind: keyof typeof LOCKS = 'exclusive'): boolean {
  if (IS_WINDOWS) return true;
  const flock = libc.func('int flock(int, int)');
  // Some network file systems have no locks, and refuse in other words.
  return flock(descriptor, LOCKS[kind] | LOCK_WITHOUT_WAITING) === 0 || koffi.errno() !== koffi.os.errno.EAGAIN;
}

/** Has Linux kill this process when its parent dies, or at once if it has. */
export function dieWith(parent: number): void {
  if (process.platform !== 'linux') return;
  libc.func('int prctl(int, ...)')(SET_PARENT_DEATH_SIGNAL, 'unsigned long', constants.signals.SIGKILL);
  if (process.ppid !== parent) process.kill(process.pid, 'SIGKILL');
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
