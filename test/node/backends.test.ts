// The order in which `--backend auto` tries hardware. What the machine has is stood in for.

import { beforeEach, expect, test, vi } from 'vitest';
import { openBackend } from '../../node/host/backends/choose.ts';
import { tuningCache } from '../../node/host/backends/webgpu/tuning-cache.ts';
import { UserError } from '../../src/util/errors.ts';
import { AS_FLAGS, inWords } from '../../src/util/wording.ts';
import { scratch } from '../support/scratch.ts';

const machine = vi.hoisted(() => ({}));

vi.mock('../../node/host/backends/tensorflow/runtime.ts', () => ({
  recordedRuntime: () => machine.runtime,
  installedRuntime() {
    if (!machine.runtime) throw new UserError('not-set-up', 'not set up.');
    return machine.runtime;
  },
}));
vi.mock('../../node/host/backends/tensorflow/open.ts', () => ({
  tryCuda: async () =>
    machine.hasCuda ? { name: 'tensorflow', device: 'GPU 0', isGpu: true } : { failure: 'no driver' },
  openTensorFlow: async () => ({ name: 'tensorflow', device: 'CPU' }),
}));
vi.mock('../../node/host/backends/webgpu/probe.ts', () => ({
  probeForCard: () => machine.adapter ?? { failure: 'no adapter' },
}));
vi.mock('../../node/host/backends/webgpu/dawn.ts', () => ({ sharedDawn: async () => machine.adapter }));
vi.mock('../../node/host/backends/wasm.ts', () => ({ openWasm: async () => ({ name: 'wasm', device: 'wasm' }) }));

const [CUDA, CPU] = [{ kind: 'cuda' }, { kind: 'cpu' }];
const [CARD, SOFTWARE] = [{ name: 'card' }, { name: 'llvmpipe', isSoftware: true }];

beforeEach(() => {
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  return () => vi.restoreAllMocks();
});

test.each([
  [{ runtime: CUDA, hasCuda: true, adapter: CARD }, 'auto', 'GPU 0', undefined],
  [{ runtime: CUDA, adapter: CARD }, 'auto', 'card', 'no CUDA (no driver)'],
  [{ adapter: CARD }, 'auto', 'card', 'no CUDA (it is not set up)'],
  [{ runtime: CPU, adapter: SOFTWARE }, 'auto', 'CPU', expect.stringMatching(/no WebGPU \(.*software/)],
  [{ adapter: SOFTWARE }, 'auto', 'wasm', expect.stringMatching(/no CUDA.*no WebGPU.*no TensorFlow \(not set up\)/)],
  [{ runtime: CUDA, hasCuda: true, adapter: CARD }, 'cpu', 'CPU', undefined],
])('with %j and --device %s, auto takes %s', async (has, device, expected, reason) => {
  Object.assign(machine, { runtime: null, hasCuda: false, adapter: null }, has);
  const opened = await openBackend({ backend: 'auto', mode: 'compiled', device }, 'fp32');
  expect([opened.backend.device, opened.reason && inWords(opened.reason, AS_FLAGS)]).toEqual([expected, reason]);
});

test.runIf(process.platform === 'linux')('auto spares itself the probe only where /dev shows no GPU', async () => {
  const { lacksGpuDevice } = await vi.importActual('../../node/host/backends/webgpu/probe.ts');
  const lacks = (...names) => lacksGpuDevice(scratch(Object.fromEntries(names.map((name) => [name, '']))));
  // A virtual machine's display has no render node.
  expect([lacks('null', 'nvme0'), lacks('null', 'dri/card0')]).toEqual([true, true]);
  for (const device of ['dri/renderD128', 'nvidia0', 'dxg']) expect(lacks('null', device), device).toBe(false);
  expect(lacks()).toBe(false);
});

test('tuned kernels are cached per adapter', async () => {
  vi.stubEnv('TANDEM_CACHE', scratch());
  await tuningCache('one').write({ conv: 'staged64x64' });
  expect([await tuningCache('one').read(), await tuningCache('other').read()]).toEqual([{ conv: 'staged64x64' }, {}]);
});
