import { expect, onTestFinished, test } from 'vitest';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { log, relu } from '../../src/graph/expression.ts';
import { programSet } from '../../src/graph/program.ts';
import { openInBrowser } from '../support/browser/open.ts';
import { describeWith } from '../support/needs.ts';

async function open(way, options) {
  const backend = await openInBrowser(way, options);
  onTestFinished(backend.close);
  return backend;
}

describeWith(['browser'], 'in a Chromium worker', () => {
  test.each([
    [true, '4 threads'],
    [false, '1 thread'],
  ])('wasm on four cores, with cross-origin isolation %s, computes on %s', async (isIsolated, threads) => {
    const backend = await open('wasm', { isIsolated, cores: 4 });
    expect(backend.device).toBe(`CPU (WebAssembly with relaxed SIMD, ${threads})`);
    await runRealKernels(backend);
  });

  test('eager webgpu traces NaN through relu', async () => {
    const builder = new ProgramBuilder();
    builder.origin = 'culprit';
    const main = builder.finish({ y: builder.map(relu(log(builder.input('x', [4])))) });
    const compiled = await (await open('eager webgpu')).compile(programSet({ main }));
    const run = compiled.run('main', { x: Float32Array.of(1, -1, 2, 3) });
    await expect(run).rejects.toMatchObject({ code: 'not-finite' });
    await expect(run).rejects.toThrow('of culprit');
  });
});
