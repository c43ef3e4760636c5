// Data sets as people have them, from the folder of cases beside the test data.

import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { dataFiles } from '../../node/host/data/records.ts';
import { countByClass } from '../../src/data/dataset.ts';
import { readDataFile, readDataset } from '../../src/data/formats.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';

const CASES = join(DATA, '../cases');
const FOODS = ['apple_pie', 'beet_salad', 'bibimbap'];
const FRENCH = ['Müsli', 'café', 'tarte aux pâtes'];
const each = (count) => [count, count, count];

async function outline(path, { root, ...options } = {}) {
  const read = /\.\w+$/.test(path) ? readDataFile : readDataset;
  const dataset = await read(dataFiles, join(CASES, path), { ...options, root: root && join(CASES, root) });
  const { classes, train, val, isTest = false, layout } = dataset;
  const [forTraining, forValidation] = [train, val].map((split) =>
    split.length > 0 ? countByClass(split, classes.length) : [],
  );
  const problems = dataset.problems.map(({ file, problem }) => `${relative(CASES, file)} ${problem}`);
  return { classes, train: forTraining, val: forValidation, isTest, problems, layout };
}

const blanks = (file) => [
  `blank-label-cell/${file} line 5: "p3.jpg" has no label, so it is left out`,
  `blank-label-cell/${file} line 9: "p7.jpg" has no label, so it is left out`,
];

describeWith(['data'], 'the case', () => {
  const blank = { root: 'blank-label-cell/data' };
  const numbers = ['0', '1', '2'];
  const masks = FOODS.slice(0, 2).map((name) => `masks-in-class/data/${name}/masks holds masks, so it is left out`);
  const boxes = Array(3).fill(expect.stringMatching(/_boxes.txt is not a .* image/));

  test.each([
    ['blank-label-cell/data/labels.csv', { classes: numbers, train: [3, 3, 4], problems: blanks('data/labels.csv') }],
    ['blank-label-cell/fold.csv', { classes: numbers, train: [3, 3, 4], problems: blanks('fold.csv') }, blank],
    ['blank-label-cell/named.csv', { train: [3, 3, 4], problems: blanks('named.csv') }, blank],
    ['kaggle-id-label/data', { classes: numbers, layout: 'images listed in train.csv (images: id; labels: label)' }],
    ['hf-metadata-csv/data', { val: each(3), isTest: true }],
    ['roboflow-one-hot/data', { val: each(2) }],
    ['roboflow-one-hot/data/train/_classes.csv', {}],
    [
      'oxford-pets/data',
      { classes: ['1', '2', '6'], train: each(4), val: each(2), isTest: true },
      { labelColumn: '2' },
    ],
    ['split-column/data', { train: each(4), val: each(2) }],
    ['split-column/sports.csv', { train: each(4), val: each(2) }, { root: 'split-column/data' }],
    ['labels-from-one/named/train.txt', {}],
    ['labels-from-one/subset/train.txt', { classes: [...FOODS, 'bruschetta'], train: [6, 6, 6, 0] }],
    ['sparse-label-numbers/data/angles.csv', { classes: ['0', '90', '270'] }],
    ['sparse-label-numbers/data/species.csv', { classes: ['1355868', '1355920', '1718287'] }],
    ['masks-in-class/data', { classes: FOODS.slice(0, 2), train: [6, 6], problems: masks }],
    ...['cp1252.csv', 'utf16.txt', 'sep.csv', 'titles.csv'].map((name) => [
      `excel-csv/${name}`,
      { classes: FRENCH, train: each(4) },
    ]),
    ['kaggle-ids-no-extension/data', {}],
    ['label-studio-csv/export.csv', {}, { root: 'label-studio-csv/media' }],
    ['label-studio-csv/renamed.csv', {}, { root: 'label-studio-csv/media' }],
    ['extra-folder-level/amazon', { train: each(3) }],
    ['extra-folder-level/data', { train: each(4), val: each(2), isTest: true }],
    [
      'cub-200/data',
      { classes: FOODS.map((name, at) => `00${at + 1}.${name}`), train: each(3), val: each(3), isTest: true },
    ],
    ['tiny-imagenet/data', { classes: ['n01443537', 'n02124075', 'n07873807'], val: each(2), problems: boxes }],
  ])('%s is read', async (path, expected, options) => {
    const usual = { classes: FOODS, train: each(6), val: [], isTest: false, problems: [] };
    expect(await outline(path, options)).toMatchObject({ ...usual, ...expected });
  });

  test('oxford-pets/data is refused', async () => {
    await expect(outline('oxford-pets/data')).rejects.toThrow(
      /trainval.txt has several columns that could be the label: "2", "3", "4". Name one/,
    );
  });

  test.each([
    ['multi-label-spaces/data', { classes: ['complex', 'healthy', 'rust', 'scab'] }],
    ['../data/coffee-leaves-mini', { classes: ['cercospora', 'miner', 'phoma', 'rust'], train: [145, 164, 82, 257] }],
  ])('%s is multi-label', async (path, expected) => {
    expect(await outline(path)).toMatchObject({ ...expected, problems: [] });
  });
});
