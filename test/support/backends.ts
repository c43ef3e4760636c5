import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { openEagerWasm } from '../../node/host/backends/eager-wasm.ts';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { usableKernels } from '../../node/host/backends/tensorflow/native.ts';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { compileSession } from '../../node/host/backends/tensorflow/session.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { openDawn } from '../../node/host/backends/webgpu/dawn.ts';
import { openEagerWebGpu } from '../../src/backends/eager/webgpu.ts';
import { openWebGpu } from '../../src/backends/webgpu/backend.ts';
import { STRIPS } from '../../src/backends/webgpu/kernels/depthwise.ts';
import { SPREADS } from '../../src/backends/webgpu/kernels/reduction.ts';
import { SHARES } from '../../src/backends/webgpu/kernels/rows.ts';
import { TILINGS } from '../../src/backends/webgpu/kernels/tilings.ts';
import { programSet } from '../../src/graph/program.ts';
import { openInBrowser } from './browser/open.ts';
import { describeWith, IS_THOROUGH, skipForCost } from './needs.ts';

// lavapipe then compiles in under half the time, which is most of what small shapes cost.
Object.assign(process.env, { GALLIVM_PERF: 'nopt', LP_NATIVE_VECTOR_WIDTH: IS_THOROUGH ? '256' : '128' });

/** Opens a back end on a device of its own, which is destroyed when the back end is closed. */
export async function onDawn(open, lowered) {
  const gpu = await openDawn(lowered);
  if (typeof gpu === 'string') throw new Error(gpu);
  const backend = await open(gpu);
  return Object.assign(backend, { gpu, close: () => gpu.device.destroy() });
}

export const onCpu = (options, device = 'cpu') => openTensorFlow(installedRuntime(), device, 'compiled', options);

/** The CPU under a name that the lowering takes for a card's, so that it runs a card's graph with its own kernels. */
export function asForCuda(options) {
  const binding = loadBinding(installedRuntime());
  return { ...options, compile: (set) => compileSession(binding, set, ['/cpu:0'], options) };
}

/** The CPU's kernels but for this processor's best, which plain `tensorflow` has. */
export const OTHER_CPU_KERNELS = usableKernels()
  .slice(1)
  .map((cpuKernels) => ({
    name: `tensorflow with ${cpuKernels}'s kernels`,
    needs: ['tensorflow'],
    open: () => onCpu({ cpuKernels }),
  }));

/**
 * Every way to run a program. The contract suites run on each. A software adapter takes up to a second to compile a
 * shader, so an entry may run `only` the tests with some tags, or all `except` those. The others show as skipped.
 * vitest.config.ts lists the tags. `isEager` marks the eager ones in this process.
 */
export const BACKENDS = [
  { name: 'tensorflow', needs: ['tensorflow'], open: () => onCpu() },
  ...OTHER_CPU_KERNELS,
  { name: 'tensorflow with XLA', needs: ['tensorflow'], only: ['xla'], open: () => onCpu({ xla: true }) },
  { name: 'webgpu', needs: ['webgpu'], except: ['slow-webgpu'], open: () => onDawn(openWebGpu) },
  {
    name: 'eager tensorflow',
    needs: ['tensorflow'],
    isEager: true,
    open: () => openTensorFlow(installedRuntime(), 'cpu', 'eager'),
  },
  { name: 'eager wasm', needs: ['eager'], isEager: true, open: () => openEagerWasm() },
  { name: 'wasm', needs: [], open: () => openWasm(1) },
  {
    name: 'eager webgpu',
    needs: ['webgpu', 'eager'],
    except: ['slow-eager-webgpu'],
    isEager: true,
    open: () => onDawn(openEagerWebGpu),
  },
  { name: 'webgpu in Chromium', needs: ['browser'], only: ['chromium'], open: () => openInBrowser('webgpu') },
  {
    name: 'wasm in Chromium',
    needs: ['browser'],
    only: ['chromium'],
    open: () => openInBrowser('wasm', { isIsolated: true }),
  },
  {
    name: 'eager webgpu in Chromium',
    needs: ['browser', 'thorough'],
    only: ['chromium'],
    open: () => openInBrowser('eager webgpu'),
  },
];

export const backendsNamed = (...names) => names.map((name) => BACKENDS.find((entry) => entry.name === name));

export const onlyIfThorough = (entry) => ({ ...entry, needs: [...entry.needs, 'thorough'] });

const { staged64x64, acrossGroups, sharedRows4x4, ...otherTilings } = TILINGS;

/**
 * Each variant of WebGPU's kernels, with the tags of the cases that reach all of its paths. Groups and split sums are the
 * same code in every tiling, so one of each kind has those.
 */
export const VARIANTS = [
  [{ staged64x64, acrossGroups, sharedRows4x4 }, ['tilings', 'tiling-kinds']],
  [otherTilings, ['tilings']],
  [STRIPS, ['strips']],
  [SPREADS, ['spreads']],
  [SHARES, ['shares']],
].flatMap(([variants, only]) =>
  Object.keys(variants).map((variant) => ({
    name: `webgpu with ${variant}`,
    needs: ['webgpu'],
    only,
    open: () => onDawn((gpu) => openWebGpu(asHardware(gpu), { choose: preferring(variant) })),
  })),
);

/** So that a software adapter runs the very shaders that a GPU would. */
export function asHardware(gpu) {
  return Object.assign(gpu, { isSoftware: false });
}

function preferring(wanted) {
  return ({ variants }) => (variants.includes(wanted) ? wanted : variants.at(-1));
}

/**
 * `body` is given a function that compiles programs, which are disposed of when the test ends, and an object that
 * has the `backend` while the tests run.
 */
export function onEveryBackend(title, body, entries = BACKENDS) {
  for (const { name, needs, only, except, open } of entries) {
    describeWith(needs, `${title} on ${name}`, () => {
      skipForCost({ only, except });
      const opened = {};
      beforeAll(async () => {
        opened.backend = await open();
      });
      afterAll(() => opened.backend?.close?.());
      const compile = async (...set) => {
        const compiled = await opened.backend.compile(programSet(...set));
        onTestFinished(() => compiled.dispose());
        return compiled;
      };
      body(compile, opened);
    });
  }
}
