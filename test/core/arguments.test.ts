import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createProgram } from '../../node/cli/command-line.ts';
import { settingsIn } from '../../node/cli/commands/settings.ts';
import { INTERPOLATIONS } from '../../src/augment/filters.ts';
import { INITIALISERS } from '../../src/models/initialise.ts';
import { MODELS } from '../../src/models/registry.ts';
import { recipeFromQuery, recipeToQuery, trainCommand } from '../../src/settings/arguments.ts';
import { mergeRecipes, RECIPES, recipeNamed } from '../../src/settings/recipes.ts';
import { DEFAULTS, SETTING_NAMES } from '../../src/settings/settings.ts';
import { UserError } from '../../src/util/errors.ts';

const between = (min, max) => fc.double({ min, max, noNaN: true }).map((value) => value + 0);
const [share, positive] = [between(1e-9, 0.999), between(1e-12, 1e22)];
const range = fc.tuple(share, share).map((pair) => pair.sort((a, b) => a - b));
const count = fc.integer({ min: 1, max: 4096 });
const text = fc.string({ unit: fc.constantFrom(...`a-. '"$\`\\*&=#%é\n;~`), minLength: 1 });
const each = (names, values) => Object.fromEntries(names.split(' ').map((name) => [name, values]));
const VALUES = {
  model: fc.constantFrom(...MODELS.map(({ name }) => name)),
  pretrained: fc.oneof(
    fc.boolean(),
    text.map((name) => `${name}/weights`),
  ),
  precision: fc.constantFrom('fp32', 'mixed'),
  optimizer: fc.constantFrom('sgd', 'adamw', 'lamb', 'lars'),
  schedule: fc.constantFrom('constant', 'step', 'cosine', 'linear', 'one-cycle'),
  sampling: fc.constantFrom('shuffled', 'balanced'),
  loss: fc.constantFrom('cross-entropy', 'binary'),
  classWeights: fc.oneof(fc.constantFrom(null, 'balanced'), fc.array(positive, { minLength: 2 })),
  autoAugment: fc.constantFrom(null, 'rand', 'trivial'),
  randOperations: fc.integer({ min: 1, max: 10 }),
  erasingFill: fc.constantFrom('mean', 'noise'),
  interpolation: fc.constantFrom(...INTERPOLATIONS),
  trainInterpolation: fc.option(fc.subarray([...INTERPOLATIONS], { minLength: 1 })),
  resizer: fc.constantFrom('pillow', 'opencv'),
  cropMode: fc.constantFrom('center', 'squash'),
  trainCrop: fc.constantFrom('resized', 'fitted', 'window'),
  ...each('resize startSize evalSize', fc.option(fc.tuple(count, count))),
  ...each('baseBatchSize patience valImages', fc.option(count)),
  ...each('ema targetThreshold clipNorm', fc.option(share)),
  ...each('zeroInitResidual flipAverage chooseOnTest probe normWarmup reducedDecode', fc.boolean()),
  probeImages: fc.integer({ min: 2, max: 20000 }),
  ...each('dropPath labelSmoothing layerDecay trustCoefficient mixup cutmix mixChance', share),
  ...each('randMagnitude randDeviation erasing teacherWeight', share),
  background: fc.nat(255),
  valueRange: fc.option(fc.tuple(fc.integer({ min: -99, max: 0 }), count)),
  rotation: fc.nat(180),
  zoomOut: between(1, 4),
  fill: fc.tuple(fc.nat(99), fc.integer({ min: 99, max: 255 })),
  ...each('convInit linearInit', fc.constantFrom(...INITIALISERS)),
  milestones: fc.array(positive, { maxLength: 3 }),
  size: fc.oneof(fc.tuple(count, count), fc.constant([64, 64])),
  mean: fc.tuple(between(-1, 1), between(-1, 1), between(-1, 1)),
  std: fc.tuple(positive, positive, positive),
  ...each('init freeze meanImage teacher unlabelled', fc.option(text)),
  ...each('epochs batchSize accumulate seed repeats cropPadding', count),
  ...each('cacheFeatures keepShortBatch nesterov rateInVelocity rotationExpands decayNormsAndBiases', fc.boolean()),
  ...each('dropout holdOut momentum cropFraction flip cropChance colorJitter colorDistortion', share),
  ...each('lr headLrFactor epsilon weightDecay warmupEpochs minLr milestoneFactor teacherTemperature', positive),
  ...each('betas cropArea cropAspect growth', range),
};
const recipes = fc.record(VALUES, { requiredKeys: [] });
const fromQuery = (query) => recipeFromQuery(new URLSearchParams(query));

test('any recipe comes back from an address', () => {
  expect(Object.keys(VALUES).sort()).toEqual([...SETTING_NAMES].sort());
  fc.assert(
    fc.property(recipes, (recipe) => {
      expect(fromQuery(String(new URLSearchParams(recipeToQuery(recipe))))).toEqual(recipe);
    }),
  );
});

test("an address uses the flags' names", () => {
  const query = 'model=resnet18&pretrained=false&freeze=none&epochs=2&batch-size=8&size=64';
  const recipe = { model: 'resnet18', size: [64, 64], epochs: 2, batchSize: 8, pretrained: false, freeze: null };
  expect(fromQuery(query)).toEqual(recipe);
  expect(String(new URLSearchParams(recipeToQuery(recipe)))).toBe(query);
  expect(fromQuery('pretrained')).toEqual({ pretrained: true });
});

test.each([
  ['batchsize=8', 'no setting "batchsize". Did you mean "batch-size"?'],
  ['__proto__=1', 'no setting "__proto__"'],
  ['epochs=-1', '"epochs" cannot be "-1"'],
  ['epochs=1&epochs=2', 'has epochs twice'],
  ['nesterov=maybe', '"nesterov" cannot be "maybe"'],
  ['model=resnet19', 'Did you mean "resnet18"?'],
])('?%s is refused', (query, message) => {
  expect(() => fromQuery(query)).toThrow(UserError);
  expect(() => fromQuery(query)).toThrow(message);
});

/** What the command line makes of a command that a shell has split into words. */
async function parse(command) {
  const script = `tandem() { printf '%s\\0' "$@"; }; ${command}`;
  const words = execFileSync('sh', ['-c', script], { encoding: 'utf8' }).split('\0').slice(0, -1);
  const program = createProgram();
  const train = program.commands.find((each) => each.name() === 'train').action(() => {});
  program.parse(words, { from: 'user' });
  return { data: train.args, chosen: mergeRecipes(recipeNamed(train.opts().recipe), settingsIn(train.opts())) };
}

test('the command gives the settings that the page resolves', async () => {
  const names = fc.constantFrom(undefined, ...RECIPES.keys());
  await fc.assert(
    fc.asyncProperty(text, recipes, names, async (folder, recipe, name) => {
      fc.pre(!(recipe.pretrained && recipe.init));
      const { data, chosen } = await parse(trainCommand(folder, recipe, name));
      expect(data).toEqual([folder.startsWith('-') ? `./${folder}` : folder]);
      const expected = mergeRecipes(RECIPES.get(name) ?? {}, recipe);
      expect({ ...DEFAULTS, ...chosen }).toEqual({ ...DEFAULTS, ...expected });
    }),
  );
});

test('the command says no more than it must', () => {
  const recipe = { pretrained: true, freeze: null, nesterov: false, size: [64, 96] };
  expect(trainCommand('my photos', recipe, 'quick')).toBe(
    "tandem train 'my photos' --recipe quick --pretrained --size 64x96",
  );
  expect(trainCommand('a', { nesterov: false }, 'mine.json')).toBe('tandem train a --recipe mine.json --no-nesterov');
});

test('the command turns off what the run would turn on by itself', () => {
  expect(trainCommand('a', { reducedDecode: false, normWarmup: false })).toBe(
    'tandem train a --no-norm-warmup --no-reduced-decode',
  );
});

test("a choice of weights replaces the recipe's, and brings the recipe for fine-tuning", () => {
  expect(mergeRecipes({ pretrained: true, lr: 1, seed: 1 }, { init: 'a', lr: 2 })).toEqual({
    ...RECIPES.get('finetune'),
    pretrained: false,
    init: 'a',
    lr: 2,
    seed: 1,
  });
  expect(() => mergeRecipes({}, { pretrained: true, init: 'a' })).toThrow('Choose one');
});
