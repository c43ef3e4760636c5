import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { dataHost } from '../node/host/host.ts';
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

export type Folders = Record<'train' | 'val', string>;

/** Each split as class folders of its own, so that no trainer sees a test image. */
export async function apart(name: string): Promise<Folders> {
  const dataset = await dataHost.openData(sharedData(name), {});
  const folders = { train: temporaryFolder(), val: temporaryFolder() };
  for (const split of ['train', 'val'] as const) {
    for (const [place, { file, label }] of [...dataset[split]].entries()) {
      const folder = join(folders[split], dataset.classes[label]!);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `${place}.jpg`), await dataHost.imageBytes(file));
    }
  }
  return folders;
}
