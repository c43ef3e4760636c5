import { expect, test } from 'vitest';
import { createProgram } from '../../node/cli/command-line.ts';
import { conditionsInWords, defaultInWords, titleOf } from '../../src/settings/describe.ts';
import { parseRecipeFile } from '../../src/settings/recipe-file.ts';
import { mergeRecipes, RECIPES, resolveSettings } from '../../src/settings/recipes.ts';
import { DEFAULTS, GROUPS, namesIn, parseRecipe, ROWS, SETTING_NAMES } from '../../src/settings/settings.ts';
import { AS_FLAGS, flagOf, inWords } from '../../src/util/wording.ts';
import { capturing } from '../support/in-process.ts';

const fromFile = (text) => parseRecipeFile(Buffer.from(text), 'mine.json');

test('flags are read from text', () => {
  expect(
    parseRecipe({ size: '160X224', lr: '1e-3', milestones: '3, 6', optimizer: 'AdamW', cropArea: '0.5,1' }),
  ).toEqual({
    size: [160, 224],
    lr: 0.001,
    milestones: [3, 6],
    optimizer: 'adamw',
    cropArea: [0.5, 1],
  });
});

test.each([
  [{ epochs: '-1' }, '"epochs" cannot be "-1"'],
  [{ batchSize: '2.5' }, '"batchSize" cannot be "2.5"'],
  [{ lr: '0,01' }, '"lr" cannot be "0,01": expected a number above 0'],
  [{ momentum: 1 }, 'expected a number from 0 to below 1'],
  [{ batchSize: 2.5 }, 'expected a whole number from 1 to'],
  [{ lr: '' }, '"lr" cannot be ""'],
  [{ size: '1x2x3' }, 'height and width such as 160x224'],
  [{ size: '99999' }, '4096'],
  [{ cropArea: '1,0.5' }, 'the smaller number first'],
  [{ schedule: 'sine' }, 'one of constant, step, cosine'],
])('%j is refused by its name', (given, message) => {
  expect(() => parseRecipe(given)).toThrow(message);
});

test('a recipe file may have a BOM, CRLF, quoted numbers and names in any style', () => {
  const text = '\uFEFF{\r\n "Batch-Size": "8",\r\n\r\n "weight_decay": 0, "size": 64, "run": {"workers": 3}\r\n}\r\n';
  expect(fromFile(text)).toEqual({ batchSize: 8, weightDecay: 0, size: [64, 64] });
});

test.each([
  ['{"epoch": 3}', 'mine.json: there is no setting "epoch". Did you mean "epochs"?'],
  ['{"batchSize": 3, "batch-size": 4}', 'batchSize is given twice'],
  ['{"nesterov": "maybe"}', 'mine.json: nesterov cannot be "maybe"'],
  ['epochs: 3', 'mine.json is not valid JSON'],
  ['[1]', 'must hold one JSON object'],
])('the recipe %s is refused', (text, message) => {
  expect(() => fromFile(text)).toThrow(message);
});

test("a choice overrides the weights' preprocessing, which overrides the defaults", () => {
  const preprocessing = { size: [176, 176], cropFraction: 0.95, interpolation: 'bicubic' };
  expect(resolveSettings({ cropFraction: 1 }, 1000, { model: 'resnet50', preprocessing })).toMatchObject({
    model: 'resnet50',
    size: [176, 176],
    interpolation: 'bicubic',
    cropFraction: 1,
    mean: DEFAULTS.mean,
  });
});

test('the batch shrinks for a small data set', () => {
  expect([3, 40, 100, 256, 1e6].map((count) => resolveSettings({}, count).batchSize)).toEqual([3, 4, 8, 32, 32]);
});

test.each([...RECIPES])('the settings of %s can be written and read back', (_, recipe) => {
  const settings = resolveSettings(mergeRecipes(recipe, {}), 1000);
  expect(fromFile(JSON.stringify(settings))).toEqual(settings);
  expect(Object.keys(settings).sort()).toEqual([...SETTING_NAMES].sort());
});

test('every condition in the table names settings, and values that they take', () => {
  const conditions = Object.values(ROWS).flatMap(({ needs, unless }) => Object.entries({ ...needs, ...unless }));
  for (const [name, values] of conditions) {
    expect(SETTING_NAMES).toContain(name);
    for (const value of values === true ? [] : values)
      expect(parseRecipe({ [name]: value })).toEqual({ [name]: value });
  }
});

test("train's help shows a dozen flags, a group on request, or all", async () => {
  const flagsIn = async (...words) => {
    const asking = () =>
      createProgram()
        .parseAsync(['train', '--help', ...words], { from: 'user' })
        .catch(() => {});
    return (await capturing(asking)).stdout.match(/(?<=^ {2})--[a-z-]+/gm);
  };
  expect(await flagsIn()).toHaveLength(14);
  expect(await flagsIn('Schedule')).toEqual(namesIn('schedule').map(flagOf));
  expect(await flagsIn('all')).toEqual(expect.arrayContaining(SETTING_NAMES.map(flagOf)));
});

function referenceRow(name) {
  const { argument, help, needs, unless, mayChange } = ROWS[name];
  const limits = [
    needs && ['Needs ', conditionsInWords(needs)],
    unless && ['No effect with ', conditionsInWords(unless)],
    mayChange && 'A resume may change it',
  ];
  const notes = inWords(
    limits.filter(Boolean).map((each) => [each, '. ']),
    AS_FLAGS,
  ).replace(/--[a-z-]+/g, '`$&`');
  const cells = [
    `\`${`${flagOf(name)} ${argument}`.trim()}\``,
    inWords(help, AS_FLAGS),
    defaultInWords(ROWS[name]),
    notes.trim(),
  ];
  return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}

// `npx vitest run test/core/settings.test.ts --update` writes it.
test("the manual's reference is the table's", async () => {
  const introduction = [
    '# Settings',
    'Each is a flag of `tandem train` and a field of [the page](page.md#settings). In camel case, as `batchSize`, it is an option of\n' +
      '[the library](library.md) and a key of [a recipe](recipes.md). `none` turns a value off, and `--no-` a switch.\n' +
      'This page is made from [the table of settings](../src/settings/table.ts).',
  ];
  const tables = GROUPS.flatMap((group) => [
    `## ${titleOf(group)}`,
    ['| Flag | Meaning | Default | Notes |', '|---|---|---|---|', ...namesIn(group).map(referenceRow)].join('\n'),
  ]);
  await expect(`${[...introduction, ...tables].join('\n\n')}\n`).toMatchFileSnapshot('../../docs/settings.md');
});
