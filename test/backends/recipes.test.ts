// What the scripts' recipes ask of a device: their form of momentum, and a mean image.
// @module-tag xla
// @module-tag chromium

import { expect, test } from 'vitest';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { preprocessingOf, trainingTransform } from '../../src/settings/recipes.ts';
import { normalisationState, normalise } from '../../src/train/programs/normalise.ts';
import { createOptimizer } from '../../src/train/programs/optimizers.ts';
import { onEveryBackend } from '../support/backends.ts';
import { drawn, expectClose } from '../support/oracle.ts';
import { scripts, settingsOf } from '../support/recipes.ts';

/** The weight after each step, from 1, and the last velocity. */
async function descend(compile, settings, decay, rates, gradients) {
  const builder = new ProgramBuilder();
  const updated = createOptimizer(settings).update({
    builder,
    decay,
    weight: builder.state('weight', [1]),
    gradient: builder.input('gradient', [1]),
    rate: builder.input('rate', []),
    slot(name, change) {
      const value = builder.map(change(builder.state(name, [1])));
      builder.write(name, value);
      return value;
    },
  });
  builder.write('weight', updated);
  const compiled = await compile({ step: builder.finish() });
  await compiled.writeState({ weight: Float32Array.of(1) });
  const weights = [];
  for (const [step, rate] of rates.entries()) {
    await compiled.run('step', { rate: Float32Array.of(rate), gradient: Float32Array.of(gradients[step]) });
    weights.push((await compiled.readState(['weight'])).weight[0]);
  }
  return { weights, velocity: (await compiled.readState(['velocity'])).velocity[0] };
}

const [HEIGHT, WIDTH, SIZE] = [11, 13, [7, 9]];

/** Each pixel tells where it lies, so a batch says for itself which of the mean it needs. */
const picture = {
  height: HEIGHT,
  width: WIDTH,
  data: new Uint8Array(HEIGHT * WIDTH * 3).map((_, at) => [at / 3 / WIDTH, (at / 3) % WIDTH, at][at % 3]),
};

onEveryBackend('recipes', (compile) => {
  test('after a drop of the rate, each script moves as its framework does', async () => {
    for (const [recipe, last] of Object.entries({ gluon: 0.529, paddle: 0.6829 })) {
      const { weights } = await descend(compile, settingsOf(recipe), 0, [0.1, 0.1, 0.01], [1, 1, 1]);
      expectClose(weights, [0.9, 0.71, last], { absolute: 1e-6 }, recipe);
    }
  });

  for (const { name, decay, nesterov, weights, velocity } of scripts.steps.updates) {
    test(`the rate in the velocity gives ${name}`, async () => {
      const { rates, gradients } = scripts.steps;
      const actual = await descend(compile, settingsOf('chainermn', { nesterov }), decay, rates, gradients);
      expectClose(actual.weights, weights, { absolute: 1e-6 });
      if (velocity !== undefined) expect(actual.velocity).toBeCloseTo(velocity, 6);
    });
  }

  test("each image loses its own window of the mean image, flipped as it is, with no rounding but float32's", async () => {
    const settings = settingsOf('chainermn', { size: SIZE, resize: [HEIGHT, WIDTH], meanImage: 'mean.npy' });
    const mean = drawn('mean', [3, HEIGHT, WIDTH], 0, 255);
    const builder = new ProgramBuilder();
    const input = normalise(builder, builder.input('pixels', [9, ...SIZE, 3], 'uint8'), settings);
    const compiled = await compile({ main: builder.finish({ input }) });
    await compiled.writeState(normalisationState(settings, { shape: [3, HEIGHT, WIDTH], values: mean }));
    const corners = new Set();
    for (const transform of [trainingTransform(settings), preprocessingOf(settings)]) {
      const items = Array.from({ length: 8 }, (_, key) => ({ file: '', label: 0, key }));
      const { pixels, places } = await makeBatch({ transform, items, size: 9 }, async () => picture);
      const expected = Array.from(pixels, (level, at) => {
        const [row, column] = pixels.subarray(at - (at % 3));
        if (at % (SIZE[0] * SIZE[1] * 3) === 0) corners.add(`${row} ${column} ${pixels[at + 4] < column}`);
        return (level - mean[((at % 3) * HEIGHT + row) * WIDTH + column]) / 255;
      });
      expectClose((await compiled.run('main', { pixels, places })).input, expected, { absolute: 2e-7 });
    }
    expect(corners.size).toBeGreaterThan(5);
    expect([...corners].join()).toMatch(/true.*false/);
  });
});
