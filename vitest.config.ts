import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/prepare.ts',
    setupFiles: 'test/support/seed.ts',
    // Names each test, so that one that is skipped is seen.
    reporters: 'verbose',
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
