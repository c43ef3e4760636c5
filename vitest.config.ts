import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

/** A back end that is slow to compile runs tests by these. See test/support/backends.ts. */
const TAGS = {
  thorough: 'Runs only with TANDEM_TEST_THOROUGH',
  xla: 'Runs on XLA too',
  chromium: 'Runs in Chromium too',
  'f16-webgpu': "Runs in WebGPU's mixed precision too",
  'cuda-graph': "Runs in CUDA's graph on the CPU too",
  tilings: "Runs with each of WebGPU's tilings",
  'tiling-kinds': 'Runs with one tiling of each kind',
  strips: "Runs with each of WebGPU's depthwise kernels",
  spreads: "Runs with each of WebGPU's reductions",
  shares: "Runs with each of WebGPU's row kernels",
  'slow-webgpu': 'Left out on compiled WebGPU',
  'slow-eager-webgpu': 'Left out on eager WebGPU',
};

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/prepare.ts',
    setupFiles: 'test/support/setup.ts',
    tags: Object.entries(TAGS).map(([name, description]) => ({ name, description })),
    // In the C locale Chromium loses files whose names are not ASCII.
    env: { LC_ALL: 'C.UTF-8' },
    server: { deps: { external: [/\/dist\/(node|src)\//] } },
    // Names each test, so that one that is skipped is seen.
    reporters: 'verbose',
    // A software adapter compiles its shaders on one core, and browsers wait, so even two cores are best shared.
    maxWorkers: Math.max(3, availableParallelism() >> 1),
    testTimeout: process.env.TANDEM_TEST_THOROUGH ? 3_600_000 : 600_000,
    hookTimeout: 180_000,
  },
});
