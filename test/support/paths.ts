import { resolve } from 'node:path';

export const ROOT = resolve(import.meta.dirname, '..', '..');
export const LAUNCHER = resolve(ROOT, 'dist/cli/launcher.cjs');
export const DATA = resolve(process.env.TANDEM_TEST_DATA ?? resolve(ROOT, '../shared/data'));
