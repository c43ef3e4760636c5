// The tuner, on a described device whose time is made up: Firefox's, which sees finished work only every 100 ms.

import { afterEach, expect, test, vi } from 'vitest';
import { tune } from '../../src/backends/webgpu/tuning.ts';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

/** A shader's code is the milliseconds that it takes. Timestamps are rounded to a tenth of one. */
function firefox(features) {
  let [now, stamps] = [37, []];
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  vi.stubGlobal('GPUBufferUsage', {});
  vi.stubGlobal('GPUMapMode', {});
  const nextTick = async () => {
    now = 100 * Math.floor(now / 100 + 1);
  };
  const nothing = () => {};
  const beginComputePass = ({ timestampWrites } = {}) => {
    const stamp = (which) => {
      if (timestampWrites) stamps[timestampWrites[which]] = BigInt(Math.round(10 * now) * 1e5);
    };
    stamp('beginningOfPassWriteIndex');
    const setPipeline = ({ milliseconds }) => (now += milliseconds);
    return { setPipeline, setBindGroup: nothing, dispatchWorkgroups: nothing, end: () => stamp('endOfPassWriteIndex') };
  };
  const device = {
    features: new Set(features),
    queue: { submit: nothing, onSubmittedWorkDone: nextTick },
    createShaderModule: ({ code }) => Number(code),
    createComputePipelineAsync: async ({ compute }) => ({ milliseconds: compute.module, getBindGroupLayout: nothing }),
    createBindGroup: nothing,
    createQuerySet: () => ({ destroy: () => (stamps = []) }),
    createBuffer: () => ({
      mapAsync: nextTick,
      getMappedRange: () => BigInt64Array.from(stamps).buffer,
      destroy: nothing,
    }),
    createCommandEncoder: () => ({
      beginComputePass,
      resolveQuerySet: nothing,
      copyBufferToBuffer: nothing,
      finish: nothing,
    }),
  };
  return { device, checked: async (work) => work() };
}

/** The second variant is a tenth faster than the first, and the third a tenth slower. */
const TASKS = [0.004, 0.02, 0.3, 1, 7].map((milliseconds) => ({
  key: String(milliseconds),
  variants: ['1', '0.9', '1.1'],
  build: (factor) => [
    { code: String(milliseconds * factor), bindings: [], grid: [1, 1], flops: milliseconds, bytes: 0 },
  ],
}));

test('with timestamps, it finds every fastest variant in five seconds', async () => {
  const chosen = await tune(firefox(['timestamp-query']), [TASKS], 5, () => {});
  expect(Object.values(chosen)).toEqual(Array(TASKS.length).fill('0.9'));
});

test('without them it takes longer, and leaves open what it cannot measure', async () => {
  expect(await tune(firefox([]), [TASKS], 1000, () => {})).toEqual({ 7: '0.9', 1: '0.9' });
});
