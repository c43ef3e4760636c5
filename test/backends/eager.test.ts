import { spawnSync } from 'node:child_process';
import * as tf from '@tensorflow/tfjs-core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openEagerWasm } from '../../node/host/backends/eager-wasm.ts';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { openEagerTensorFlow } from '../../node/host/backends/tensorflow/eager.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { openEagerWebGpu } from '../../src/backends/eager/webgpu.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { DeviceError } from '../../src/backends/webgpu/device.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { add, divide, exp, log, multiply, relu, relu6, sigmoid, sqrt, where } from '../../src/graph/expression.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { programSet } from '../../src/graph/program.ts';
import { classifier } from '../../src/models/heads.ts';
import { convNorm, maxPool } from '../../src/models/layers.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { stepInputs, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { UserError } from '../../src/util/errors.ts';
import { BACKENDS, onDawn, onEveryBackend } from '../support/backends.ts';
import { describeWith } from '../support/needs.ts';
import { drawn, drawnWeights, expectClose } from '../support/oracle.ts';
import { ROOT } from '../support/paths.ts';

const EAGER = BACKENDS.filter(({ isEager }) => isEager);

function program(write) {
  const builder = new ProgramBuilder();
  return builder.finish(write(builder));
}

const counting = program((b) => {
  b.write('a', add(b.state('a', [2]), b.input('x', [2])));
  return { before: b.state('a', [2]) };
});

function architecture(input, head) {
  const stem = convNorm(input, ['conv1', 'bn1'], { channels: 4, kernel: 3 }, relu);
  const pooled = maxPool(stem, 'pool', { kernel: 3, stride: 2 });
  return classifier(convNorm(pooled, ['conv2', 'bn2'], { channels: 4, kernel: 3, groups: 4 }, relu6), 'fc', head);
}
const spec = trainingSpec({ ...DEFAULTS, size: [8, 8], dropout: 0.2 }, 3, { name: 'tiny', architecture });
const step = stepProgram(spec, 2);
const batch = {
  pixels: new Uint8Array(drawn('pixels', [2, 8, 8, 3], 0, 255)),
  labels: Int32Array.of(0, 2),
  weights: Float32Array.of(1, 1),
};
const inputs = stepInputs(spec, batch, { seed: 0, step: 0, rate: 0.1 });

async function expectTraced(run, message) {
  await expect(run).rejects.toMatchObject({ code: 'not-finite' });
  await expect(run).rejects.toThrow(message);
}

function eagerSuite(compile) {
  test('an overflow is traced to its layer, and the state stays as it was', async () => {
    const compiled = await compile({ step });
    const weights = drawnWeights(spec.network);
    weights['conv2.weight'].fill(3e38);
    await compiled.writeState(weights);
    await expectTraced(compiled.run('step', inputs), 'in the convolution of conv2.');
    expect(await compiled.readState(Object.keys(weights))).toEqual(weights);
  });

  test('a state tensor or an input that was already bad is named', async () => {
    const compiled = await compile({ counting, step });
    await expectTraced(compiled.run('counting', { x: Float32Array.of(1, Infinity) }), 'The input x');
    await compiled.writeState({ ...drawnWeights(spec.network), 'bn1.bias': Float32Array.of(0, NaN, 0, 0) });
    await expectTraced(compiled.run('step', inputs), 'The tensor bn1.bias');
  });

  const window = { kernel: [2, 2], stride: [1, 1], padding: [0, 0, 0, 0] };
  const ones = (b, shape) => b.map(1, shape);
  test.each([
    ['relu', (_, x) => x],
    ['relu6', (b, x) => b.map(relu6(x))],
    ['sigmoid', (b, x) => b.map(sigmoid(x))],
    ['arithmetic', (b, x) => b.map(divide(multiply(add(x, 1), 2), 3))],
    ['exp and sqrt', (b, x) => b.map(sqrt(exp(x)))],
    ['max', (b, x) => b.reduce('max', x, [1, 2])],
    ['max pooling', (b, x) => b.pool('maxPool', x, window)],
    ['average pooling', (b, x) => b.pool('averagePool', x, window)],
    ['a convolution', (b, x) => b.conv(x, ones(b, [2, 2, 8, 8]), { ...window, groups: 1 })],
    ['a matrix product', (b, x) => b.matmul(b.reshape(x, [4, 8]), ones(b, [8, 8]))],
  ])('NaN is not hidden by %s', async (_, pass) => {
    const main = program((b) => {
      b.origin = 'culprit';
      const bad = b.map(log(b.input('x', [1, 2, 2, 8])));
      b.origin = 'later';
      return { y: b.map(relu(pass(b, bad))) };
    });
    const x = new Float32Array(32).fill(1).with(9, -1);
    await expectTraced((await compile({ main })).run('main', { x }), 'expression (log) of culprit.');
  });

  test('a non-finite value that reaches no result is neither an error nor blamed for one', async () => {
    const main = program((b) => {
      b.origin = 'harmless';
      const masked = b.map(where(b.input('x', [2]), b.map(divide(1, b.input('x', [2]))), 5));
      b.origin = 'culprit';
      return { y: b.map(divide(masked, b.input('divisor', []))) };
    });
    const compiled = await compile({ main });
    const run = (divisor) => compiled.run('main', { x: Float32Array.of(0, 2), divisor: Float32Array.of(divisor) });
    expect(await run(1)).toEqual({ y: Float32Array.of(5, 0.5) });
    await expectTraced(run(0), 'of culprit.');
  });

  test('calls take effect in order without being awaited, also after one that fails', async () => {
    const compiled = await compile({ counting });
    const [, first, failed, second, last] = await Promise.allSettled([
      compiled.writeState({ a: Float32Array.of(1, 2) }),
      ...[10, NaN, 100].map((value) => compiled.run('counting', { x: Float32Array.of(value, 0) })),
      compiled.readState(['a']),
    ]);
    expect(failed.status).toBe('rejected');
    expect([first.value.before[0], second.value.before[0], last.value.a[0]]).toEqual([1, 11, 111]);
  });

  test('a call gives the event loop a turn', async () => {
    const compiled = await compile({ counting });
    const turn = vi.fn();
    setImmediate(turn);
    await compiled.run('counting', { x: new Float32Array(2) });
    expect(turn).toHaveBeenCalled();
  });

  test('no tensor is left behind by steps, failures or disposal', async () => {
    const held = () => [tf.memory().numTensors, tf.backend().numDataIds()];
    await compile({});
    const atFirst = held();
    const compiled = await compile({ step });
    const withState = held();
    await compiled.writeState(drawnWeights(spec.network));
    await compiled.run('step', inputs);
    await compiled.readState(['fc.bias']);
    await expect(compiled.run('step', { ...inputs, rate: Float32Array.of(NaN) })).rejects.toMatchObject({
      code: 'not-finite',
    });
    await expect(compiled.writeState({ 'fc.bias': new Float32Array(3), other: [] })).rejects.toThrow('other');
    expect(held()).toEqual(withState);
    compiled.dispose();
    await compile({});
    expect(held()).toEqual(atFirst);
  });

  test('a tensor is freed after its last use', async () => {
    const main = program((b) => ({
      y: Array.from({ length: 30 }).reduce((x) => b.map(add(x, 1)), b.input('x', [1000])),
    }));
    const compiled = await compile({ main });
    const before = tf.memory().numBytes;
    const engine = tf.engine();
    const track = engine.trackTensor.bind(engine);
    const sizes = [];
    const spy = vi.spyOn(engine, 'trackTensor').mockImplementation((...args) => {
      track(...args);
      sizes.push(tf.memory().numBytes - before);
    });
    onTestFinished(() => spy.mockRestore());
    await compiled.run('main', { x: new Float32Array(1000) });
    expect(Math.floor(Math.max(...sizes) / 4000)).toBe(2);
  });
}
onEveryBackend('eager mode', eagerSuite, EAGER);

describeWith(['tensorflow', 'webgpu'], 'several eager back ends in one process', () => {
  async function onEach(work) {
    const backends = [];
    for (const { open } of EAGER) backends.push(await open());
    onTestFinished(() => Promise.all(backends.map((backend) => backend.close?.())));
    return Promise.all([...backends, await openEagerWasm(1)].map(work));
  }

  test('train side by side and agree', async () => {
    const [first, ...others] = await onEach(async (backend) => {
      const compiled = await backend.compile(programSet({ step }));
      await compiled.writeState(drawnWeights(spec.network));
      const losses = [];
      while (losses.length < 3) losses.push((await compiled.run('step', inputs)).loss[0]);
      compiled.dispose();
      return losses;
    });
    for (const losses of others) expectClose(losses, first, { relative: 1e-5 });
  });

  test.each([1, 2, 4])('agree on the gradients of a large map in %i groups', async (groups) => {
    const shapes = { x: [3, 37, 29, 4], filter: [3, 2, 4 / groups, 8] };
    const main = program((b) => {
      const [x, filter] = Object.entries(shapes).map(([name, shape]) => b.input(name, shape));
      const y = b.conv(x, filter, { kernel: [3, 2], stride: [2, 2], padding: [3, 0, 0, 2], groups });
      const [dx, dfilter] = differentiate(b, y, y, [x, filter]);
      return { dx, dfilter };
    });
    const fed = { x: drawn('x', shapes.x), filter: drawn('filter', shapes.filter) };
    const [first, ...others] = await onEach(async (backend) =>
      (await backend.compile(programSet({ main }))).run('main', fed),
    );
    for (const other of others) for (const name in first) expectClose(other[name], first[name], { relative: 2e-5 });
  });
});

describeWith([], 'wasm', () => {
  test('refuses mixed precision', async () => {
    await expect((await openEagerWasm(1)).compile(programSet({ counting }, 'mixed'))).rejects.toThrow(
      '{ precision: "fp32" }',
    );
  });

  test('explains a lack of memory, and goes on working', async () => {
    const backend = await openEagerWasm(1);
    for (const length of [2 ** 30 - 1, 2 ** 30 + 1]) {
      const main = program((b) => ({ y: b.total(b.map(1, [length])) }));
      const run = (await backend.compile(programSet({ main }))).run('main', {});
      await expect(run).rejects.toThrow(UserError);
      await expect(run).rejects.toThrow('smaller "batchSize" or "size"');
    }
    await runRealKernels(backend);
  });

  test('uses three threads on six cores, prints nothing, and lets the process end', () => {
    const script = `
      const { default: os } = await import('node:os');
      os.cpus = () => Array(6).fill({});
      const backend = await (await import('./dist/node/host/backends/eager-wasm.js')).openEagerWasm(8);
      await (await import('./dist/src/backends/self-check.js')).runRealKernels(backend);
      console.log(backend.device, process.listenerCount('uncaughtException'));`;
    const options = { cwd: ROOT, encoding: 'utf8', timeout: 60_000 };
    expect(spawnSync(process.execPath, ['--input-type=module', '--eval', script], options)).toMatchObject({
      status: 0,
      stdout: 'CPU (WebAssembly with SIMD, 3 threads) 0\n',
      stderr: '',
    });
  });
});

describeWith(['webgpu'], 'eager webgpu', () => {
  async function open(lowered) {
    const backend = await onDawn(openEagerWebGpu, lowered);
    onTestFinished(backend.close);
    return backend;
  }

  test("computes even the smallest tensor on the device, and leaves tfjs's flags as they were", async () => {
    const compiled = await (await open()).compile(
      programSet({ main: program((b) => ({ y: b.map(add(b.input('x', [1]), 1)) })) }),
    );
    const shaders = vi.spyOn(tf.backend(), 'runWebGPUProgram');
    expect(await compiled.run('main', { x: Float32Array.of(2) })).toEqual({ y: Float32Array.of(3) });
    expect(shaders).toHaveBeenCalledOnce();
    expect(tf.env().getBool('WEBGPU_CPU_FORWARD')).toBe(true);
  });

  test('runs a tensor at the limit, and refuses one that is over it once padded', async () => {
    const backend = await open({ maxStorageBufferBindingSize: 4 * 4 * 16 * 16 * 4 });
    const pooling = (padding) => {
      const window = { kernel: [2, 2], stride: [2, 2], padding };
      return programSet({ main: program((b) => ({ y: b.pool('maxPool', b.input('x', [4, 16, 16, 4]), window) })) });
    };
    const compiled = await backend.compile(pooling([0, 0, 0, 0]));
    const { y } = await compiled.run('main', { x: new Float32Array(4096).fill(3) });
    expect(y).toEqual(new Float32Array(1024).fill(3));
    await expect(backend.compile(pooling([1, 1, 0, 0]))).rejects.toThrow('{ batchSize: 3 } or less');
  });

  test('a lost device is an error', async () => {
    const backend = await open();
    const compiled = await backend.compile(programSet({ counting }));
    await compiled.run('counting', { x: Float32Array.of(1, 2) });
    backend.gpu.device.destroy();
    await expect(compiled.run('counting', { x: Float32Array.of(1, 2) })).rejects.toThrow('The GPU was lost');
    await expect(compiled.readState(['a'])).rejects.toThrow(DeviceError);
  });
});

describeWith(['tensorflow'], 'eager tensorflow', () => {
  test('leaves no native tensor behind', async () => {
    const binding = loadBinding(installedRuntime());
    const compiled = await openEagerTensorFlow(installedRuntime(), binding, 'CPU').compile(programSet({ step }));
    const before = binding.getNumOfTensors();
    await compiled.run('step', inputs);
    expect(binding.getNumOfTensors()).toBe(before);
  });

  test('says so when the tensor ids run out', async () => {
    const binding = loadBinding(installedRuntime());
    openEagerTensorFlow(installedRuntime(), binding, 'CPU');
    const worn = { createTensor: () => 2 ** 31 - 1000, deleteTensor() {}, isUsingGpuDevice: () => false };
    const compiling = openEagerTensorFlow(installedRuntime(), worn, 'CPU').compile(programSet({ counting }));
    await expect(compiling).rejects.toThrow('Resume the run');
  });
});
