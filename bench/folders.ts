import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { PACKAGE_ROOT } from '../node/host/system/package.ts';

let scratch: string | undefined;

/** An empty folder that lasts until the process exits. */
export function temporaryFolder(): string {
  if (!scratch) {
    scratch = mkdtempSync(join(tmpdir(), 'tandem-bench-'));
    process.on('exit', () => rmSync(scratch!, { recursive: true, force: true }));
  }
  return mkdtempSync(join(scratch, 'work-'));
}

/** The real data that the tests use too. */
export function sharedData(name: string): string {
  return resolve(process.env.TANDEM_TEST_DATA ?? join(PACKAGE_ROOT, '../shared/data'), name);
}
