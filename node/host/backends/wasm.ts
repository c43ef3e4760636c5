import { join } from 'node:path';
import type { Backend } from '../../../src/backends/backend.ts';
import { PACKAGE_ROOT } from '../system/package.ts';
import { openWasmFrom } from './wasm-threads.ts';

export function openWasm(cores?: number): Promise<Backend> {
  return openWasmFrom(join(PACKAGE_ROOT, 'wasm'), cores);
}
