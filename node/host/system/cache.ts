import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export function userCache(): string {
  return process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
}

/** Holds the native runtime, the data sets that go by a name, and what scans of large data sets found. */
export function tandemCache(): string {
  return resolve(process.env.TANDEM_CACHE || join(userCache(), 'tandem'));
}
