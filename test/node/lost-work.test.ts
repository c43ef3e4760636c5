// Tandem replaces only what it wrote, and a failure costs no earlier work.

import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { EVENTS } from '../../node/host/run/file-names.ts';
import { tandemHere } from '../support/in-process.ts';
import { LAUNCHER } from '../support/paths.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const WASM = ['--backend', 'wasm', '--workers', 0];
const SMALL = [...'--model mobilenet0.25 --size 32 --batch-size 4 --epochs 1 --lr 0.001'.split(' '), ...WASM];
const KEEP = ['--keep-weights', 'w-{epoch}'];
const shapes = await shapeFiles('', 3);
const [data, finished] = [scratch(shapes), scratch()];

const train = (out, more = [], from = data, onOutput) =>
  tandemHere(['train', from, ...SMALL, '--out', out, ...more], onOutput);
const resume = (out) => tandemHere(['train', '--resume', out, '--epochs', 4, '--stop-after', 4, ...WASM]);
const contentsOf = (folder) =>
  Object.fromEntries(fs.readdirSync(folder).map((name) => [name, fs.readFileSync(join(folder, name), 'base64')]));
function copyOfRun() {
  const out = scratch();
  fs.cpSync(finished, out, { recursive: true });
  return out;
}

beforeAll(async () => {
  vi.stubEnv('TANDEM_CACHE', scratch());
  await train(finished, KEEP);
});

test.each(['args.json', 'loss.png', 'holdout.txt', 'training.log', 'w-1.safetensors', 'best.safetensors', 'log.json'])(
  "the user's own %s is refused, even with --overwrite",
  async (name) => {
    const out = scratch({ [name]: '{"mine": 1}' });
    await expect(train(out, [...KEEP, '--overwrite'])).rejects.toThrow(`holds ${name}, which no run there wrote`);
    expect(contentsOf(out)).toEqual({ [name]: btoa('{"mine": 1}') });
  },
);

test("a run's args.json that was copied to serve as a recipe is the user's", async () => {
  const out = scratch({ 'args.json': fs.readFileSync(join(finished, 'args.json')) });
  await expect(train(out)).rejects.toThrow('holds args.json');
});

test("a resumed run does not take a later epoch's name from the user", async () => {
  const out = copyOfRun();
  fs.writeFileSync(join(out, 'w-4.safetensors'), 'mine');
  await expect(resume(out)).rejects.toThrow('holds w-4.safetensors');
});

test.each([EVENTS, 'training.log', 'loss.png'])('nothing is written through a link named %s', async (name) => {
  const [out, elsewhere] = [copyOfRun(), scratch({ mine: 'mine' })];
  fs.rmSync(join(out, name));
  fs.symlinkSync(join(elsewhere, 'mine'), join(out, name));
  await expect(resume(out)).rejects.toThrow(`holds ${name}`);
});

test('a copy made of hard links stays as it was when the run goes on', async () => {
  const [out, backup] = [copyOfRun(), scratch()];
  for (const name of fs.readdirSync(out)) fs.linkSync(join(out, name), join(backup, name));
  await resume(out);
  expect(contentsOf(backup)).toEqual(contentsOf(finished));
});

test('--overwrite sees the run that it starts from behind a link', async () => {
  const [out, link] = [copyOfRun(), join(scratch(), 'link')];
  fs.symlinkSync(out, link);
  await expect(train(link, ['--init', out, '--overwrite'])).rejects.toThrow('would delete the run');
});

test('--overwrite keeps the old run until the new one has saved', async () => {
  const [out, going] = [copyOfRun(), scratch(shapes)];
  const takeAway = (text) => text.startsWith('Data') && fs.rmSync(going, { recursive: true });
  await expect(train(out, [...KEEP, '--overwrite'], going, takeAway)).rejects.toThrow('cannot be read');
  expect(contentsOf(out)).toEqual(contentsOf(finished));
  await train(out, [...KEEP, '--overwrite', '--seed', 7]);
  expect(fs.readdirSync(out)).toEqual(fs.readdirSync(finished));
  expect(JSON.parse(fs.readFileSync(join(out, 'args.json'))).seed).toBe(7);
  expect(fs.readFileSync(join(out, 'training.log'), 'utf8').match(/ Folder /g)).toHaveLength(1);
});

test.each([
  ['a.npy', (file) => ['mean', data, '--size', 4, '--out', file]],
  ['a.csv', (file) => ['predict', finished, join(data, 'disc'), ...WASM, '--csv', file]],
])('%s is replaced only while it is as Tandem wrote it', async (name, command) => {
  const [file, elsewhere] = [join(scratch(), name), scratch({ mine: 'mine' })];
  await tandemHere(command(file));
  fs.symlinkSync(join(elsewhere, 'mine'), `${file}.partial`);
  await tandemHere(command(file));
  expect(contentsOf(elsewhere)).toEqual({ mine: btoa('mine') });
  fs.appendFileSync(file, 'checked by hand');
  await expect(tandemHere(command(file))).rejects.toThrow('has changed since');
  expect(fs.readFileSync(file, 'utf8')).toMatch(/checked by hand$/);
});

test.runIf(fs.existsSync('/dev/full'))('a full standard output is one message', () => {
  const full = fs.openSync('/dev/full', 'w');
  const { status, stderr } = spawnSync(process.execPath, [LAUNCHER, 'recipes'], { stdio: ['ignore', full, 'pipe'] });
  fs.closeSync(full);
  expect(String(stderr)).toMatch(/^error: Standard output cannot be written: the disk is full\./m);
  expect(status).toBe(2);
});

test("a name's escapes reach neither the terminal nor the log, and JSON keeps the name", async () => {
  const name = 'a\x1b[2J\x9b2J';
  const folder = scratch({ ...shapes, [`disc/${name}.png`]: shapes['disc/0.png'] });
  const out = join(scratch(), name);
  await train(out, [], folder);
  const { stdout } = await tandemHere(['predict', out, join(folder, 'disc', `${name}.png`), ...WASM, '--json']);
  expect(JSON.parse(stdout)[0].file).toContain(name);
  const { stderr } = spawnSync(process.execPath, [LAUNCHER, 'predict', out, `--${name}.png`]);
  expect(String(stderr)).toContain('unknown option');
  expect(stdout + stderr + fs.readFileSync(join(out, 'training.log'))).not.toMatch(/[^\P{Cc}\n]/u);
});
