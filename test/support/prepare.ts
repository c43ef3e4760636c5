// Sets up what the suites need, once, and finds out what is not to be had.

import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { environmentFor, installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { hubFile } from '../../node/host/weights/hub.ts';
import { findAdapter, findChromium, findFirefox } from './adapters.ts';
import { missingForMpi } from './mpi.ts';
import { DATA, FETCHED, LAUNCHER } from './paths.ts';

export default async function prepare(project) {
  const missing = missingForMpi();
  if (!existsSync(DATA)) missing.data = `no test data at ${DATA}; TANDEM_TEST_DATA can name another folder`;

  if (spawnSync(process.execPath, [LAUNCHER, 'setup'], { stdio: 'inherit' }).status === 0) {
    Object.assign(process.env, environmentFor(installedRuntime()));
  } else missing.tensorflow = '"tandem setup" failed';

  try {
    for (const [id, names] of missing.data || missing.tensorflow ? [] : Object.entries(FETCHED)) {
      for (const name of names) await hubFile(id, name);
    }
  } catch (error) {
    missing.weights = error.message;
  }

  if (process.env.TANDEM_TEST_THOROUGH && spawnSync('clang++', ['--version']).status !== 0)
    missing.clang = 'no clang++ on PATH';
  if (spawnSync('naga', ['--version']).status !== 0)
    missing.naga = 'no naga on PATH; "cargo install naga-cli" builds it';

  const chromium = findChromium();
  if (!chromium) missing.browser = 'no chromium on PATH; CHROMIUM can name one';
  if (!findFirefox()) missing.firefox = 'no firefox on PATH; FIREFOX can name one';
  const adapter = findAdapter(chromium);
  if (adapter.failure) missing.webgpu = adapter.failure;
  if (!adapter.hasF16) missing.f16 = adapter.failure ?? `${adapter.name} lacks shader-f16`;

  if (process.env.CI && Object.keys(missing).length > 0) {
    throw new Error(`In CI every suite must run, but: ${Object.values(missing).join('; ')}`);
  }
  project.provide('missing', missing);

  const runFolder = mkdtempSync(join(tmpdir(), 'tandem-tests-'));
  project.provide('runFolder', runFolder);
  return () => rmSync(runFolder, { recursive: true, force: true });
}
