// What modern recipes ask of a device, against the values of test/oracle/methods.py.

import { expect, test } from 'vitest';
import { fileShape, toDeviceLayout, toFileLayout } from '../../src/checkpoint/layout.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { classifier } from '../../src/models/heads.ts';
import { inputLayer, traceLayer } from '../../src/models/layer.ts';
import { mapLinear } from '../../src/models/layers.ts';
import { residual } from '../../src/models/residual.ts';
import { basic, resnet } from '../../src/models/resnet.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { asAveraged, firstAverages } from '../../src/train/programs/average.ts';
import { mixInputs, mixPictures } from '../../src/train/programs/mixing.ts';
import { applyProgram, evaluateProgram, gradientName, updateInputs } from '../../src/train/programs/programs.ts';
import { trainedParameters } from '../../src/train/programs/update.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { score } from '../../src/train/task/loss.ts';
import { onEveryBackend } from '../support/backends.ts';
import { tagCases } from '../support/needs.ts';
import { drawn, drawnWeights, expectClose, readOracle } from '../support/oracle.ts';
import { batchOf } from '../support/small-models.ts';

const oracle = readOracle('methods');
const { batch: BATCH, size: SIZE, classes: CLASSES } = oracle;
const stored = (name) => oracle.tensors.get(name).values;
const specOf = (architecture, settings) =>
  trainingSpec({ ...DEFAULTS, size: SIZE, ...settings }, CLASSES, { name: 'small', architecture });

const nameOf = (objective) => Object.keys(objective).join(' and ');
const tagsOf = tagCases(
  oracle.losses.map(({ objective }) => nameOf(objective)),
  {
    xla: ['loss and targetThreshold'],
    chromium: ['loss and targetThreshold'],
  },
);

onEveryBackend('methods', (compile) => {
  for (const [index, { objective, mix, loss }] of oracle.losses.entries())
    test(
      `the loss is PyTorch's with ${JSON.stringify({ ...objective, ...mix })}`,
      tagsOf(nameOf(objective)),
      async () => {
        const builder = new ProgramBuilder();
        const logits = builder.input('logits', [BATCH, CLASSES]);
        const mixed = mix && mixPictures(builder, builder.input('pictures', [BATCH, ...SIZE, 3]));
        const answers = [builder.input('labels', [BATCH], 'int32'), builder.input('weights', [BATCH])];
        const scores = score(builder, logits, ...answers, { ...objective, mixTargets: mixed?.targets });
        const [gradient] = differentiate(builder, scores.loss, 1, [logits]);
        const compiled = await compile({
          main: builder.finish({ ...scores, gradient, ...(mix && { pictures: mixed.pictures }) }),
        });

        const inputs = {
          logits: drawn('logits', [BATCH, CLASSES], -6, 6),
          pictures: drawn('pictures', [BATCH, ...SIZE, 3]),
          labels: new Int32Array(drawn('labels', [BATCH], 0, CLASSES)),
          weights: new Float32Array(BATCH).fill(1),
        };
        inputs.logits.set([0, 120, -120]);
        const outputs = await compiled.run('main', { ...inputs, ...(mix && mixInputs(mix, inputs.weights, 1)) });
        expectClose(outputs.loss, [loss], { relative: 1e-5 }, 'loss');
        expectClose(outputs.gradient, stored(`loss/${index}/gradient`), { relative: 2e-5 }, 'gradient');
        if (mix) expectClose(outputs.pictures, stored(`loss/${index}/pictures`), { absolute: 1e-6 }, 'pictures');
      },
    );

  for (const [index, settings] of oracle.updates.entries())
    test(`five updates are timm's with ${JSON.stringify(settings)}`, async () => {
      const spec = specOf(resnet({ block: basic, depths: [1, 1, 1, 1], widths: [4, 4, 4, 4] }), settings);
      const compiled = await compile({ apply: applyProgram(spec) }, 'fp32', spec.network.tensors);
      const first = drawnWeights(spec.network);
      first[oracle.startsAtZero].fill(0);
      const state = { ...first, ...(settings.ema && firstAverages(first, spec.network.tensors)) };
      await compiled.writeState(state);
      for (const [step, scale] of oracle.gradientScales.entries()) {
        const gradients = trainedParameters(spec).map(({ name, shape: deviceShape }) => {
          const shape = fileShape(deviceShape);
          return [
            gradientName(name),
            toDeviceLayout({ shape, values: drawn(`${name}/${step}`, shape, -scale, scale) }).values,
          ];
        });
        await compiled.writeState(Object.fromEntries(gradients));
        await compiled.run('apply', updateInputs(spec, step, oracle.rates[step]));
      }

      const last = await compiled.readState(Object.keys(state));
      for (const [kind, tensors] of Object.entries({
        weights: last,
        ...(settings.ema && { average: asAveraged(last) }),
      })) {
        let start = 0;
        for (const { name, shape } of spec.network.tensors) {
          const { values } = toFileLayout({ shape, values: tensors[name].map((value, i) => value - first[name][i]) });
          const expected = stored(`update/${index}/${kind}`).subarray(start, start + values.length);
          // A weight near 1 is rounded to 1e-7 in each of the five steps.
          expectClose(values, expected, { relative: 1e-4, absolute: 5e-7 }, `change of ${name} in the ${kind}`);
          start += values.length;
        }
      }
    });

  test("stochastic depth drops an image's whole branch and scales the others, in training alone", async () => {
    const builder = new ProgramBuilder();
    const layer = residual(inputLayer([1, 2, 2]), inputLayer([1, 2, 2]));
    const inputs = [3, 10].map((value) => builder.map(value, [2000, 1, 2, 2]));
    const noise = { keys: builder.input('keys', [2000], 'int32'), salt: 1, branchDropRate: 0.25 };
    const [training, evaluation] = [noise, null].map((each) => traceLayer(builder, layer, inputs, each));
    const compiled = await compile({ main: builder.finish({ training, evaluation }) });
    const outputs = await compiled.run('main', { keys: new Int32Array(2000).map((_, index) => index) });
    expect(new Set(outputs.evaluation)).toEqual(new Set([13]));
    expect(new Set(outputs.training)).toEqual(new Set([10, 14]));
    expect(outputs.training.every((value, i) => value === outputs.training[i - (i % 4)])).toBe(true);
    expect(outputs.training.filter((value) => value === 10).length / 8000).toBeCloseTo(0.25, 1);
  });

  test("flip averaging gives the mean of an image's logits and its mirror image's", { tags: ['xla'] }, async () => {
    const spec = specOf((x, head) => classifier(mapLinear(x, 'hidden', 4), 'fc', head));
    const programs = {
      plain: evaluateProgram(spec, BATCH),
      both: evaluateProgram({ ...spec, flipAverage: true }, BATCH),
    };
    const compiled = await compile(programs);
    await compiled.writeState(drawnWeights(spec.network));
    const batch = batchOf(spec, 0);
    const mirror = batch.pixels.map(
      (_, at) => batch.pixels[at + 3 * (SIZE[1] - 1 - 2 * (Math.floor(at / 3) % SIZE[1]))],
    );
    const own = (await compiled.run('plain', batch)).logits;
    const other = (await compiled.run('plain', { ...batch, pixels: mirror })).logits;
    expect(other).not.toEqual(own);
    const mean = own.map((logit, i) => (logit + other[i]) / 2);
    expectClose((await compiled.run('both', batch)).logits, mean, { relative: 1e-5 });
  });
});
