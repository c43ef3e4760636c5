// What a ResNet has, for the families that state their structure and for a user's transformer.

import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { loadModelModule } from '../../node/cli/commands/model-module.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { openWebGpu } from '../../src/backends/webgpu/backend.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { bypassing, traceNetwork } from '../../src/models/network.ts';
import { MODELS } from '../../src/models/registry.ts';
import { mergeRecipes, RECIPES, resolveSettings } from '../../src/settings/recipes.ts';
import { evidenceProgram, explainProgram } from '../../src/train/programs/programs.ts';
import { planRun } from '../../src/train/run/run.ts';
import { onCpu, onDawn } from '../support/backends.ts';
import { EXAMPLES } from '../support/examples.ts';
import { CLASSES, calmWeights, NARROW, specFor } from '../support/families.ts';
import { describeWith } from '../support/needs.ts';
import { drawn, expectClose } from '../support/oracle.ts';
import { expectSameTensors, greatestDifference, shapesDataset, trainUntil, withHoldOut } from '../support/runs.ts';
import { scratch } from '../support/scratch.ts';
import { batchOf } from '../support/small-models.ts';

const NAMES = ['vit', 'dinov2 with registers', 'convnext v2', 'efficientnet', 'mobilenet v4'];
MODELS.push(...NAMES.map((name) => ({ ...NARROW[name], origin: 'timm' })));

const METHODS = { epochs: 3, batchSize: 12, dropPath: 0.3, layerDecay: 0.7, clipNorm: 1, ema: 0.9, mixup: 0.4 };
const GROWING = { size: [32, 32], startSize: [16, 16], evalSize: [40, 40] };
const UNAUGMENTED = { cropArea: [1, 1], cropAspect: [1, 1], flip: 0, cropFraction: 1 };

const dataset = withHoldOut(await shapesDataset(10), { holdOut: 0.2, seed: 0 });

describeWith(['tensorflow'], 'a run', () => {
  let [backend] = [];
  beforeAll(async () => {
    backend = await onCpu();
  });

  async function expectExactResume(model, options) {
    const settings = { model, ...METHODS, ...GROWING };
    const whole = await trainUntil(backend, dataset, settings, Infinity, options);
    const { last } = await trainUntil(backend, dataset, settings, 3, options);
    const resumed = await trainUntil(backend, dataset, last, Infinity, options);
    expectSameTensors(resumed.last, whole.last);
    return whole.best;
  }

  test.each(NAMES)('of %s resumes exactly, with stochastic depth, layer decay and growing images', (name) =>
    expectExactResume(name),
  );

  test("of the manual's transformer does so too, and keeps its positions for the size that it is scored at", async () => {
    const path = join(scratch({ 'model.mjs': EXAMPLES['my-transformer.js'] }), 'model.mjs');
    const ownModel = await loadModelModule(path);
    const best = await expectExactResume(ownModel.name, { ownModel });
    expect([best.isOwnModel, best.tensors.get('embed.pos_embed').shape]).toEqual([true, [1, 25, 32]]);
  });

  // Batch norm would see each replica's part alone.
  test.each(NAMES.slice(0, 3))('of %s is the same on two replicas', async (model) => {
    const settings = { model, ...METHODS, optimizer: 'sgd', size: [16, 16] };
    const one = await trainUntil(backend, dataset, settings, 3);
    const division = { rank: 0, ranks: 1, replicas: 2 };
    const two = await trainUntil(await onCpu({}, ['cpu', 'cpu']), dataset, settings, 3, { division });
    expect(greatestDifference(two.last, one.last)).toBeLessThan(1e-5);
  });

  test.each(NAMES)("of %s's head moves nothing else, and is the same from cached features", async (model) => {
    const common = { model, epochs: 1, batchSize: 12, size: [16, 16], optimizer: 'sgd', ...UNAUGMENTED };
    const { best: weights } = await trainUntil(backend, dataset, common);
    const head = (cacheFeatures) =>
      trainUntil(backend, dataset, { ...common, freeze: 'global_pool', cacheFeatures }, undefined, { weights });
    const [plain, cached] = [await head(false), await head(true)];
    expect(greatestDifference(cached.last, plain.last)).toBeLessThan(1e-5);
    const moved = [...weights.tensors].filter(
      ([name, { values }]) => String(plain.best.tensors.get(name).values) !== String(values),
    );
    const ofHead = model === 'efficientnet' ? /^classifier/ : /head|classifier/;
    expect(moved.map(([name]) => name)).toEqual([...weights.tensors.keys()].filter((name) => ofHead.test(name)));
  });
});

test.each(NAMES)("%s's evidence at a place is what adding that place to all does for the logit", async (name) => {
  const spec = specFor(NARROW[name], { size: [16, 24] });
  const { network } = spec;
  const { layer, grid } = network.mapSource;
  const builder = new ProgramBuilder();
  const given = (key, { shape }) => builder.input(key, [1, ...shape]);
  const bypasses = new Map(bypassing(network, layer).map((each, index) => [each, given(`bypass${index}`, each)]));
  const values = traceNetwork(builder, network, { layer, value: given('map', layer), bypasses });
  const rest = builder.finish({ logits: values.get(network.layers.at(-1)) });
  const programs = { explain: explainProgram(spec), evidence: evidenceProgram(network), rest };
  const compiled = await (await openWasm(1)).compile(programSet(programs, 'fp32', network.tensors));
  onTestFinished(() => compiled.dispose());
  await compiled.writeState(calmWeights(network));

  const explained = await compiled.run('explain', batchOf(spec, 0, 1));
  const best = explained.logits.indexOf(Math.max(...explained.logits));
  const { evidence } = await compiled.run('evidence', {
    ...explained,
    chosen: new Float32Array(CLASSES).with(best, 1),
  });
  const channels = layer.shape.at(-1);
  const first = explained.map.length - sizeOf(grid) * channels;
  const logitWith = async (place, amount) => {
    const added = (index) =>
      index < first ? 0 : amount * explained.map[first + place * channels + (index % channels)];
    const map = explained.map.map((value, index) => value + added(index));
    return (await compiled.run('rest', { ...explained, map })).logits[best];
  };
  const slopes = [];
  for (let place = 0; place < sizeOf(grid); place++) {
    const rise = (await logitWith(place, 0.003)) - (await logitWith(place, -0.003));
    slopes.push(Math.max(0, rise / 0.006 / sizeOf(grid)));
  }
  expect(Math.max(...slopes.map(Math.abs))).toBeGreaterThan(1e-3);
  expectClose(evidence, slopes, { relative: 0.02, absolute: 2e-5 });
});

test.each([
  ['vit_small_patch16_224', {}, 1e-4],
  ['vit_small_patch16_224', { pretrained: false }, 1e-3],
  ['vit_small_patch16_224', { freeze: 'global_pool' }, 1e-3],
  ['vit_small_patch16_224', { optimizer: 'sgd' }, 0.02],
  ['vit_small_patch16_224', { lr: 0.5 }, 0.5],
  ['efficientnet_b0', {}, 1e-3],
])('%s with %j has a learning rate of %d', (model, given, lr) => {
  expect(resolveSettings(mergeRecipes({}, { model, pretrained: true, ...given }), 100).lr).toBe(lr);
});

test("a recipe's other sizes follow --size in whole patches, and a wrong one is named by its own flag", () => {
  const given = { model: 'vit_small_patch14_dinov2@depth=1', size: [224, 224] };
  expect(mergeRecipes(RECIPES.get('fast'), given)).toMatchObject({ startSize: [196, 196], evalSize: [308, 308] });
  const plan = (sizes) => () => planRun(resolveSettings({ ...given, ...sizes }, 24), dataset);
  expect(plan({ evalSize: [256, 256] })).toThrow('Try "evalSize" 252 or 266.');
  expect(plan({ startSize: [128, 128] })).toThrow('Try "startSize" 126 or 140.');
});

test("a recipe's entry for a model holds whatever its arguments", () => {
  const recipe = { forModels: { vit_tiny_patch16_224: { lr: 0.5 } } };
  expect(mergeRecipes(recipe, { model: 'vit_tiny_patch16_224@depth=2' }).lr).toBe(0.5);
});

test('a run whose checkpoint could not be read again is refused before it starts', () => {
  const settings = resolveSettings({ model: 'vit_large_patch14_dinov2', size: [14, 14], ema: 0.99 }, 24);
  expect(() => planRun(settings, dataset)).toThrow(/would take 4.85 GB.*\{ ema: null \}/);
});

describeWith(['webgpu'], 'attention on WebGPU', () => {
  test('takes some samples at a time where the scores pass the limit of a binding', async () => {
    const builder = new ProgramBuilder();
    const x = builder.input('x', [5, 130, 24]);
    const y = builder.composite({ name: 'attention', heads: 2 }, [x]);
    const [dx] = differentiate(builder, y, y, [x]);
    const set = programSet({ main: builder.finish({ y, dx }) });
    // One sample's scores take 137,280 bytes.
    const small = await onDawn(openWebGpu, { maxStorageBufferBindingSize: 2 ** 19 });
    onTestFinished(() => small.close());
    const results = [];
    for (const backend of [small, await openWasm(1)]) {
      const compiled = await backend.compile(set);
      results.push(await compiled.run('main', { x: drawn('x', x.shape) }));
      compiled.dispose();
    }
    for (const name of ['y', 'dx']) expectClose(results[0][name], results[1][name], { relative: 2e-5 }, name);
  });
});
