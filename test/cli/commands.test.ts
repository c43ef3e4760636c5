import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { usableKernels } from '../../node/host/backends/tensorflow/native.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { checkpointAt, jsonOf, refuses, succeeds, tandem } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles, shapePng } from '../support/scratch.ts';

runCommandsHere();

test.each(['train', 'eval', 'predict', 'data', 'models', 'bench', 'setup', 'doctor'])(
  '%s has help',
  async (command) => {
    expect((await succeeds([command, '--help'])).stdout).toMatch(`Usage: tandem ${command}`);
  },
);

test('models lists parameters at 1000 classes', async () => {
  expect(await jsonOf(['models'])).toContainEqual({ name: 'resnet50', parameters: 25_557_032, size: 224 });
});

describe('tandem data', () => {
  test('counts the splits and finds every problem', async () => {
    const root = scratch({
      ...(await shapeFiles('train/', 12)),
      ...(await shapeFiles('val/', 1)),
      'train/disc/cut.png': (await shapePng()).subarray(0, 99),
      'val/ring/a.txt': 'text',
    });
    expect(await jsonOf(['data', root])).toEqual({
      classes: ['cross', 'disc', 'ring'],
      train: 37,
      val: 3,
      problems: [
        { file: join(root, 'val/ring/a.txt'), problem: expect.stringMatching(/^is not a JPEG/) },
        { file: join(root, 'train/disc/cut.png'), problem: expect.stringMatching(/^is a damaged PNG/) },
      ],
    });
  });

  test("does not let a class's name steer the terminal", async () => {
    const { stdout } = await succeeds(['data', scratch({ 'a\x1b[2J/1.png': await shapePng() })]);
    expect(stdout).toContain('a\uFFFD[2J');
    expect(stdout).not.toContain('\x1b');
  });

  test('knows the generated images by name', async () => {
    const summary = await jsonOf(['data', 'generated-shapes'], { env: { TANDEM_CACHE: scratch() } });
    expect(summary).toEqual({ classes: ['cross', 'disc', 'ring', 'triangle'], train: 800, val: 200, problems: [] });
  });
});

describeWith(['tensorflow'], 'eval, predict and bench', () => {
  const run = {};
  beforeAll(async () => {
    run.data = scratch(await shapeFiles('', 7));
    run.out = scratch();
    await succeeds([
      'train',
      run.data,
      '--model',
      'mobilenetv2_100',
      '--size',
      '32x40',
      '--epochs',
      1,
      '--hold-out',
      0,
      '--out',
      run.out,
    ]);
    run.files = ['cross', 'disc', 'ring'].flatMap((name) =>
      readdirSync(join(run.data, name)).map((file) => join(run.data, name, file)),
    );
  });

  test.each([1, 4, 20, 64])('eval counts each image once at batch %i', async (batchSize) => {
    run.predicted ??= await jsonOf(['predict', run.out, ...run.files]);
    const ofTruth = run.predicted.map(({ file, predictions }) =>
      predictions.find(({ label }) => dirname(file).endsWith(label)),
    );
    const mean = (of) => ofTruth.reduce((sum, truth, i) => sum + of(truth, run.predicted[i]), 0) / 21;
    expect(await jsonOf(['eval', run.out, run.data, '--all', '--batch-size', batchSize])).toEqual({
      count: 21,
      loss: expect.closeTo(
        mean(({ probability }) => -Math.log(probability)),
        5,
      ),
      top1: mean((truth, { predictions }) => Number(truth === predictions[0])),
      top5: null,
      top1Interval: [expect.any(Number), expect.any(Number)],
      calibrationError: expect.any(Number),
      f1: expect.any(Number),
      confusion: expect.any(Array),
    });
  });

  test('predict answers the images that it can read, and names the others', async () => {
    const { stdout } = await refuses(
      ['predict', run.out, 'gone.jpg', run.files[0], '--json'],
      /gone.jpg does not exist/,
    );
    expect(JSON.parse(stdout).map(({ file }) => file)).toEqual([run.files[0]]);
  });

  test('a file of bare tensors needs --model', async () => {
    const bare = join(scratch(), 'bare.safetensors');
    writeFileSync(
      bare,
      encodeSafetensors({ tensors: checkpointAt(join(run.out, 'best.safetensors')).tensors, metadata: {} }),
    );
    await refuses(['predict', bare, run.files[0]], /Name its model with --model/);
    await refuses(
      ['predict', bare, run.files[0], '--model', 'resnet18'],
      /does not fit resnet18 \(missing: conv1.weight/,
    );
    const [{ predictions }] = await jsonOf([
      'predict',
      bare,
      run.files[0],
      '--model',
      'mobilenetv2_100',
      '--size',
      '32x40',
    ]);
    const [named] = await jsonOf(['predict', run.out, run.files[0]]);
    expect(predictions).toEqual(named.predictions.map((each) => ({ ...each, label: String(each.index) })));
  });

  test('a file that is no checkpoint is refused', async () => {
    await refuses(['eval', run.files[0], run.data], /is not a safetensors file/);
  });

  test('bench reports speed, memory and where it ran', async () => {
    const result = await jsonOf(['bench', '--size', 32, '--batch-size', 2, '--steps', 1, '--device', 'cpu']);
    expect(result).toEqual({
      imagesPerSecond: expect.any(Number),
      peakMemoryBytes: expect.any(Number),
      backend: 'tensorflow',
      device: expect.stringMatching(/^CPU/),
    });
  });
});

describeWith(['tensorflow'], 'setup and doctor', () => {
  test('without a runtime, commands say how to get one', async () => {
    const env = { TANDEM_CACHE: scratch() };
    await refuses(['bench', '--backend', 'tensorflow'], /Run "tandem setup"/, { env });
    expect(await tandem(['doctor'], { env })).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/ok +wasm .*NO +Runtime .*tandem setup/s),
    });
  });

  test('missing prerequisites are named before any download', async () => {
    await refuses(['setup'], /pip.*python3-pip\n.*npm.*\n.*g\+\+/, {
      env: { TANDEM_CACHE: scratch(), PATH: scratch(), CXX: '' },
    });
  });

  test('a folder without TensorFlow is refused', async () => {
    await refuses(['setup', '--tensorflow', scratch()], /does not hold TensorFlow's C library/, {
      env: { TANDEM_CACHE: scratch() },
    });
  });

  test.runIf(usableKernels().includes('avx2'))(
    'kernels that do not compile, or do not load, are done without',
    { tags: ['thorough'] },
    async () => {
      const compiler = join(scratch(), 'compiler');
      const script = `#!/bin/bash
      for word; do case $word in *kernels-avx512.so) exit 1;; *kernels-avx2.so) echo damaged > "$word"; exit;; esac; done
      exec ${process.env.CXX || 'g++'} "$@"`;
      writeFileSync(compiler, script, { mode: 0o755 });
      const env = { TANDEM_CACHE: scratch(), CXX: compiler };
      const { stdout, stderr } = await succeeds(['setup', '--tensorflow', dirname(installedRuntime().headers)], {
        env,
      });
      expect(stderr).toMatch(/kernels-avx512.so does not compile.*Going on without Tandem's CPU kernels/s);
      expect(stdout).toMatch(/^Ready: .*TensorFlow's kernels/);

      const bench = ['bench', '--model', 'nin', '--size', 67, '--batch-size', 2, '--steps', 1, '--device', 'cpu'];
      expect((await succeeds(bench, { env })).stderr).toMatch(/slower than it could be.*another compiler in CXX/);
      await refuses([...bench, '--backend', 'tensorflow'], /could not build Tandem's avx2/, {
        env: { ...env, TANDEM_CPU_KERNELS: 'avx2' },
      });
    },
  );

  test('a linked TensorFlow works after an interrupted setup, and a second setup keeps it', {
    tags: ['thorough'],
  }, async () => {
    const env = { TANDEM_CACHE: scratch({ 'staging/package/half-made': '' }) };
    const linked = join(scratch(), 'tensor,flow');
    symlinkSync(dirname(installedRuntime().headers), linked);
    expect((await succeeds(['setup', '--tensorflow', linked], { env })).stdout).toMatch(/^Ready: TensorFlow/);
    expect((await succeeds(['setup'], { env })).stderr).not.toMatch(/Building|Downloading/);
    expect(readFileSync(join(env.TANDEM_CACHE, 'runtime.json'), 'utf8')).toContain(linked);
    const { stdout } = await succeeds(['doctor'], { env });
    expect(stdout).toMatch(/ok +CPU +TensorFlow .* ran a convolution/);
    expect(stdout).toMatch(/(ok|NO) +libcudnn.so.9/);
  });
});

describeWith(['tensorflow', 'thorough', 'clang'], 'another compiler', () => {
  test('builds kernels that run', async () => {
    const env = { TANDEM_CACHE: scratch(), CXX: 'clang++' };
    const { stdout, stderr } = await succeeds(['setup', '--tensorflow', dirname(installedRuntime().headers)], { env });
    expect(stdout).toMatch(/^Ready: TensorFlow .* ran a convolution/);
    expect(stderr).not.toContain('warning:');
  });
});
