// What compiled WebAssembly promises besides its values.

import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { totalBytes } from '../../src/backends/allocation.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { planInWasm } from '../../src/backends/wasm/plan.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { relu } from '../../src/graph/expression.ts';
import { programSet } from '../../src/graph/program.ts';
import { digestOfSources } from '../../wasm/digest.mjs';
import { ROOT } from '../support/paths.ts';

function setOf(make) {
  const builder = new ProgramBuilder();
  return programSet({ main: builder.finish(make(builder)) });
}

test('the committed modules are those of the sources: "npm run build:wasm" makes them', () => {
  expect(readFileSync(join(ROOT, 'wasm/sources.sha256'), 'utf8')).toBe(digestOfSources());
});

test('the memory of programs that are disposed of does not pile up', async () => {
  const [backend, x] = [await openWasm(), new Float32Array(5e7).fill(1)];
  const before = process.memoryUsage.rss();
  for (let round = 0; round < 12; round++) {
    const compiled = await backend.compile({ state: { x: [x.length] }, programs: {}, precision: 'fp32' });
    await compiled.writeState({ x });
    compiled.dispose();
  }
  expect(process.memoryUsage.rss() - before).toBeLessThan(6 * x.byteLength);
});

test('a chain of layers takes the memory of two', () => {
  const set = setOf((builder) => {
    let x = builder.input('x', [1000, 8]);
    for (let layer = 0; layer < 9; layer++) x = builder.map(relu(builder.matmul(x, builder.state('w', [8, 8]))));
    return { x };
  });
  expect(totalBytes(planInWasm(set).buffers)).toBe(4 * (2 * 8000 + 64));
});

test.each([
  ['its tensors', (builder) => ({ y: builder.map(1, [2 ** 30 + 1]) })],
  // Pages that are never touched cost nothing.
  [
    'a packed factor',
    (builder) => ({ y: builder.matmul(builder.state('a', [1, 2 ** 14]), builder.state('b', [2 ** 14, 2 ** 15])) }),
  ],
])('without memory for %s it says what to change, and goes on working', async (_, make) => {
  const backend = await openWasm(2);
  const running = backend
    .compile(setOf(make))
    .then((compiled) => compiled.run('main', {}).finally(() => compiled.dispose()));
  await expect(running).rejects.toThrow('smaller "batchSize" or "size"');
  await runRealKernels(backend);
});

test('it works past 2 GiB, where an address has its top bit set', async () => {
  const builder = new ProgramBuilder();
  const y = builder.matmul(builder.map(2, [300, 40]), builder.map(3, [40, 50]));
  const set = programSet({ main: builder.finish({ y }) }, 'fp32', [{ name: 'unused', shape: [3 * 2 ** 28] }]);
  const compiled = await (await openWasm(2)).compile(set);
  expect(new Set((await compiled.run('main', {})).y)).toEqual(new Set([240]));
  compiled.dispose();
});

test('its threads print nothing, and let the process end', () => {
  const script = `
    const backend = await (await import('./dist/node/host/backends/wasm.js')).openWasm(3);
    await backend.compile({ state: {}, programs: {}, precision: 'fp32' });
    await (await import('./dist/src/backends/self-check.js')).runRealKernels(backend);
    console.log(backend.device);`;
  const options = { cwd: ROOT, encoding: 'utf8', timeout: 60_000 };
  expect(spawnSync(process.execPath, ['--input-type=module', '--eval', script], options)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^CPU \(WebAssembly with (relaxed )?SIMD, 3 threads\)\n$/),
    stderr: '',
  });
});
