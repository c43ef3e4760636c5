// What several labels, "none of these" and distillation are worth, on test images. Each round has its own seed.

import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hash } from '../../src/util/random.ts';
import { apart, sharedData, temporaryFolder } from '../folders.ts';
import { markdownTable } from '../markdown.ts';
import { notRun, type Part, type Report } from '../part.ts';
import { type Argument, jsonFrom, missingModules, python, runToEnd, tandem } from '../processes.ts';

async function trained(...words: Argument[]): Promise<string> {
  const out = temporaryFolder();
  await runToEnd(tandem('train', ...words, '--out', out));
  return out;
}

function modelOf(run: string): string {
  const { model, size } = JSON.parse(readFileSync(join(run, 'args.json'), 'utf8'));
  return `${model} at ${size[0]} px`;
}

const scoresOf = (...words: Argument[]): Promise<{ top1: number; map: number }> =>
  jsonFrom(tandem('eval', ...words, '--json'));

const mean = (values: readonly number[]): number => values.reduce((a, b) => a + b) / values.length;

/** Of fractions. */
function reportOn(rows: Readonly<Record<string, readonly number[]>>, note: string): Report {
  const table = Object.entries(rows).map(([name, values]) => {
    const [first, ...each] = [mean(values), ...values].map((value) => (100 * value).toFixed(1));
    return [name, first!, each.join(', ')];
  });
  return { paragraphs: [markdownTable([['', 'Mean, %', 'By seed'], ...table]), note], rows: [rows] };
}

export const MULTI_LABEL: Part = {
  title: 'Several labels: mAP on a quarter of the coffee leaves',
  async run({ rounds }) {
    const missing = await missingModules('torch', 'timm', 'sklearn');
    if (missing) return notRun(missing);
    const images = sharedData('coffee-leaves-mini/images');
    const [header, ...lines] = readFileSync(join(images, '../dataset-full.csv'), 'utf8').trim().split(/\r?\n/);
    const tableOf = (rows: readonly string[]): string => {
      const file = join(temporaryFolder(), 'leaves.csv');
      writeFileSync(file, [header, ...rows].join('\n'));
      return file;
    };
    const splits = Array.from({ length: rounds }, (_, seed) => {
      const order = lines.toSorted((a, b) => hash(seed, a) - hash(seed, b));
      return { test: tableOf(order.slice(0, order.length / 4)), train: tableOf(order.slice(order.length / 4)) };
    });
    const [ours, models] = [[] as number[], [] as string[]];
    for (const { train, test } of splits) {
      const run = await trained(train, '--root', images);
      ours.push((await scoresOf(run, test, '--root', images)).map);
      models.push(modelOf(run));
    }
    const labels = ['miner', 'rust', 'phoma', 'cercospora'];
    const theirs = await jsonFrom<number[]>(python('pytorch_multi_label.py', { images, labels, splits }));
    return reportOn(
      { 'Tandem, no flags': ours, "PyTorch's DINOv2-S probe": theirs },
      `The plan took ${models.join(', ')}.`,
    );
  },
};

export const NOVELTY: Part = {
  title: '"None of these", with three of ten dishes kept out of training',
  async run({ rounds }) {
    const [areas, found, doubted, notes] = [[] as number[], [] as number[], [] as number[], [] as string[]];
    for (let seed = 0; seed < rounds; seed++) {
      const { train, val } = await apart('food-101-mini');
      const unknown = readdirSync(train)
        .toSorted((a, b) => hash(seed, a) - hash(seed, b))
        .slice(0, 3);
      for (const name of unknown) rmSync(join(train, name), { recursive: true });
      const run = await trained(train);
      const answers = await jsonFrom<{ file: string; novelty: number }[]>(tandem('predict', run, val, '--json'));
      const noveltiesOf = (isKnown: boolean): number[] =>
        answers.flatMap(({ file, novelty }) => (unknown.includes(basename(dirname(file))) === isKnown ? [] : novelty));
      const [familiar, strange] = [noveltiesOf(true), noveltiesOf(false)];
      const above = (values: readonly number[], least: number): number =>
        mean(values.map((value) => Number(value > least)));
      areas.push(mean(familiar.map((value) => above(strange, value))));
      found.push(above(strange, 1));
      doubted.push(above(familiar, 1));
      notes.push(`${modelOf(run)}, without ${unknown.join(', ')}`);
    }
    return reportOn(
      { AUROC: areas, 'Other dishes called novel': found, 'Known dishes called novel': doubted },
      `${notes.join('; ')}.`,
    );
  },
};

export const DISTILLATION: Part = {
  title: "MobileNetV3's top-1 on Food-101, alone and with a teacher",
  async run({ rounds, epochs = 5, size = 112 }) {
    const { train, val } = await apart('food-101-mini');
    const teacher = await trained(
      train,
      '--model',
      'vit_small_patch14_dinov2',
      '--pretrained',
      '--size',
      140,
      '--probe',
      '--epochs',
      0,
      '--hold-out',
      0,
    );
    const student = [
      '--model',
      'mobilenetv3_large_100',
      '--pretrained',
      '--size',
      size,
      '--epochs',
      epochs,
      '--hold-out',
      0,
    ];
    const top1Of = async (run: string): Promise<number> => (await scoresOf(run, val)).top1;
    const [alone, taught] = [[] as number[], [] as number[]];
    for (let seed = 0; seed < rounds; seed++) {
      alone.push(await top1Of(await trained(train, ...student, '--seed', seed)));
      taught.push(await top1Of(await trained(train, ...student, '--seed', seed, '--teacher', teacher)));
    }
    return reportOn(
      { Alone: alone, Distilled: taught, 'The teacher': [await top1Of(teacher)] },
      `${epochs} epochs at ${size} px. The teacher is a head on ${modelOf(teacher)}.`,
    );
  },
};
