// What `train` gives: a result to await, or events to loop over.

import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { loadClassifier, train, UserError } from '../../node/library/index.ts';
import { visit } from '../support/browser/visit.ts';
import { readJson } from '../support/folders.ts';
import { describeWith } from '../support/needs.ts';
import { ROOT } from '../support/paths.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const data = scratch(await shapeFiles('', 5));
const SMALL = { data, model: 'mobilenet0.25', size: 32, batchSize: 4, epochs: 2, backend: 'wasm', workers: 0 };
const starting = (more) => train({ ...SMALL, out: scratch(), ...more });

test('awaiting the result trains, and gives the outcome', async () => {
  const out = scratch();
  const result = await starting({ out, momentum: 0.5 }).result;
  const epochs = readJson(out, 'log.json');
  expect(result).toMatchObject({ isFinished: true, step: 6, classes: ['cross', 'disc', 'ring'], epochs });
  expect(result.best.valTop1).toBe(Math.max(...epochs.map(({ valTop1 }) => valTop1)));
  expect(result.warnings).toEqual(['"momentum" has no effect without { optimizer: "sgd" } or lars.']);
  expect(await starting({ out, momentum: 0.5, resume: 'auto' }).result).toEqual({ ...result, warnings: [] });
});

test('a loop gets every event though the result is asked for first, and leaving it settles that', async () => {
  const run = starting();
  const { result } = run;
  const types = [];
  for await (const { type, step } of run) {
    types.push(type);
    if (step === 2) break;
  }
  expect(types).toEqual(['note', 'start', 'step', 'step']);
  expect(await result).toMatchObject({ isFinished: false, step: 2, epochs: [], best: null });
});

test('the result fails as the loop would, and a run that is aborted at once has none of its steps', async () => {
  const { result } = starting({ batchSize: 0 });
  await expect(result).rejects.toThrow(UserError);
  await expect(result).rejects.toMatchObject({
    code: 'invalid-option',
    message: expect.stringMatching(/^"batchSize" cannot be 0/),
  });
  expect(await starting({ signal: AbortSignal.abort() }).result).toMatchObject({ isFinished: false, step: 0 });
});

test.each([
  ['await train({})', 1],
  ['await train({}); await train({})', 2],
  [
    "await train({}); for (const _ of [1, 2]) { await new Promise(setImmediate); gc(); } await new Promise((done) => setTimeout(done, 50)); process.kill(process.pid, 'SIGKILL')",
    1,
  ],
  ['await train({}).result.catch(() => {})', 0],
])('%s reports %i unread runs', (program, count) => {
  const entry = JSON.stringify(pathToFileURL(join(ROOT, 'dist/node/library/index.js')));
  const args = ['--expose-gc', '--input-type=module', '--eval', `import { train } from ${entry}; ${program}`];
  const { stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect(stderr.split('\n').filter(Boolean)).toEqual(Array(count).fill(expect.stringContaining('has not been read')));
});

describeWith(['browser'], 'in a browser', () => {
  test('an unread run is reported too', async () => {
    const { page } = await visit('', { built: 'dist/browser', hasWebGpu: false });
    const reported = page.waitForEvent('console', (message) => message.text().includes('has not been read'));
    await page.addScriptTag({ type: 'module', content: "import { train } from './index.js'; await train({});" });
    expect((await reported).type()).toBe('warning');
  });
});

test.each(['rnus/photos', 'runs/potos', 'rnus/photos/best.safetensors'])(
  '%s is named with its nearest match',
  async (path) => {
    const before = process.cwd();
    process.chdir(scratch({ 'runs/photos/best.safetensors': '' }));
    const attempts = [loadClassifier(path), starting({ init: path }).result, starting({ resume: path }).result];
    const outcomes = await Promise.allSettled(attempts).finally(() => process.chdir(before));
    const message = `${path} does not exist. Did you mean "${path.replace('rnus', 'runs').replace('potos', 'photos')}"?`;
    expect(outcomes).toMatchObject(Array(3).fill({ reason: { code: 'not-found', message } }));
  },
);
