// A job that is killed without warning, and run again with the same command line.

import { existsSync, mkdirSync, readdirSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { hash, Random } from '../../src/util/random.ts';
import { succeeds, tandem } from '../support/command.ts';
import { differences, expectSameRun, newFolder, readJson, untimed } from '../support/folders.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { TINY } from '../support/tiny-models.ts';

runCommandsHere();

const KILLS = IS_THOROUGH ? 20 : 4;
const [EPOCHS, STEPS_PER_EPOCH] = [IS_THOROUGH ? 6 : 4, 6];
const FLAGS = [
  ...[...TINY, '--workers', 0, '--dropout', 0.2],
  ...['--epochs', EPOCHS, '--batch-size', 4, '--chainer-log', 'log', '--log-interval', 1],
];
const KEEPING = ['--keep-last', 2, '--keep-weights', 'weights-{epoch}', '--keep-state', 'state-{epoch}'];
const halfSaved = (out) => readdirSync(out).filter((name) => name.endsWith('.safetensors.partial'));

/** Each of these says when to kill, by `onOutput` or by watching `out`. `steps` is how far a process may get. */
const MOMENTS = {
  anywhere(random, steps) {
    const [line, delay] = [random.below(steps + 1), random.uniform(0, 60)];
    let isSet = false;
    return {
      async onOutput(child, { stderr }) {
        if (isSet || (stderr.match(/images\/s$/gm) ?? []).length < line) return;
        isSet = true;
        await setTimeout(delay);
        child.kill('SIGKILL');
      },
    };
  },

  // The process is frozen first, since a save may be over by the time that it is heard of.
  inSave(random, steps, out) {
    const name = ['last', 'last', 'state', 'best|weights'][random.below(4)];
    let [child, early] = [undefined, name === 'last' ? random.below(3 * steps) : random.below(steps)];
    const watcher = watch(out, (_, file) => {
      if (!child || !new RegExp(`^(${name}).*partial$`).test(file) || early-- > 0) return;
      child.kill('SIGSTOP');
      child.kill(existsSync(join(out, file)) ? 'SIGKILL' : 'SIGCONT');
    });
    return { onOutput: (running) => (child = running), close: () => watcher.close() };
  },
};

describeWith(['tensorflow'], 'SIGKILL', () => {
  const whole = {};
  const command = (out, ...more) => ['train', whole.data, ...FLAGS, ...KEEPING, '--out', out, ...more];
  const job = (out) => command(out, '--resume', 'auto', '--save-every', '0.001s');
  beforeAll(async () => {
    whole.data = scratch(await shapeFiles('', 10));
    whole.out = newFolder();
    await succeeds(command(whole.out));
  });

  async function finish(out) {
    await succeeds(job(out));
    expectSameRun(out, whole.out);
    const names = readdirSync(whole.out).sort();
    const left = readdirSync(out).filter((name) => !name.startsWith('earlier'));
    expect(left.sort()).toEqual(names);
    for (const name of names.filter((each) => /^(state|weights)-/.test(each)))
      expect(differences(join(out, name), join(whole.out, name))).toEqual([]);
    expect(untimed(readJson(out, 'log'))).toEqual(untimed(readJson(whole.out, 'log')));
  }

  /** With `isChained`, a run is killed again and again until it happens to finish. */
  async function killAndCompare(isChained) {
    const random = new Random(hash('kills', Number(isChained)));
    const steps = isChained ? 3 : EPOCHS * STEPS_PER_EPOCH;
    const left = [];
    let out = null;
    while (left.length < KILLS) {
      out ??= newFolder();
      mkdirSync(out, { recursive: true });
      const isAimed = left.length % 2 === 1;
      const { onOutput, close } = (isAimed ? MOMENTS.inSave : MOMENTS.anywhere)(random, steps, out);
      const { status, stderr } = await tandem(job(out), { onOutput });
      close?.();
      expect([null, 0], stderr).toContain(status);
      if (status === null) left.push(halfSaved(out));
      if (isChained && status === null && left.length < KILLS) continue;
      await finish(out);
      out = null;
    }
    console.log(`Kills inside a save: ${left.flat().join(', ')}`);
    expect(left.flat().length).toBeGreaterThanOrEqual(IS_THOROUGH ? 3 : 1);
    expect(Math.max(...left.map((names) => names.length))).toBe(1);
  }

  test(`${KILLS} times over, in saves too, changes no weight, no log row and no kept file`, () => killAndCompare(true));
  test(`nor does one kill in each of ${KILLS} runs`, { tags: ['thorough'] }, () => killAndCompare(false));
});

test.runIf(process.platform === 'linux')(
  'a command that was relaunched for its C++ library dies with its parent',
  async () => {
    const runtime = { kind: 'linked', libraries: ['none'], headers: '', preload: 'libm.so.6' };
    const env = { TANDEM_CACHE: scratch({ 'runtime.json': JSON.stringify(runtime) }) };
    const data = scratch(await shapeFiles('', 4));
    const onOutput = (child, { stderr }) => stderr.includes('Folder') && child.kill('SIGKILL');
    // The output ends only when both processes have.
    const args = ['train', data, ...FLAGS, '--backend', 'wasm', '--out', newFolder()];
    const { status, stdout } = await tandem(args, { env, onOutput });
    expect(status).toBeNull();
    expect(stdout).not.toContain('Finished');
  },
);
