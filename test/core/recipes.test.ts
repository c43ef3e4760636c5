import { expect, test } from 'vitest';
import { START } from '../../src/checkpoint/progress.ts';
import { initialValues } from '../../src/models/initialise.ts';
import { resumedSettings } from '../../src/session/resume.ts';
import { trainCommand } from '../../src/settings/arguments.ts';
import { parseRecipeFile } from '../../src/settings/recipe-file.ts';
import { mergeRecipes, RECIPES, resolveSettings, scriptPreprocessing } from '../../src/settings/recipes.ts';
import { learningRate } from '../../src/settings/schedules.ts';
import { SCRIPT_RECIPES } from '../../src/settings/script-recipes.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { scripts, settingsOf } from '../support/recipes.ts';

const fromFile = (content) => parseRecipeFile(Buffer.from(JSON.stringify(content)), 'mine.json');
const NAMES = Object.keys(SCRIPT_RECIPES);

test.each(NAMES)('%s is a valid recipe file, and its args.json gives the same run', (name) => {
  expect(fromFile(RECIPES.get(name))).toEqual(RECIPES.get(name));
  const settings = settingsOf(name);
  expect(resolveSettings(mergeRecipes(fromFile({ ...settings, run: {} }), {}), Infinity)).toEqual(settings);
});

test.each(NAMES)('%s takes nothing from starting weights but their size and normalisation', (name) => {
  const [mean, std] = [Array(3).fill(0.5), Array(3).fill(0.25)];
  const others = { cropFraction: 0.9, resize: [999, 999], interpolation: 'box' };
  const plain = settingsOf(name, { model: 'resnet18' });
  for (const more of [
    { cropMode: 'squash', resizer: 'opencv' },
    { cropMode: 'center', resizer: 'pillow' },
  ]) {
    const weights = { model: 'resnet18', preprocessing: { ...others, ...more, size: [64, 64], mean, std } };
    const chosen = mergeRecipes(RECIPES.get(name), { model: 'resnet18', init: 'a' });
    const taken = { init: 'a', size: [64, 64], mean, std };
    expect(resolveSettings(chosen, Infinity, weights)).toEqual({ ...plain, ...taken });
  }
});

test.each(['gluon', 'paddle'])('%s drops its rate at the first step of epochs 30, 60 and 90', (name) => {
  const rates = [0, 150_149, 150_150, 300_300, 450_450].map((step) => learningRate(settingsOf(name), 5005, step));
  expect(rates).toEqual([0.1, 0.1, 0.01, 0.001, 0.0001].map((rate) => expect.closeTo(rate, 12)));
});

test('food101 freezes pretrained weights alone', () => {
  const start = (given) => {
    const { pretrained, freeze } = mergeRecipes(RECIPES.get('food101'), parseRecipe(given));
    return [pretrained, freeze ?? null];
  };
  expect(start({})).toEqual([true, 'layer3']);
  expect(start({ freeze: 'none' })).toEqual([true, null]);
  expect(start({ pretrained: false })).toEqual([false, null]);
  expect(start({ pretrained: false, init: 'resnet50.npz' })).toEqual([false, 'layer3']);
  expect(start({ model: 'mobilenetv2_food101' })).toEqual([false, null]);
  expect(trainCommand('a', { freeze: null, pretrained: false, rateInVelocity: false }, 'food101')).toBe(
    'tandem train a --recipe food101 --no-pretrained --freeze none --no-rate-in-velocity',
  );
});

test("a flag overrides a model's entry, which overrides an earlier one and the rest of the file", () => {
  const recipe = fromFile({ lr: 1, seed: 1, 'For-Models': { 'ResNet*': { lr: 2, seed: 2 }, resnet50: { lr: 3 } } });
  expect(mergeRecipes(recipe, { model: 'vgg11' })).toMatchObject({ lr: 1, seed: 1 });
  expect(mergeRecipes(recipe, {})).toMatchObject({ model: 'resnet18', lr: 2, seed: 2 });
  expect(mergeRecipes(recipe, { model: 'resnet50', seed: 4 })).toMatchObject({ lr: 3, seed: 4 });
});

test.each([
  [{ forModels: { resnet19: {} } }, 'forModels: no model is called "resnet19". Did you mean "resnet18"?'],
  [{ forModels: { nin: { epoch: 1 } } }, 'mine.json: forModels: nin: there is no setting "epoch"'],
  [{ forModels: { nin: { model: 'alex' } } }, 'cannot choose the model'],
  [{ forModels: { nin: 3 } }, 'forModels: nin must hold one JSON object'],
  [{ forModels: [] }, 'forModels must hold one JSON object'],
  [{ rotation: 2.5 }, 'rotation cannot be 2.5'],
])('the recipe %j is refused', (content, message) => {
  expect(() => fromFile(content)).toThrow(message);
});

test('a window larger than the resized image is refused', () => {
  expect(() => settingsOf('chainermn', { size: [200, 299] })).toThrow('200×299 cannot be cut from images resized');
});

test.each([...NAMES.map((recipe) => ({ recipe })), { recipe: 'gluon', model: 'vgg11' }])(
  'the flags %j that began a run also resume it',
  async ({ recipe, ...given }) => {
    const settings = settingsOf(recipe, given);
    const training = { settings, progress: START, data: { train: 1000 } };
    expect(resumedSettings(RECIPES.get(recipe) ?? {}, given, training)).toEqual(settings);
  },
);

test("a script's preprocessing follows its model", () => {
  expect(scriptPreprocessing('chainermn', 'alex')).toMatchObject({ size: [227, 227], resize: [256, 256] });
  expect(scriptPreprocessing('gluon', 'inceptionv3')).toMatchObject({ size: [299, 299], resizer: 'opencv' });
  expect(scriptPreprocessing('food101', 'resnet50_food101').std).toEqual(Array(3).fill(expect.closeTo(1 / 255, 9)));
});

function drawnFor(recipe, model, tensor) {
  const values = initialValues({ name: 'weight', ...tensor }, 0, settingsOf(recipe, { model }));
  const deviation = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);
  return { deviation, most: values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) };
}

/** From 30,000 values on, a deviation is known to 0.4%. Only a uniform one has no value beyond twice that. */
function expectDrawnLike(actual, deviation, isUniform) {
  expect(Math.abs(actual.deviation / deviation - 1)).toBeLessThan(0.02);
  expect(actual.most < 2 * actual.deviation).toBe(isUniform);
}

test.each(scripts.initialised)(
  "$recipe draws $model's $shape as its framework does",
  ({ recipe, model, shape, groups, deviation, most }) => {
    const [outputs, inputs, ...window] = shape;
    const tensors =
      window.length > 0
        ? [{ role: 'filter', shape: [...window, inputs, outputs], groups }]
        : [shape, [5, 4, inputs / 20, outputs]].map((each) => ({ role: 'matrix', shape: each }));
    for (const tensor of tensors) expectDrawnLike(drawnFor(recipe, model, tensor), deviation, most < 2 * deviation);
  },
);

test.each([
  ['paddle', 'se_resnext50_paddle', 'filter', Math.sqrt(2 / (9 * 512)), false],
  ['paddle', 'se_resnext50_paddle', 'matrix', Math.sqrt(2 / 500), true],
  ['paddle', 'mobilenet1.0', 'filter', Math.sqrt(2 / (9 * 16)), true],
  ['paddle', 'mobilenet1.0', 'matrix', Math.sqrt(2 / 300), true],
  ['gluon', 'vgg16_bn', 'matrix', 0.01, false],
])("%s draws %s's %s by the script's formula", (recipe, model, role, deviation, isUniform) => {
  const tensor = role === 'filter' ? { role, shape: [3, 3, 16, 512], groups: 32 } : { role, shape: [200, 300] };
  expectDrawnLike(drawnFor(recipe, model, tensor), deviation, isUniform);
});
