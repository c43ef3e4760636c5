// What --xla and --precision come to on each device. A stub library stands in for the driver, and nothing is compiled.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Command } from 'commander';
import koffi from 'koffi';
import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { addBackendFlags } from '../../node/arguments/flags.ts';
import { openBackend } from '../../node/backends/choose.ts';
import { terminal } from '../../node/terminal/terminal.ts';
import { describeWith } from '../support/needs.ts';
import { scratch } from '../support/scratch.ts';

vi.mock('../../node/backends/tensorflow/runtime.ts', () => ({
  recordedRuntime: () => ({ kind: 'cuda' }),
  installedRuntime: () => ({ kind: 'cuda' }),
}));
vi.mock('../../node/backends/tensorflow/cuda.ts', async (original) => ({
  ...(await original()),
  loadCudaLibraries: () => [],
}));
vi.mock('../../node/backends/tensorflow/native.ts', () => ({ chooseKernels: () => 'tensorflow' }));
vi.mock('../../node/backends/tensorflow/binding.ts', () => ({
  threadCount: () => 2,
  loadBinding: () => ({ TF_Version: '2', isUsingGpuDevice: () => true }),
}));
vi.mock('../../node/backends/tensorflow/session.ts', () => ({
  compileSession: async (_, __, ___, options) => options,
}));
vi.mock('../../src/backends/self-check.ts', () => ({ runRealKernels: async () => {} }));

/** A card's number is its compute capability. */
const DRIVER = `
  #include <cstdlib>
  #include <cstring>
  static const char* visible() { return getenv("CUDA_VISIBLE_DEVICES"); }
  extern "C" {
    int cuInit(unsigned) { return 0; }
    int cuDriverGetVersion(int* version) { *version = 12090; return 0; }
    int cuDeviceGetCount(int* count) { *count = (strlen(visible()) + 1) / 2; return 0; }
    int cuDeviceGet(int* device, int ordinal) { *device = visible()[2 * ordinal] - '0'; return 0; }
    int cuDeviceGetName(char* name, int, int) { strcpy(name, "Stub"); return 0; }
    int cuDeviceGetAttribute(int* value, int which, int device) { *value = which == 75 ? device : -1; return 0; }
  }`;

const open = (line) => {
  const command = addBackendFlags(new Command().exitOverride(), { trains: true });
  return openBackend(command.parse(line.split(' '), { from: 'user' }).opts(), 'mixed');
};

describeWith(['tensorflow'], 'the flags', () => {
  const held = [];
  beforeAll(() => {
    const library = join(scratch(), 'libcuda.so.1');
    const flags = ['-x', 'c++', '-', '-shared', '-fPIC', '-Wl,-soname,libcuda.so.1', '-o', library];
    execFileSync(process.env.CXX ?? 'g++', flags, { input: DRIVER });
    // Once loaded, it is found by its name.
    held.push(koffi.load(library));
  });
  beforeEach(() => void vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined));

  test.each([
    [
      '--device 8',
      true,
      'bfloat16',
      'compiled with XLA, mixed (bf16)',
      /^XLA is compiling the training step.*--no-xla/,
    ],
    ['--device 7', true, 'float16', 'compiled with XLA, mixed (fp16)', /^XLA/],
    ['--device 9,7', true, 'float16', 'compiled with XLA, mixed (fp16)', /^XLA/],
    ['--device 8,9 --no-xla', false, 'bfloat16', 'compiled, mixed (bf16)', /^cuDNN is timing/],
    ['--device cpu', false, 'bfloat16', 'compiled, mixed (bf16)', /^$/],
    ['--device cpu --xla', true, 'bfloat16', 'compiled with XLA, mixed (bf16)', /^XLA/],
  ])('%s has XLA %s and %s, and says so', async (line, xla, half, words, wait) => {
    const { backend, description } = await open(line);
    const options = await backend.compile();
    expect(options).toMatchObject({ xla, half });
    expect(description).toContain(words);

    const note = vi.spyOn(terminal, 'note').mockReset().mockReturnValue();
    for (const program of ['check', 'step']) options.onFirstRun?.(program);
    expect(note.mock.calls.join()).toMatch(wait);
    expect(note.mock.calls.length).toBeLessThan(2);
  });

  test.each(['--backend webgpu', '--backend wasm', '--mode eager'])('--xla is refused with %s', async (other) => {
    await expect(open(`--xla ${other}`)).rejects.toThrow(`--xla compiles TensorFlow's graphs, and ${other} has none`);
  });
});
