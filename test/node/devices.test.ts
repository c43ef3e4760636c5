// Which cards a process takes, and what it says of them. The driver and TensorFlow are stood in for.

import { Command } from 'commander';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { addBackendFlags } from '../../node/cli/arguments/flags.ts';
import { run as doctor } from '../../node/cli/commands/doctor.ts';
import { openBackend } from '../../node/host/backends/choose.ts';
import { replicaCount } from '../../node/host/backends/devices.ts';
import { explainBindingError } from '../../node/host/backends/tensorflow/binding.ts';
import { openBackendInJob } from '../../node/host/mpi/backend.ts';
import { devicesOf } from '../../node/host/mpi/device.ts';
import { NO_JOB } from '../../node/host/mpi/job.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { planRun } from '../../src/train/run/run.ts';
import { UserError } from '../../src/util/errors.ts';
import { shapesDataset } from '../support/runs.ts';

const machine = vi.hoisted(() => ({}));

vi.mock('../../node/host/backends/tensorflow/runtime.ts', () => ({
  NATIVE_SOURCES: 'native',
  recordedRuntime: () => ({ kind: 'cuda' }),
  installedRuntime: () => ({ kind: 'cuda' }),
}));
vi.mock('../../node/host/backends/tensorflow/cuda.ts', () => ({
  hasDriver: () => machine.cards > 0,
  loadCudaLibraries: () => [],
  cudnnVersion: () => 92_900,
  cardIds: () => process.env.CUDA_VISIBLE_DEVICES.split(','),
  // As the driver does, it reads the list as far as the first card that is not there.
  askDriver() {
    const ids = process.env.CUDA_VISIBLE_DEVICES?.split(',') ?? [...Array(machine.cards).keys()];
    const end = ids.findIndex((id) => !(id >= 0 && id < machine.cards));
    const gpus = ids.slice(0, end < 0 ? undefined : end).map(() => ({ name: 'A100', capability: 80 }));
    return gpus.length > 0 ? { gpus, version: 12_090 } : { failure: 'no such GPU' };
  },
}));
vi.mock('../../node/host/backends/tensorflow/binding.ts', async (original) => ({
  ...(await original()),
  loadBinding: (_, cores) => Object.assign(machine, { cores }) && { TF_Version: '2', isUsingGpuDevice: () => true },
}));
vi.mock('../../node/host/backends/tensorflow/session.ts', () => ({ compileSession: async (_, __, names) => names }));
vi.mock('../../node/host/backends/tensorflow/native.ts', () => ({
  chooseKernels: () => 'tensorflow',
  processorFeatures: () => [],
}));
vi.mock('../../src/backends/self-check.ts', () => ({ runRealKernels: async () => {} }));
vi.mock('../../node/host/backends/tensorflow/self-test.ts', async (original) => ({
  ...(await original()),
  tryWay: async (_, { device }) => [{ works: String(device) !== machine.broken, detail: 'fp32' }],
}));

const printed = { stdout: '', stderr: '' };

beforeEach(() => {
  Object.assign(machine, { cards: 4, broken: null });
  vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
  for (const stream of ['stdout', 'stderr']) {
    printed[stream] = '';
    vi.spyOn(process[stream], 'write').mockImplementation((text) =>
      Object.assign(printed, { [stream]: printed[stream] + text }),
    );
  }
  return () => {
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
    process.exitCode = undefined;
  };
});

const flagsOf = (...args) => addBackendFlags(new Command().exitOverride()).parse(args, { from: 'user' }).opts();
const open = async (args, place) => openBackend(flagsOf(...args), 'fp32', place);
const secondOfTwo = { rankOnHost: 1, ranksOnHost: 2, cores: 40 };

describe('--device', () => {
  test.each([
    ['auto', 'auto', 1],
    ['CPU', 'cpu', 1],
    ['2', 2, 1],
    ['3, 0,1', [3, 0, 1], 3],
    ['cpu,cpu', ['cpu', 'cpu'], 2],
  ])('%j is %j', (text, expected, replicas) => {
    const { device } = flagsOf('--device', text);
    expect([device, replicaCount(device)]).toEqual([expected, replicas]);
  });

  test.each([
    [['0,1,00'], /GPU 0 is named twice/],
    [['cpu,0'], /CPU cannot share a batch with GPUs/],
    [['0,'], /such as 0,1,2,3/],
    [['auto,auto'], /such as 0,1,2,3/],
    [['0,1', '--mode', 'eager'], /"eager" \} runs on one device/],
    [['cpu,cpu', '--backend', 'wasm'], /"wasm" \} runs on one device/],
    [['0,1', '--backend', 'webgpu'], /WebGPU takes the fastest adapter/],
    [['1,7,2'], /GPUs 1, 7, 2 cannot be used: the NVIDIA driver sees no GPU 7/],
  ])('%j is refused', async (args, message) => {
    await expect(open(['--device', ...args])).rejects.toThrow(message);
  });

  test('a card that the automatic plan has timed is the one that its run gets', async () => {
    const devices = devicesOf(NO_JOB, flagsOf('--device', '1'));
    const { backend, precision } = await devices.openMachine();
    const { plan } = planRun(
      resolveSettings({ model: 'mobilenet0.25', size: [32, 32], precision }, 6),
      await shapesDataset(2),
    );
    expect(await devices.openDevice(plan)).toMatchObject({
      backend,
      description: expect.stringMatching(/^GPU 1 .*mixed/),
    });
  });

  test('numbers count among the visible cards, and the others are hidden', async () => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', '1,2,3');
    await expect(open(['--device', '0,3'])).rejects.toThrow('CUDA_VISIBLE_DEVICES="1,2,3" hides GPU 3');
    const { backend, isGpu } = await open(['--device', '2,0']);
    expect([process.env.CUDA_VISIBLE_DEVICES, backend.device, isGpu]).toEqual(['3,1', 'GPUs 2, 0 (A100)', true]);
    expect(await backend.compile({ programs: {} })).toEqual(['/device:GPU:0', '/device:GPU:1']);
  });
});

describe('a rank among several on its host', () => {
  test.each([
    [undefined, '1'],
    ['2,3', '3'],
    ['2', '2'],
  ])('with CUDA_VISIBLE_DEVICES=%s takes card %s, and its own cores', async (visible, expected) => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', visible);
    const { workers } = await open([], secondOfTwo);
    expect([process.env.CUDA_VISIBLE_DEVICES, machine.cores, workers]).toEqual([expected, 40, 38]);
  });

  test('stops where the cards are too few', async () => {
    machine.cards = 1;
    await expect(open([], secondOfTwo)).rejects.toThrow(/2 ranks needs a GPU of its own, and GPU 1 cannot be used/);
  });

  test('takes the CPU on a host without a driver, and says so', async () => {
    machine.cards = 0;
    expect(await open([], secondOfTwo)).toMatchObject({ isGpu: false, workers: 5 });
    expect(printed.stderr).toMatch('no GPU can use it');
  });

  test.each([
    ['2', [], ['2'], true],
    [undefined, ['--device', '0,1'], ['1', '2'], true],
    ['2', [], ['3'], false],
  ])(
    'that sees %s, with %j, beside one on cards %j, is warned of sharing: %s',
    async (visible, args, cards, isShared) => {
      vi.stubEnv('CUDA_VISIBLE_DEVICES', visible);
      const member = { host: 'a', binding: '', boundCores: 64, hostCores: 64 };
      const gather = async (own) => [Array.isArray(own) ? cards : own, own];
      const job = { ranks: { rank: 1, size: 2, gather }, members: [member, { ...member }] };
      await openBackendInJob(job, flagsOf(...args), 'fp32');
      expect(printed.stderr.includes('Ranks 0 and 1 share a GPU on a')).toBe(isShared);
    },
  );
});

describe('the self-test', () => {
  test.each([
    [3, null, ['0', '1', '2', '0,1,2'], /All agree.\n$/],
    [2, '0,1', ['0', '1', '0,1'], /NO +--device 0,1 .*2 checks failed/s],
    [1, null, ['0'], /NCCL was not tested/],
    [0, null, ['cpu', 'cpu,cpu'], /No GPU was tested: no such GPU/],
  ])('with %i cards, of which %s fail, tries %j', async (cards, broken, devices, summary) => {
    Object.assign(machine, { cards, broken });
    await doctor({ selfTest: true });
    expect([...new Set(printed.stdout.match(/(?<=--device )\S+/g))]).toEqual(devices);
    expect(printed.stdout).toMatch(summary);
    expect(process.exitCode).toBe(broken ? 1 : undefined);
  });
});

test.each([
  'OOM when allocating tensor with shape[256,56,56,256] and type float',
  '2 root error(s) found.\n  (0) RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes. [[cluster_0/xla_compile]]',
  'Failed to allocate request for 1.53GiB (1644167168B) on device ordinal 1',
  'SameWorkerRecvDone unable to allocate output tensor. Key: ',
  'No algorithm worked!  Error messages: Allocating 9 bytes exceeds the memory limit of 8 bytes.',
  'Dst tensor is not initialized.',
  'CUDA_ERROR_OUT_OF_MEMORY',
])('%j becomes advice that fits the work', (message) => {
  const advice = (work) => explainBindingError(new Error(`Session fail to run with error: ${message}`), work);
  expect(advice({ trains: true, couldBeMixed: true, isGpu: true })).toBeInstanceOf(UserError);
  expect(advice({ trains: true, couldBeMixed: true, isGpu: true }).message).toMatch(
    /^The GPU ran out of memory.*"accumulate".*\{ precision: "mixed" \}.*"batchSize".*nvidia-smi/s,
  );
  expect(advice({}).message).toBe('The device ran out of memory. Use a smaller "batchSize" or "size".');
});
