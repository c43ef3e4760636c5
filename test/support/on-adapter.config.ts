// For the portable benchmark: the suites that need only a WebGPU adapter, with nothing set up or fetched.

import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import usual from '../../vitest.config.ts';
import { findAdapter } from './adapters.ts';

const absent = 'only WebGPU is tested';
const missing = {
  tensorflow: absent,
  browser: absent,
  eager: 'only compiled programs are tested',
  f16: !findAdapter().hasF16 && 'the adapter lacks shader-f16',
};

export default defineConfig({
  test: {
    ...usual.test,
    globalSetup: [],
    provide: { missing },
    maxWorkers: availableParallelism(),
  },
});
