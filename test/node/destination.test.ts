// What becomes of the run that a folder already holds.

import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { claimDestination, destination, resumedDestination } from '../../node/host/run/destination.ts';
import { EVENTS } from '../../node/host/run/file-names.ts';
import { RunFolder } from '../../node/host/run/folder.ts';
import { previousRunIn } from '../../node/host/run/previous-run.ts';
import { readFixture } from '../support/foreign.ts';
import { prepareRun } from '../support/prepared.ts';
import { scratch } from '../support/scratch.ts';

const reports = { keepState: 'state-{epoch}', chainerLog: 'log' };
const figures = { lr: 1, loss: 1, top1: 1, valLoss: 1, valTop5: 1, imagesPerSecond: 1, seconds: 1 };
const log = [0.5, 0.4, 0.9].map((valTop1, index) => ({ ...figures, epoch: index + 1, step: index + 1, valTop1 }));
const OTHERS = { 'state-2.npz': '', 'other-3.safetensors': '', 'training.log': 'earlier' };

function runFolder() {
  return scratch({
    ...Object.fromEntries([1, 2, 3].map((epoch) => [`state-${epoch}.safetensors`, `epoch ${epoch}`])),
    'last.safetensors': 'epoch 3',
    'best.safetensors': 'best',
    [EVENTS]: 'events',
    'log.json': JSON.stringify(log),
    log: JSON.stringify([{ epoch: 1, 'main/loss': null }]),
    'args.json': JSON.stringify({ run: { reports } }),
    ...OTHERS,
  });
}

async function afterMakingRoom(flags, epochs) {
  vi.spyOn(process.stderr, 'write').mockReturnValueOnce(true);
  const out = runFolder();
  await (await claimDestination(destination(out, flags), reports, epochs)).close();
  return out;
}

test('--set-aside moves what the new run would write over, and leaves the epochs before it', async () => {
  const out = await afterMakingRoom({ setAside: true }, 1);
  expect(readdirSync(out).sort()).toEqual(['earlier', 'state-1.safetensors', ...Object.keys(OTHERS)].sort());
  expect(readdirSync(join(out, 'earlier')).sort()).toEqual([
    ...['args.json', 'best.safetensors', EVENTS, 'last.safetensors', 'log', 'log.json'],
    ...['state-2.safetensors', 'state-3.safetensors'],
  ]);
});

test('--overwrite leaves no epoch of the old run to be taken for one of the new', async () => {
  const out = runFolder();
  const folder = await claimDestination(destination(out, { overwrite: true }), reports, 0);
  await folder.saveCheckpoint('last', Buffer.from('new'));
  await folder.close();
  expect(readdirSync(out).sort()).toEqual(['last.safetensors', ...Object.keys(OTHERS)].sort());
});

test('runs without --out that start at once get a folder each', async () => {
  const place = { out: join(scratch(), 'runs/photos'), existing: 'avoid' };
  const folders = await Promise.all([1, 2, 3].map(() => claimDestination(place, {}, 0)));
  for (const folder of folders) await folder.close();
  expect(folders.map(({ path }) => basename(path)).sort()).toEqual(['photos', 'photos-2', 'photos-3']);
});

test('a folder that a run is writing to is refused, before the data is read and again when it is claimed', async () => {
  const out = runFolder();
  const first = await RunFolder.claim(out);
  const second = [
    () => prepareRun('no data', { out }),
    () => prepareRun('no data', { out, overwrite: true }),
    () => resumedDestination(join(out, 'last.safetensors'), log, {}),
    () => claimDestination({ out, existing: 'replace' }, reports, 0),
  ];
  for (const attempt of second) await expect(attempt()).rejects.toThrow(`Another run is writing to ${out}`);
  await first.close();
  expect(readdirSync(out)).toContain('last.safetensors');
});

test("--out cannot be a class's folder, whose images would be passed over as a run's", async () => {
  const data = scratch({ 'a/1.jpg': '', 'b/1.jpg': '' });
  await expect(prepareRun(data, { out: join(data, 'a') })).rejects.toThrow(/a holds images of /);
});

test("a script's log counts as a run, which cannot be resumed as a folder", () => {
  expect(() => destination(scratch({ log: '[]' }), reports)).toThrow(/already holds a run\. Choose another "out"/);
});

test("a run goes on in its folder from the latest epoch's file, but not from an earlier one's", async () => {
  const out = runFolder();
  const from = (epoch, flags) =>
    resumedDestination(join(out, `state-${epoch}.safetensors`), log.slice(0, epoch), flags);
  expect(await from(3, {})).toEqual({ out, existing: 'continue' });
  await expect(from(2, {})).rejects.toThrow('"setAside"');
  await expect(from(2, { overwrite: true })).rejects.toThrow('would delete the run');
  expect(await from(2, { setAside: true })).toEqual({ out, existing: 'set aside' });
});

test('a resumed run inherits its flags, its Chainer log, and the best weights up to its epoch', async () => {
  const out = runFolder();
  const early = await previousRunIn(out, log.slice(0, 2), { logInterval: 5 }, true);
  expect(early).toMatchObject({ reports: { ...reports, logInterval: 5 }, chainerLog: [{ 'main/loss': Number.NaN }] });
  expect(new TextDecoder().decode(early.best)).toBe('epoch 1');
  expect(new TextDecoder().decode((await previousRunIn(out, log, {}, true)).best)).toBe('best');
  expect(await previousRunIn(out, [{ ...log[0], loss: 2 }], {}, true)).toEqual({ reports: {} });
});

test.each([
  [{ resume: 's.npz', startEpoch: 7 }, 'Leave out "startEpoch"'],
  [{ resume: 's.npz', pretrained: true }, 'Leave out "pretrained"'],
  [{ resume: 'w.params' }, 'with "init" and "startEpoch"'],
  [{ resume: 'paddle' }, "Paddle's weights"],
])('%j is refused', async (flags, message) => {
  const folder = scratch({
    's.npz': readFixture('narrow-nin-snapshot.npz'),
    'w.params': readFixture('types.params'),
    'paddle/conv2d_0.w_0': '',
  });
  await expect(prepareRun('data', { ...flags, resume: join(folder, flags.resume) })).rejects.toThrow(message);
});
