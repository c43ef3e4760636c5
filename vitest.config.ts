import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/prepare.ts',
    setupFiles: 'test/support/seed.ts',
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
