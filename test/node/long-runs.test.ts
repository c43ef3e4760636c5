// Saving by time, keeping the last epochs, `--resume auto` and a full disk, with the command run in this process.

import { spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parseDuration } from '../../node/cli/values.ts';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { EpochCheckpoints } from '../../node/host/run/epoch-checkpoints.ts';
import { RunFolder } from '../../node/host/run/folder.ts';
import { resuming } from '../../node/host/run/resumable.ts';
import { replaceFile } from '../../node/host/system/files.ts';
import { START } from '../../src/checkpoint/progress.ts';
import { repeatedSettings } from '../../src/session/resume.ts';
import { mergeRecipes, preprocessingOf, RECIPES, recipeNamed, resolveSettings } from '../../src/settings/recipes.ts';
import { AS_FLAGS, inWords } from '../../src/util/wording.ts';
import { checkpointAt } from '../support/command.ts';
import { expectSameRun, newFolder, readJson, untimed } from '../support/folders.ts';
import { tandemHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

test.each([
  ['90s', 90],
  ['10m', 600],
  [' 10 Min', 600],
  ['1.5h', 5400],
  ['1h30m', 5400],
  ['2 hours 5 seconds', 7205],
  ['01:30:00', 5400],
  ['1d', 86400],
  ['never', 0],
  ['0', 0],
])('"%s" is %d seconds', (text, seconds) => expect(parseDuration(text)).toBe(seconds));

test.each(['', '10', '30:00', '1h30', '-5m', '5ms', '1,5h', '2 epochs', 'm'])('"%s" is no duration', (text) => {
  expect(() => parseDuration(text)).toThrow('with its unit');
});

test('a folder named auto is resumed by its path', () =>
  expect(inWords(resuming('auto'), AS_FLAGS)).toBe('--resume ./auto'));

test("old epochs go, but not the best one's, nor files from before the run kept any", async () => {
  const names = [1, 2, 3, 4, 5, 6].flatMap((epoch) => [`s${epoch}.safetensors`, `w${epoch}.safetensors`]);
  const out = scratch(Object.fromEntries([...names, 's3.npz', 's03.safetensors'].map((name) => [name, ''])));
  const log = [0, 0, 0, 0.9, 0, 0].map((valTop1, index) => ({ epoch: index + 1, valTop1 }));
  const folder = await RunFolder.claim(out);
  // The state has been kept since epoch 2, and the weights are from this start, after epoch 2.
  const flags = { keepState: 's{epoch}', keepWeights: 'w{epoch}', keepLast: 1 };
  await new EpochCheckpoints(folder, flags, { log: log.slice(0, 2) }, { 's{epoch}': 2 }).dropOld(log);
  await folder.close();
  expect(readdirSync(out).sort().join(' ').replaceAll('.safetensors', '')).toBe(
    's03 s1 s3.npz s4 s6 training.log w1 w2 w4 w6',
  );
});

test('a file is written where its twin cannot be linked', async () => {
  const file = join(scratch(), 'file');
  await replaceFile(file, 'content', `${file}-gone`);
  expect(readFileSync(file, 'utf8')).toBe('content');
});

test.each([
  ...[...RECIPES.keys()].map((recipe) => ({ recipe })),
  { pretrained: true },
  { pretrained: 'resnet50.tv_in1k', freeze: 'layer3' },
  { init: 'gone.safetensors', batchSize: 5000, size: [40, 40] },
])('%j, given again, is the same run', async (flags) => {
  const { recipe, ...given } = flags;
  const chosen = mergeRecipes(RECIPES.get(recipe) ?? {}, given);
  const preprocessing = preprocessingOf(resolveSettings({ size: [99, 99], cropFraction: 0.5 }, 1));
  const weights = chosen.pretrained || chosen.init ? { model: chosen.model ?? 'resnet50', preprocessing } : {};
  const meanImage = chosen.meanImage ? { shape: [3, 256, 256] } : undefined;
  const settings = resolveSettings(chosen, 1000, weights, meanImage);
  const checkpoint = { model: settings.model, preprocessing: preprocessingOf(settings), meanImage };
  const training = { settings, progress: START, data: { train: 1000 } };
  expect(repeatedSettings(recipeNamed(recipe), given, { ...checkpoint, training })).toEqual(settings);
});

describeWith(['tensorflow'], 'a job with --resume auto', () => {
  const SMALL = ['--model', 'mobilenet0.25', '--size', 32, '--device', 'cpu', '--workers', 0, '--batch-size', 4];
  const FLAGS = [...SMALL, '--epochs', 3, '--keep-last', 1, '--chainer-log', 'log', '--resume', 'auto'];
  const [whole, begun] = [newFolder(), newFolder()];
  const handles = [];
  let data = '';

  /** Gives all that it printed. */
  const train = async (args, onOutput) => (await tandemHere(['train', ...args], onOutput)).both;
  const job = (out, more = [], onOutput) => train([data, ...FLAGS, '--lr', 0.002, '--out', out, ...more], onOutput);
  function copyOf(folder, out = newFolder()) {
    cpSync(folder, out, { recursive: true });
    return out;
  }

  beforeAll(async () => {
    data = scratch(await shapeFiles('', 4));
    await job(whole, ['--save-every', '0.001s'], (text) => {
      if (/^ +\d+ /.test(text)) handles.push(loadBinding(installedRuntime()).getNumOfTensors());
    });
    await job(begun, ['--stop-after', 3]);
  });

  test('keeps the last epoch and the best, and the last is stored once', () => {
    const best = readJson(whole, 'log.json').toSorted((a, b) => b.valTop1 - a.valTop1 || a.valLoss - b.valLoss)[0];
    const kept = [...new Set([best.epoch, 3])].map((epoch) => `epoch-${epoch}.safetensors`);
    expect(readdirSync(whole).filter((name) => name.startsWith('epoch'))).toEqual(kept);
    expect(statSync(join(whole, 'last.safetensors')).ino).toBe(statSync(join(whole, 'epoch-3.safetensors')).ino);
  });

  test('holds no tensor handle at the end of any epoch of steps, validation and saves', () => {
    expect(handles).toEqual([0, 0, 0]);
  });

  test('has nothing to do once finished or stopped, but to mend what a kill cut short', async () => {
    const out = copyOf(whole);
    for (const name of ['log.json', 'log'])
      writeFileSync(join(out, name), JSON.stringify(readJson(out, name).slice(0, 2)));
    expect(await job(out)).toBe(`The run in ${out} has finished its 3 epochs. There is nothing to do.\n`);
    expectSameRun(out, whole);
    expect(untimed(readJson(out, 'log'))).toEqual(untimed(readJson(whole, 'log')));
    expect(await job(begun, ['--stop-after', 3])).toContain('has reached --stop-after 3');
  });

  test('starts after a kill that left only a best, which it moves out of the way', async () => {
    const out = scratch({ 'best.safetensors': 'earlier', 'args.json': '{}', log: '[]' });
    await job(out, ['--stop-after', 1]);
    expect(readFileSync(join(out, 'earlier', 'best.safetensors'), 'utf8')).toBe('earlier');
    expect(checkpointAt(join(out, 'last.safetensors')).training.progress.step).toBe(1);
  });

  test('refuses flags or data that describe another run, a flag left out included', async () => {
    await expect(job(begun, ['--seed', 9])).rejects.toThrow('its "seed" is 0, and this one\'s is 9');
    await expect(train([data, ...FLAGS, '--out', begun])).rejects.toThrow('its "lr" is 0.002');
    await expect(job(whole, ['--val', data])).rejects.toThrow('is not the data');
    await expect(train([data, ...FLAGS])).rejects.toThrow('looks for the run in "out"');
  });

  test('never starts again over a checkpoint that is damaged or lost', async () => {
    const out = copyOf(begun);
    const last = join(out, 'last.safetensors');
    for (const length of [100_000, 0]) {
      truncateSync(last, length);
      await expect(job(out, ['--overwrite'])).rejects.toThrow('never starts again');
    }
    rmSync(last);
    await expect(job(out, ['--set-aside'])).rejects.toThrow('holds a run that has lost');
    expect(readdirSync(out)).toEqual(readdirSync(begun).filter((name) => name !== 'last.safetensors'));
  });

  /** `fill` takes the room away once the run is under way, and gives a function that returns it. */
  async function survivesFullDisk(out, fill) {
    const last = join(copyOf(begun, out), 'last.safetensors');
    // A kill between a link and its rename leaves this.
    linkSync(last, `${last}.partial`);
    writeFileSync(join(out, 'film.partial'), '');
    let free = null;
    const onOutput = (text) => {
      if (text.startsWith('Data')) free = fill();
    };
    await expect(job(out, [], onOutput)).rejects.toThrow(
      /safetensors cannot be written: the disk is full\. .* The last good checkpoint is .*last\.safetensors\.$/,
    );
    expect(readFileSync(last).equals(readFileSync(join(begun, 'last.safetensors')))).toBe(true);
    expect(readdirSync(out).filter((name) => name.endsWith('.partial'))).toEqual(['film.partial']);
    free();
    await job(out);
    expectSameRun(out, whole);
  }

  test('a full disk leaves the last checkpoint whole, and the run goes on once there is room', async (context) => {
    const out = scratch();
    if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=24m', 'tmpfs', out]).status === 0) {
      const filler = join(out, 'filler');
      const fill = () => {
        expect(() => writeFileSync(filler, Buffer.alloc(24 << 20))).toThrow('ENOSPC');
        truncateSync(filler, statSync(filler).size - 500_000);
        return () => rmSync(filler);
      };
      return survivesFullDisk(out, fill).finally(() => spawnSync('umount', ['--lazy', out]));
    }
    // Without the right to mount, the device that is always full stands in.
    context.skip(!existsSync('/dev/full'));
    await survivesFullDisk(out, () => {
      symlinkSync('/dev/full', join(out, 'epoch-2.safetensors.partial'));
      return () => {};
    });
  });
});
