import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkpointAt, jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { SHAPES } from '../support/runs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

runCommandsHere();

const SMALL = ['--model', SHAPES.model, '--size', SHAPES.size[0], '--batch-size', SHAPES.batchSize];
const NO_ADAPTER = { VK_ICD_FILENAMES: join(scratch(), 'none.json'), VK_DRIVER_FILES: join(scratch(), 'none.json') };
const data = scratch(await shapeFiles('', 8));

test('with nothing set up, auto trains on wasm, and says why', async () => {
  const out = scratch();
  const env = { TANDEM_CACHE: scratch() };
  const { stderr } = await succeeds(['train', data, ...SMALL, '--epochs', 1, '--device', 'cpu', '--out', out], { env });
  expect(stderr).toMatch(/warning: Using WebAssembly/);
  expect(stderr).toMatch(/Device +CPU \(WebAssembly.*\nBecause +no TensorFlow \(.*not set up.*tandem setup/);
  const [{ predictions }] = await jsonOf(['predict', out, join(data, 'disc/0.png'), '--backend', 'wasm'], { env });
  expect(predictions).toHaveLength(3);
});

test('in eager mode, a run that diverges names the layer', async () => {
  const flags = ['--backend', 'wasm', '--mode', 'eager', '--optimizer', 'sgd', '--lr', 1e30, '--out', scratch()];
  await refuses(
    ['train', data, ...SMALL, ...flags],
    /first appeared in .* (conv1|bn1|layer\d\.\d\.\w+)\b.*checkpoint/s,
  );
});

test.each([
  [['--backend', 'webgpu', '--device', 'cpu'], /--device chooses among the CPU and CUDA GPUs/],
  [['--backend', 'wasm', '--device', 0], /--backend wasm runs on the CPU/],
  [['--backend', 'wasm', '--precision', 'mixed'], /--precision mixed needs --backend tensorflow or webgpu/],
  [['--backend', 'wasm', '--mode', 'eager', '--profile'], /--profile .* --backend webgpu/],
  [['--precision', 'fp8'], /--precision cannot be "fp8"/],
])('bench %j is refused', async (flags, message) => {
  await refuses(['bench', ...SMALL, ...flags], message);
});

test.runIf(process.platform === 'linux')('webgpu without an adapter is refused, not run elsewhere', async () => {
  await refuses(['bench', '--backend', 'webgpu'], /^error: WebGPU cannot be used: .*no WebGPU adapter/, {
    env: NO_ADAPTER,
  });
});

describeWith(['webgpu'], 'on webgpu', () => {
  const ON_WEBGPU = [...SMALL, '--backend', 'webgpu', '--no-tune'];

  test('a run trains, and resumes bit for bit with the kernels that it began with', {
    tags: ['thorough'],
  }, async () => {
    const [whole, parts, env] = [scratch(), scratch(), { TANDEM_CACHE: scratch() }];
    const flags = [...ON_WEBGPU, '--epochs', 1, '--hold-out', 0];
    await succeeds(['train', data, ...flags, '--out', whole], { env });
    await succeeds(['train', data, ...flags, '--out', parts, '--stop-after', 1], { env });
    await succeeds(['train', '--resume', parts, '--backend', 'webgpu'], { env });
    expect(readdirSync(env.TANDEM_CACHE)).toEqual([]);
    const [expected, actual] = [whole, parts].map((run) => readFileSync(join(run, 'best.safetensors')));
    expect(actual.equals(expected)).toBe(true);
    expect(Object.keys(checkpointAt(join(parts, 'last.safetensors')).training.kernels.variants).length).toBeGreaterThan(
      30,
    );
  });

  test('bench --profile lists time and GFLOP/s per kernel', { tags: ['thorough'] }, async () => {
    const { stdout } = await succeeds(['bench', ...ON_WEBGPU, '--steps', 1, '--profile']);
    expect(stdout).toMatch(/^kernel +calls +ms +share +GFLOP\/s +GB\/s\n/);
    expect(stdout).toMatch(/^conv filter gradient 3×3 pad 1 \[8, 8, 8, 64\]→64 +4 +[\d.]+ +[\d.]+% +[\d.]+ +[\d.]+$/m);
  });
});
