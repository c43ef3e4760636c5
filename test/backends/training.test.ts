import { expect, test } from 'vitest';
import { toFileLayout } from '../../src/checkpoint/layout.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { inputLayer, traceLayer } from '../../src/models/layer.ts';
import { dropout } from '../../src/models/layers.ts';
import { applyProgram, evaluateProgram, gradientsProgram, stepProgram } from '../../src/train/programs/programs.ts';
import { onEveryBackend } from '../support/backends.ts';
import { tagCases } from '../support/needs.ts';
import { drawnWeights, expectClose } from '../support/oracle.ts';
import { batchOf, inputsOf, oracle, specOf } from '../support/small-models.ts';

const { batch: BATCH, rates } = oracle;

const nameOf = ({ model, settings }) => `${model} ${settings.optimizer}`;
// Each of these models takes a software adapter many shaders.
const tagsOf = tagCases(oracle.cases.map(nameOf), {
  chromium: ['mobilenet sgd'],
  'slow-webgpu': ['bottleneck sgd', 'mobilenet sgd', 'mobilenet adamw'],
  'slow-eager-webgpu': ['basic sgd', 'bottleneck sgd', 'mobilenet sgd', 'mobilenet adamw'],
});

function training(compile) {
  for (const [index, expected] of oracle.cases.entries())
    test(
      `five steps of a small ${expected.model} match PyTorch with ${JSON.stringify(expected.settings)}`,
      tagsOf(nameOf(expected)),
      async () => {
        const spec = specOf(expected.model, expected.settings);
        const compiled = await compile({ step: stepProgram(spec, BATCH), evaluate: evaluateProgram(spec, BATCH) });
        const first = drawnWeights(spec.network);
        expect(Object.keys(first)).toEqual(expected.names);
        await compiled.writeState(first);

        const losses = [];
        for (const step of rates.keys())
          losses.push((await compiled.run('step', inputsOf(spec, step, expected.draw))).loss[0] / BATCH);
        expectClose(losses, expected.losses, { relative: 1e-5 }, 'losses');

        const last = await compiled.readState(expected.names);
        const { shape, values: changes } = oracle.tensors.get(`${index}/changes`);
        const kept = shape[1];
        for (const [row, { name, shape }] of spec.network.tensors.entries()) {
          const { values } = toFileLayout({ shape, values: last[name].map((value, i) => value - first[name][i]) });
          const sampled = Array.from({ length: kept }, (_, i) => values[Math.floor((i * values.length) / kept)]);
          const stored = changes.subarray(row * kept, (row + 1) * kept);
          // A weight near 1 is rounded to 1e-7 in each of the five steps. A frozen tensor must not move at all.
          const absolute = stored.some((change) => change !== 0) ? 5e-7 : 0;
          expectClose(sampled, stored, { relative: 2e-3, absolute }, `change of ${name}`);
        }
        const { logits } = await compiled.run('evaluate', batchOf(spec, rates.length));
        expectClose(logits, oracle.tensors.get(`${index}/logits`).values, { relative: 1e-4 }, 'logits');
      },
    );

  async function weightsAfter(spec, programs, work) {
    const compiled = await compile(programs);
    await compiled.writeState(drawnWeights(spec.network));
    for (const step of [0, 1, 2]) await work(compiled, inputsOf(spec, step));
    return compiled.readState(spec.network.tensors.map(({ name }) => name));
  }
  const afterSteps = (spec) =>
    weightsAfter(spec, { step: stepProgram(spec, BATCH) }, (compiled, inputs) => compiled.run('step', inputs));

  for (const optimizer of ['sgd', 'adamw'])
    test(`gradients and then apply equal step, with ${optimizer}`, async () => {
      const spec = specOf('mobilenet', { optimizer, dropout: 0.3, size: [21, 18] });
      const programs = { gradients: gradientsProgram(spec, BATCH), apply: applyProgram(spec) };
      const apart = await weightsAfter(spec, programs, async (compiled, inputs) => {
        await compiled.run('gradients', inputs);
        await compiled.run('apply', inputs);
      });
      expect(apart).toEqual(await afterSteps(spec));
    });

  test('the gradients of two half batches add up to those of the whole, dropout included', async () => {
    const spec = specOf('unnormalised', { optimizer: 'sgd', dropout: 0.5 });
    const programs = { gradients: gradientsProgram(spec, BATCH / 2), apply: applyProgram(spec) };
    const halves = await weightsAfter(spec, programs, async (compiled, inputs) => {
      for (const half of [0, 1]) {
        const part = (array) => array.subarray((half * array.length) / 2, ((half + 1) * array.length) / 2);
        const parts = ['pixels', 'labels', 'weights', 'keys'].map((name) => [name, part(inputs[name])]);
        await compiled.run('gradients', { ...inputs, ...Object.fromEntries(parts) });
      }
      await compiled.run('apply', inputs);
    });
    for (const [name, values] of Object.entries(await afterSteps(spec))) {
      expectClose(halves[name], values, { relative: 1e-6 }, name);
    }
  });

  test('dropout keeps its share of the values and scales them, in training alone', {
    tags: ['xla', 'chromium'],
  }, async () => {
    const builder = new ProgramBuilder();
    const layer = dropout(inputLayer([5000]), 0.25);
    const ones = builder.map(1, [2, 5000]);
    const training = traceLayer(builder, layer, [ones], { keys: builder.input('keys', [2], 'int32'), salt: 1 });
    const evaluation = traceLayer(builder, layer, [ones], null);
    const compiled = await compile({ main: builder.finish({ training, evaluation }) });
    const outputs = await compiled.run('main', { keys: Int32Array.of(1, 2) });
    expect(new Set(outputs.evaluation)).toEqual(new Set([1]));
    expect(new Set(outputs.training)).toEqual(new Set([0, Math.fround(1 / 0.75)]));
    expect(outputs.training.filter((value) => value === 0).length / 10_000).toBeCloseTo(0.25, 1);
    expect(outputs.training.subarray(0, 5000)).not.toEqual(outputs.training.subarray(5000));
  });
}

onEveryBackend('training', training);
