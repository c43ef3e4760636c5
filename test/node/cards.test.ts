// What --xla and --precision come to on each card and driver. A stub library stands in for the driver, and nothing is compiled.

import { Command } from 'commander';
import koffi from 'koffi';
import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { addBackendFlags } from '../../node/cli/arguments/flags.ts';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openBackend } from '../../node/host/backends/choose.ts';
import { loadStubDriver, stubLibrary } from '../support/driver.ts';
import { describeWith } from '../support/needs.ts';
import { scratch } from '../support/scratch.ts';

const machine = vi.hoisted(() => ({}));

vi.mock('../../node/host/backends/tensorflow/runtime.ts', () => ({
  recordedRuntime: () => machine.runtime,
  installedRuntime: () => machine.runtime,
}));
vi.mock('../../node/host/backends/tensorflow/cuda.ts', async (original) => ({
  ...(await original()),
  loadCudaLibraries: () => [],
  cudnnVersion: () => machine.cudnn,
}));
vi.mock('../../node/host/backends/tensorflow/native.ts', () => ({
  chooseKernels: () => 'tensorflow',
  processorFeatures: () => [],
}));
vi.mock('../../node/host/backends/tensorflow/binding.ts', () => ({
  threadCount: () => 2,
  loadBinding: () => ({ TF_Version: '2', isUsingGpuDevice: () => process.env.CUDA_VISIBLE_DEVICES !== '52' }),
}));
vi.mock('../../node/host/backends/tensorflow/session.ts', () => ({
  compileSession: async (_, __, ___, options) => options,
}));
vi.mock('../../node/host/backends/tensorflow/eager.ts', () => ({ openEagerTensorFlow: () => ({}) }));
vi.mock('../../node/host/backends/tensorflow/probe.ts', () => ({
  probeRuntime: () => ({ hasCrashed: machine.xla === 'aborts', detail: 'PTX version 8.8 does not support it' }),
}));
vi.mock('../../src/backends/self-check.ts', () => ({
  async runRealKernels({ xla }) {
    const fate = xla ? machine.xla : machine.own;
    if (fate === 'aborts') machine.hasAborted = true;
    if (fate) throw new Error(fate);
  },
}));

const TENSORFLOW = `
  static bool allowed = true;
  namespace tsl { void enable_tensor_float_32_execution(bool wanted) { allowed = wanted; } }
  extern "C" bool AllowsTf32() { return allowed; }`;
const NO_MODULE = 'CUDA_ERROR_INVALID_HANDLE';

const open = (line, precision = 'mixed') => {
  const command = addBackendFlags(new Command().exitOverride(), { trains: true });
  return openBackend(command.parse(line.split(' '), { from: 'user' }).opts(), precision);
};

describeWith(['tensorflow'], 'a described card', () => {
  let [tensorflow, note, warn] = [];
  beforeAll(() => {
    loadStubDriver();
    machine.runtime = { kind: 'cuda', libraries: [stubLibrary(scratch(), 'libtensorflow_stub.so', TENSORFLOW)] };
    tensorflow = koffi.load(machine.runtime.libraries[0]);
  });
  beforeEach(() => {
    Object.assign(machine, { cudnn: 91_002, xla: null, own: null, hasAborted: false });
    for (const name of ['CUDA_VISIBLE_DEVICES', 'STUB_CUDA', 'NVIDIA_TF32_OVERRIDE', 'TF_XLA_FLAGS'])
      vi.stubEnv(name, undefined);
    [note, warn] = ['note', 'warn'].map((name) => vi.spyOn(terminal, name).mockReset().mockReturnValue());
  });

  test.each([
    [
      '--device 80',
      true,
      'bfloat16',
      'compiled with XLA, mixed (bf16)',
      /^XLA is compiling the training step.*--no-xla/,
    ],
    ['--device 70', true, 'float16', 'compiled with XLA, mixed (fp16)', /^XLA/],
    ['--device 90,75', true, 'float16', 'compiled with XLA, mixed (fp16)', /^XLA/],
    ['--device 80,90 --no-xla', false, 'bfloat16', 'compiled, mixed (bf16)', /^cuDNN is timing/],
    ['--device cpu', false, 'bfloat16', 'compiled, mixed (bf16)', /^$/],
    ['--device cpu --xla', true, 'bfloat16', 'compiled with XLA, mixed (bf16)', /^XLA/],
  ])('%s has XLA %s and %s, and says so', async (line, xla, half, words, wait) => {
    const { backend, description } = await open(line);
    const options = await backend.compile({ programs: {} });
    expect(options).toMatchObject({ xla, half });
    expect(description).toContain(words);

    for (const program of ['check', 'step']) options.onFirstRun?.(program);
    expect(note.mock.calls.join()).toMatch(wait);
    expect(note.mock.calls.length).toBeLessThan(2);
    expect(warn).not.toHaveBeenCalled();
  });

  test.each(['--backend webgpu', '--backend wasm', '--mode eager'])('--xla is refused with %s', async (other) => {
    await expect(open(`--xla ${other}`)).rejects.toThrow(/^"xla" compiles TensorFlow's graphs, and .* has none/);
  });

  test("an H100 whose driver cannot compile TensorFlow's kernels gets XLA's, and eager mode the reason", async () => {
    vi.stubEnv('STUB_CUDA', '12040');
    machine.own = NO_MODULE;
    expect((await open('--device 90 --no-xla')).description).toContain('with XLA');
    expect(warn.mock.calls.join()).toMatch(/^Going on with XLA, because on sm_90 .*driver 555 or later.*CUDA 12\.4\.$/);
    vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
    await expect(open('--device 90 --mode eager')).rejects.toThrow(/driver 555.*Try \{ mode: "compiled" \}/);
  });

  test('a card on which XLA would abort goes without, and is told of the wait', async () => {
    machine.xla = 'aborts';
    expect((await open('--device 107')).backend.xla).toBe(false);
    expect(machine.hasAborted).toBe(false);
    expect(warn.mock.calls.join()).toMatch(/^Going on without XLA, because on sm_107 .*PTX version 8\.8/);
    expect(note.mock.calls.join()).toMatch(/the driver compiles each kernel at its first use/);
    expect(process.env).toMatchObject({ CUDA_MODULE_LOADING: 'LAZY', CUDA_CACHE_MAXSIZE: '4294967295' });
  });

  test('a B200 keeps XLA where it compiles', async () => {
    expect((await open('--device 100')).backend.xla).toBe(true);
    expect(warn).not.toHaveBeenCalled();
  });

  test.each([
    ['--device 70', { cudnn: 92_900 }, /cuDNN 9\.29 has no kernels for sm_70\. Run "tandem setup --cuda"/],
    ['--device 52', {}, /sm_52 is too old for TensorFlow\. Use \{ backend: "webgpu" \}/],
    ['--device 86', { xla: 'no ptxas', own: NO_MODULE }, /XLA's kernels fail \(no ptxas\), and .* fail \(CUDA_ERROR/],
  ])('%s with %j is refused', async (line, facts, message) => {
    Object.assign(machine, facts);
    await expect(open(line)).rejects.toThrow(message);
  });

  test("fp32 is called TF32 where it is, and NVIDIA's switch reaches TensorFlow", async () => {
    const described = async (card) => {
      vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
      return [
        (await open(`--device ${card}`, 'fp32')).description.split('XLA, ')[1],
        tensorflow.func('bool AllowsTf32()')(),
      ];
    };
    expect(await described(75)).toEqual(['fp32', true]);
    expect(await described(80)).toEqual(['fp32 (as TF32; NVIDIA_TF32_OVERRIDE=0 turns that off)', true]);
    vi.stubEnv('NVIDIA_TF32_OVERRIDE', '0');
    expect(await described(80)).toEqual(['fp32', false]);
  });
});
