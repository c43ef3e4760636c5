import { closeSync, openSync } from 'node:fs';
import { constants, devNull } from 'node:os';
import koffi from 'koffi';
import { isWindows } from '../../../src/util/platform.ts';

const libc: ReturnType<typeof koffi.load> = koffi.load(null);

const STANDARD_ERROR = 2;
const LOCKS = { shared: 1, exclusive: 2 };
const LOCK_WITHOUT_WAITING = 4;
const SET_PARENT_DEATH_SIGNAL = 1;

const WINDOWS_LOCKS = { shared: 0, exclusive: 2, withoutWaiting: 1, heldByAnother: 33 };
/** Windows locks bytes, which others then cannot read. So a lock is on a byte far past any file's end. */
const LOCKED_BYTES_START = 2n ** 62n;

function tryWindowsLock(descriptor: number, kind: keyof typeof LOCKS, byte: number): boolean {
  const kernel = koffi.load('kernel32.dll');
  const lock = kernel.func('int __stdcall LockFileEx(intptr_t, uint32_t, uint32_t, uint32_t, uint32_t, void *)');
  const lastError = kernel.func('uint32_t __stdcall GetLastError()');
  const handle = libc.func('intptr_t uv_get_osfhandle(int)')(descriptor);
  // An OVERLAPPED, whose third word is the offset.
  const place = BigUint64Array.of(0n, 0n, LOCKED_BYTES_START + BigInt(byte), 0n);
  const flags = WINDOWS_LOCKS[kind] | WINDOWS_LOCKS.withoutWaiting;
  return lock(handle, flags, 0, 1, 0, place) !== 0 || lastError() !== WINDOWS_LOCKS.heldByAnother;
}

/**
 * False if another process holds the lock. The system releases it when the file is closed or the process dies. For
 * Windows, the file must be open for reading and must not hold the lock already; there it has a lock for each `byte`.
 */
export function tryLock(descriptor: number, kind: keyof typeof LOCKS = 'exclusive', byte = 0): boolean {
  if (isWindows()) return tryWindowsLock(descriptor, kind, byte);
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
  if (isWindows()) return work();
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
