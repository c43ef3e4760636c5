// What Tandem's own CPU kernels promise besides their values, which the contract and the property tests check.

import { expect, onTestFinished, test, vi } from 'vitest';
import { chooseKernels, usableKernels } from '../../node/host/backends/tensorflow/native.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { relu, relu6 } from '../../src/graph/expression.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { programSet } from '../../src/graph/program.ts';
import { mapValues } from '../../src/util/records.ts';
import { onCpu } from '../support/backends.ts';
import { describeWith } from '../support/needs.ts';
import { drawn, expectClose, ONE_PIXEL, toBfloat16 } from '../support/oracle.ts';

const WINDOW = { kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1], groups: 1 };
const SHAPES = { x: [8, 28, 28, 32], filter: [3, 3, 32, 32], point: [1, 1, 32, 32], scale: [32] };

/** Every kernel that sums in parts, each with work for several threads. */
function block() {
  const builder = new ProgramBuilder();
  const [x, filter, point, scale] = Object.entries(SHAPES).map(([name, shape]) => builder.input(name, shape));
  const normalised = builder.map(relu(builder.batchNorm(builder.conv(x, filter, WINDOW), scale, scale, 1e-5).y));
  const y = builder.conv(normalised, point, { ...WINDOW, kernel: [1, 1], padding: [0, 0, 0, 0] });
  return builder.finish({ ...differentiate(builder, y, x, [filter, point, scale]) });
}

const NATIVE = usableKernels()
  .slice(0, -1)
  .map((cpuKernels) => ({
    name: cpuKernels,
    needs: ['tensorflow'],
    open: (options) => onCpu({ cpuKernels, cores: 5, ...options }),
  }));

const compilerFor = (open) => async (main, precision) => {
  const compiled = await (await open()).compile(programSet({ main }, precision));
  onTestFinished(() => compiled.dispose());
  return compiled;
};

for (const { name, needs, open } of [...NATIVE, { name: 'WebAssembly', needs: [], open: () => openWasm(5) }]) {
  describeWith(needs, `Tandem's ${name} kernels`, () => {
    const compile = compilerFor(open);

    test('give the same bits however the threads take turns', async () => {
      const compiled = await compile(block());
      const inputs = Object.fromEntries(Object.entries(SHAPES).map(([name, shape]) => [name, drawn(name, shape)]));
      const first = await compiled.run('main', inputs);
      expect(
        Object.values(first)
          .flatMap((values) => [...values])
          .every(Number.isFinite),
      ).toBe(true);
      for (let run = 0; run < 5; run++) expect(await compiled.run('main', inputs)).toEqual(first);
    });

    test('pass a NaN on through activations and maxima, so that it shows in the loss', async () => {
      const builder = new ProgramBuilder();
      const x = builder.input('x', [1, 1, 3, 1]);
      const pooled = builder.pool('maxPool', x, { ...WINDOW, kernel: [1, 3], padding: [0, 0, 0, 0] });
      const results = { relu: builder.map(relu(x)), relu6: builder.map(relu6(x)), max: builder.reduce('max', x, [2]) };
      const compiled = await compile(builder.finish({ ...results, pooled }));
      const outputs = await compiled.run('main', { x: Float32Array.of(-1, NaN, 7) });
      expect(Object.values(outputs).map((values) => [...values])).toEqual([[0, NaN, 7], [0, NaN, 6], [NaN], [NaN]]);
    });

    test('are each timed in a profile', async () => {
      const kernels = await (await compile(block())).profile('main');
      const conv = kernels.find(({ kernel }) => kernel === 'conv 3×3×32×32/1 to [8, 28, 28, 32]');
      expect(conv).toMatchObject({ calls: 1, flops: 2 * 8 * 28 * 28 * 32 * 9 * 32 });
      const untimed = kernels.filter(({ calls, seconds }) => calls > 0 && !(seconds > 0));
      expect(untimed).toEqual([]);
    });
  });
}

for (const { name, needs, open } of NATIVE) {
  describeWith(needs, `Tandem's ${name} kernels`, () => {
    const compile = compilerFor(() => open({ pairsFactors: true }));

    test("in mixed precision, store an activation with the bits of TensorFlow's bfloat16", async () => {
      const ties = [0x3f808000, 0x3f818000, 0xbf808000, 0x3f807fff, 0x3f808001];
      const ends = [0x3fffffff, 0x3fff8000, 0x76ffffff, 0x7fffffff, 0xffffffff, 0x7fc00000];
      const x = Float32Array.from(drawn('x', [1021]));
      // Both in whole vectors and in the last, short one.
      for (const at of [0, x.length - ties.length - ends.length]) new Uint32Array(x.buffer).set([...ties, ...ends], at);
      const builder = new ProgramBuilder();
      const pool = (map) => builder.pool('averagePool', map, ONE_PIXEL);
      const program = builder.finish({ y: pool(pool(builder.input('x', [1, 1, 1, x.length]))) });
      const theirs = await compilerFor(() => onCpu({ cpuKernels: 'tensorflow' }))(program, 'mixed');
      const { y } = await (await compile(program, 'mixed')).run('main', { x });
      expect([...y.subarray(0, 3)]).toEqual([1, 1 + 2 ** -6, -1]);
      expect([...y]).toEqual([...(await theirs.run('main', { x })).y]);
    });

    test("in mixed precision, find a pool's winner in a map that is not stored in 16 bits", async () => {
      const builder = new ProgramBuilder();
      const x = builder.input('x', [1, 1, 2, 1]);
      const y = builder.pool('maxPool', x, { ...ONE_PIXEL, kernel: [1, 2] });
      const [dx] = differentiate(builder, y, builder.input('dy', y.shape), [x]);
      const compiled = await compile(builder.finish({ dx }), 'mixed');
      const given = { x: Float32Array.of(0.1, 0.7), dy: Float32Array.of(3) };
      expect(await compiled.run('main', given)).toEqual({ dx: Float32Array.of(0, 3) });
    });

    // Without the instruction, as with AVX2 on any processor, its portable form runs.
    test.each([
      ['a 1×1 convolution', [2, 9, 7, 67], [1, 1, 67, 75], { kernel: [1, 1], padding: [0, 0, 0, 0] }],
      ['a strided one', [3, 15, 15, 37], [3, 3, 37, 99], { stride: [2, 2] }],
      ['a deep one', [1, 8, 8, 1101], [1, 1, 1101, 64], { kernel: [1, 1], padding: [0, 0, 0, 0] }],
    ])(
      'in mixed precision, give %s of bfloat16 numbers and its gradients as fp32 does',
      async (_, ofX, ofFilter, window) => {
        const builder = new ProgramBuilder();
        const [x, filter] = [builder.input('x', ofX), builder.input('filter', ofFilter)];
        const y = builder.conv(x, filter, { ...WINDOW, ...window });
        const program = builder.finish({ y, ...differentiate(builder, y, builder.input('dy', y.shape), [x, filter]) });
        const given = { x: drawn('x', ofX), filter: drawn('filter', ofFilter), dy: drawn('dy', y.shape) };
        const rounded = mapValues(given, toBfloat16);
        const [mixed, exact] = [await compile(program, 'mixed'), await compile(program)];
        const [fromRounded, expected] = [await mixed.run('main', rounded), await exact.run('main', rounded)];
        for (const name of Object.keys(expected))
          expectClose(fromRounded[name], expected[name], { relative: 2e-5 }, name);
        const [fromGiven, unrounded] = [await mixed.run('main', given), await exact.run('main', given)];
        for (const name of Object.keys(expected))
          expectClose(fromGiven[name], unrounded[name], { relative: 2 ** -7 }, name);
      },
    );

    test('in mixed precision, round the factors of a large product to the nearest bfloat16', async () => {
      const builder = new ProgramBuilder();
      const shapes = { x: [8, 28, 28, 65], filter: [1, 1, 65, 64] };
      const [x, filter] = Object.entries(shapes).map(([name, shape]) => builder.input(name, shape));
      const program = builder.finish({
        y: builder.conv(x, filter, { ...WINDOW, kernel: [1, 1], padding: [0, 0, 0, 0] }),
      });
      const given = mapValues(shapes, (shape, name) => drawn(name, shape));
      const { y } = await (await compile(program, 'mixed')).run('main', given);
      expectClose(y, (await (await compile(program)).run('main', mapValues(given, toBfloat16))).y, { relative: 2e-5 });
    });
  });
}

test('TANDEM_CPU_KERNELS chooses the kernels, or says which there are', () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('TANDEM_CPU_KERNELS', 'TensorFlow');
  expect(chooseKernels()).toBe('tensorflow');
  vi.stubEnv('TANDEM_CPU_KERNELS', 'sse');
  expect(chooseKernels).toThrow(/TANDEM_CPU_KERNELS is "sse".*one of: .*tensorflow\.$/);
});
