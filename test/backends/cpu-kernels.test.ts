// What Tandem's own CPU kernels promise besides their values, which the contract and the property tests check.

import { expect, onTestFinished, test, vi } from 'vitest';
import { chooseKernels, usableKernels } from '../../node/host/backends/tensorflow/native.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { relu, relu6 } from '../../src/graph/expression.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { programSet } from '../../src/graph/program.ts';
import { onCpu } from '../support/backends.ts';
import { describeWith } from '../support/needs.ts';
import { drawn } from '../support/oracle.ts';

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

for (const cpuKernels of usableKernels().slice(0, -1)) {
  describeWith(['tensorflow'], `Tandem's ${cpuKernels} kernels`, () => {
    const compile = async (main, precision) => {
      const compiled = await (await onCpu({ cpuKernels, cores: 5 })).compile(programSet({ main }, precision));
      onTestFinished(() => compiled.dispose());
      return compiled;
    };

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

    test("leave mixed precision to TensorFlow's", async () => {
      expect((await compile(block(), 'mixed')).profile).toBeUndefined();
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
