// What is particular to the compiled WebGPU back end: limits, failures, memory and tuning.

import { expect, onTestFinished, test, vi } from 'vitest';
import { openWebGpu } from '../../src/backends/webgpu/backend.ts';
import { DeviceError } from '../../src/backends/webgpu/device.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { add } from '../../src/graph/expression.ts';
import { programSet } from '../../src/graph/program.ts';
import { stepInputs, stepProgram } from '../../src/train/programs/programs.ts';
import { onDawn } from '../support/backends.ts';
import { describeWith } from '../support/needs.ts';
import { drawnWeights, expectClose } from '../support/oracle.ts';
import { batchOf, specOf } from '../support/small-models.ts';

/** Its largest tensor has 5 channels of 16×16 for each image. */
const spec = specOf('unnormalised', { size: [16, 16] });
const PICTURE_BYTES = 5 * 16 * 16 * 4;

async function open(lowered, options) {
  const backend = await onDawn((gpu) => openWebGpu(gpu, options), lowered);
  onTestFinished(() => backend.close());
  return backend;
}

async function start(backend, batch = 4, options) {
  const compiled = await backend.compile(programSet({ step: stepProgram(spec, batch) }), options);
  await compiled.writeState(drawnWeights(spec.network));
  const pictures = batchOf(spec, 0, batch);
  const step = async (step = 0) =>
    (await compiled.run('step', stepInputs(spec, pictures, { seed: 0, step, rate: 0.01 }))).loss[0];
  return { compiled, step };
}

describeWith(['webgpu'], "the adapter's limits", () => {
  test('a tensor just over a lowered binding limit is refused, with the batch size that fits', async () => {
    const backend = await open({ maxStorageBufferBindingSize: 4 * PICTURE_BYTES - 4 });
    await expect(start(backend, 4)).rejects.toThrow(/\[4, 16, 16, 5\] tensor in .* Use \{ batchSize: 3 \} or less/);
    expect(await (await start(backend, 3)).step()).toBe(await (await start(await open(), 3)).step());
  });

  test('a tensor just at it, with a grid and bindings cut down too, gives the same steps', async () => {
    const lowered = { maxStorageBufferBindingSize: 4 * PICTURE_BYTES, maxComputeWorkgroupsPerDimension: 7 };
    const [tight, free] = [
      await start(await open({ ...lowered, maxStorageBuffersPerShaderStage: 8 })),
      await start(await open()),
    ];
    for (const step of [0, 1, 2]) expect(await tight.step(step)).toBe(await free.step(step));
  });

  test('a state past it is split over several buffers', async () => {
    const builder = new ProgramBuilder();
    const names = ['a', 'b', 'c', 'd', 'e'];
    const [first] = names.map((name) => builder.state(name, [9001]));
    for (const [index, name] of names.entries())
      builder.write(name, add(add(builder.state(name, [9001]), first), index));
    const compiled = await (await open({ maxStorageBufferBindingSize: 80_000 })).compile(
      programSet({ main: builder.finish() }),
    );
    const ramp = new Float32Array(9001).map((_, i) => i);
    await compiled.writeState({ a: ramp });
    await compiled.run('main', {});
    const state = await compiled.readState(names);
    for (const [index, name] of names.entries())
      expect(state[name]).toEqual(ramp.map((x) => (index ? x + index : 2 * x)));
  });
});

describeWith(['webgpu'], 'a failing device', () => {
  test('a validation error is an error, and so is every read after it', async () => {
    const backend = await open();
    const made = vi.spyOn(backend.gpu.device, 'createBuffer');
    const { compiled, step } = await start(backend);
    await step();
    made.mock.results.findLast((_, call) => made.mock.calls[call][0].usage & GPUBufferUsage.STORAGE).value.destroy();
    await expect(step()).rejects.toThrow(/refused Tandem's work.*destroyed/s);
    await expect(compiled.readState(['fc.bias'])).rejects.toThrow(DeviceError);
  });

  test('calls that are queued when it is lost all fail', async () => {
    const backend = await open();
    const { compiled, step } = await start(backend);
    const calls = [step(0), step(1), step(2), compiled.readState(['fc.bias'])];
    backend.close();
    for (const { reason } of await Promise.allSettled(calls)) expect(reason?.message).toMatch(/^The GPU was lost/);
  });

  test('lack of memory is refused before the first step, with a batch size that fits', async () => {
    // A software adapter does not run out, so the device's answer is stood in for.
    const backend = await open();
    const { device } = backend.gpu;
    const memory = { left: 200_000, isShort: false };
    const [createBuffer, pushErrorScope, popErrorScope] = ['createBuffer', 'pushErrorScope', 'popErrorScope'].map(
      (name) => device[name].bind(device),
    );
    const scopes = [];
    device.createBuffer = (wanted) => {
      const buffer = createBuffer(wanted);
      memory.left -= wanted.size;
      memory.isShort ||= memory.left < 0;
      return Object.assign(buffer, { destroy: () => Object.assign(memory, { left: memory.left + wanted.size }) });
    };
    device.pushErrorScope = (filter) => scopes.push(filter) && pushErrorScope(filter);
    device.popErrorScope = () => {
      const isShort = scopes.pop() === 'out-of-memory' && memory.isShort;
      if (isShort) memory.isShort = false;
      return popErrorScope().then((error) => (isShort ? { message: 'out of memory' } : error));
    };

    const failure = await start(backend, 64).catch((error) => error);
    expect(failure).toMatchObject({ code: 'out-of-memory' });
    const fitting = Number(failure.message.match(/Use \{ batchSize: (\d+) \} or less/)[1]);
    expect(await (await start(backend, fitting)).step()).toBeGreaterThan(0);
  });
});

describeWith(['webgpu'], 'steps', () => {
  test('500 of them make no buffer, bind group or pipeline, so device memory is flat', async () => {
    const backend = await open();
    const { step } = await start(backend);
    const makers = ['createBuffer', 'createTexture', 'createBindGroup', 'createShaderModule'];
    const spies = makers.map((name) => vi.spyOn(backend.gpu.device, name));
    const losses = [];
    for (let index = 0; index < 500; index++) losses.push(await step(index));
    expect(spies.map((spy) => spy.mock.calls.length)).toEqual([0, 0, 0, 0]);
    expect(losses[499]).toBeLessThan(losses[0] / 2);
  });

  test('queued at once, they give what they give one by one', async () => {
    const backend = await open();
    const [queued, single, steps] = [await start(backend), await start(backend), [0, 1, 2, 3, 4]];
    const losses = [];
    for (const step of steps) losses.push(await single.step(step));
    expect(await Promise.all(steps.map((step) => queued.step(step)))).toEqual(losses);
  });
});

describeWith(['webgpu'], 'tuning', () => {
  function memoryCache(variants = {}) {
    const cache = {
      variants,
      read: async () => cache.variants,
      write: vi.fn(async (next) => Object.assign(cache, { variants: next })),
    };
    return cache;
  }

  test('times each task once per adapter, and changes only the rounding', async () => {
    const cache = memoryCache();
    const backend = await open({}, { tuning: { seconds: 600, cache } });
    const tuned = await start(backend);
    expect(tuned.compiled.kernels).toEqual({ device: backend.device, variants: cache.variants });
    expect((await start(backend)).compiled.kernels).toEqual(tuned.compiled.kernels);
    expect(cache.write).toHaveBeenCalledTimes(1);
    expectClose([await tuned.step()], [await (await start(await open())).step()], { relative: 1e-5 });
  });

  test("a resumed run's choices outrank the cache's on their own adapter, and unknown names are passed over", async () => {
    const { kernels } = (await start(await open())).compiled;
    const key = Object.keys(kernels.variants).find((each) => each.startsWith('sum'));
    const backend = await open({}, { tuning: { seconds: 0, cache: memoryCache({ [key]: 'wide' }) } });
    const chosen = async (device, variant) =>
      (await start(backend, 4, { kernels: { device, variants: { [key]: variant } } })).compiled.kernels.variants[key];
    expect(await chosen(backend.device, 'narrow')).toBe('narrow');
    expect(await chosen('another adapter', 'narrow')).toBe('wide');
    expect(await chosen(backend.device, 'retired')).toBe(kernels.variants[key]);
  });

  test('passes over a variant that the driver refuses', async () => {
    const cache = memoryCache();
    const backend = await open({}, { tuning: { seconds: 600, cache } });
    const { device } = backend.gpu;
    const create = device.createShaderModule.bind(device);
    device.createShaderModule = ({ code }) => create({ code: code.includes('workgroupBarrier') ? 'refused' : code });
    const builder = new ProgramBuilder();
    const main = builder.finish({ sum: builder.total(builder.input('x', [64])) });
    const compiled = await backend.compile(programSet({ main }));
    expect(Object.values(cache.variants)).toEqual(['serial']);
    expect((await compiled.run('main', { x: new Float32Array(64).fill(2) })).sum).toEqual(Float32Array.of(128));
  });

  test('stops when its time is up, and caches nothing that it did not time', async () => {
    const cache = memoryCache();
    const { compiled } = await start(await open({}, { tuning: { seconds: 1e-6, cache } }));
    expect(cache.write).not.toHaveBeenCalled();
    expect(compiled.kernels).toEqual((await start(await open())).compiled.kernels);
  });
});
