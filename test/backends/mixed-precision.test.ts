import { expect, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { openWebGpu } from '../../src/backends/webgpu/backend.ts';
import { programSet } from '../../src/graph/program.ts';
import { LOSS_SCALE } from '../../src/train/programs/loss-scale.ts';
import { stepProgram } from '../../src/train/programs/programs.ts';
import { onCpu, onDawn, onEveryBackend } from '../support/backends.ts';
import { openInBrowser } from '../support/browser/open.ts';
import { describeWith } from '../support/needs.ts';
import { drawnWeights, expectClose } from '../support/oracle.ts';
import { inputsOf, oracle, specOf } from '../support/small-models.ts';

const mixedSpec = (model, settings) => specOf(model, { ...settings, precision: 'mixed' });
const WITH_F16 = [
  { name: 'webgpu', needs: ['f16'], open: () => onDawn(openWebGpu) },
  { name: 'tensorflow', needs: ['tensorflow'], open: () => onCpu({ half: 'float16' }) },
  { name: 'tensorflow with XLA', needs: ['tensorflow'], open: () => onCpu({ half: 'float16', xla: true }) },
];

function suite(compile) {
  async function start(spec, state = {}, precision = 'mixed') {
    const step = stepProgram(spec, oracle.batch);
    const compiled = await compile({ step }, precision);
    await compiled.writeState({ ...drawnWeights(spec.network), ...state });
    return { compiled, read: () => compiled.readState(Object.keys(step.writes)) };
  }

  test("follows PyTorch's float64 losses to within f16's rounding", async () => {
    const expected = oracle.cases.find(({ model }) => model === 'basic');
    const spec = mixedSpec('basic', expected.settings);
    const { compiled } = await start(spec);
    const losses = [];
    for (const step of oracle.rates.keys()) {
      const { loss, overflow } = await compiled.run('step', inputsOf(spec, step, expected.draw));
      expect(overflow[0]).toBe(0);
      losses.push(loss[0] / oracle.batch);
    }
    // f16 rounds each of some fifty tensors by up to 5e-4.
    expectClose(losses, expected.losses, { relative: 1e-2 }, 'losses');
  });

  const spec = mixedSpec('linear', { optimizer: 'sgd', size: [16, 16] });

  test('the gradients are those of fp32, even ones too small for f16', async () => {
    const velocityAfter = async (each, precision, state) => {
      const { compiled, read } = await start(each, state, precision);
      await compiled.run('step', { ...inputsOf(each, 0), share: Float32Array.of(1e-6) });
      return (await read())['optimizer/velocity/first.weight'];
    };
    const [mixed, exact] = ['mixed', 'fp32'].map((precision) => ({ ...spec, weightDecay: 0, precision }));
    const expected = await velocityAfter(exact, 'fp32');
    const scaled = (scale) => velocityAfter(mixed, 'mixed', { [LOSS_SCALE.value]: Float32Array.of(scale) });
    expectClose(await scaled(2 ** 20), expected, { relative: 2e-3 });
    expect((await scaled(1)).every((value) => value === 0)).toBe(true);
  });

  test('an overflow skips the step and halves the scale, until a step fits', async () => {
    const { compiled, read } = await start(spec, { [LOSS_SCALE.value]: Float32Array.of(2 ** 30) });
    const first = await read();
    let scale = 2 ** 30;
    while ((await compiled.run('step', inputsOf(spec, 0))).overflow[0] === 1) {
      scale /= 2;
      expect(await read()).toEqual({ ...first, [LOSS_SCALE.value]: Float32Array.of(scale) });
    }
    const last = await read();
    expect(scale).toBeLessThan(2 ** 30);
    expect(last['first.weight']).not.toEqual(first['first.weight']);
    expect(last['first.weight'].every(Number.isFinite)).toBe(true);
  });

  test('the scale doubles after 500 steps without one', async () => {
    const { compiled, read } = await start(spec, { [LOSS_SCALE.steadySteps]: Float32Array.of(498) });
    const scales = [];
    for (const step of [0, 1, 2]) {
      await compiled.run('step', inputsOf(spec, step));
      scales.push((await read())[LOSS_SCALE.value][0]);
    }
    expect(scales).toEqual([4096, 8192, 8192]);
  });
}

onEveryBackend('mixed precision', suite, WITH_F16);

const mixedSet = () => programSet({ step: stepProgram(mixedSpec('unnormalised'), 2) }, 'mixed');

test('another back end refuses mixed precision', async () => {
  await expect((await openWasm()).compile(mixedSet())).rejects.toThrow(
    '{ precision: "mixed" } needs { backend: "tensorflow" } or webgpu',
  );
});

describeWith(['browser'], 'an adapter without shader-f16', () => {
  test('refuses mixed precision', async () => {
    const backend = await openInBrowser('webgpu');
    await expect(backend.compile(mixedSet()).finally(backend.close)).rejects.toThrow(
      /needs shader-f16.*\{ precision: "fp32" \}/,
    );
  });
});
