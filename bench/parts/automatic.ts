// The automatic plan against a careful PyTorch user: top-1 on test images, and seconds from start to exit.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { apart, type Folders, temporaryFolder } from '../folders.ts';
import { figure, markdownList, markdownTable } from '../markdown.ts';
import type { Options, Part, Report } from '../part.ts';
import { notRun } from '../part.ts';
import { type Argument, jsonFrom, missingModules, python, runToEnd, tandem } from '../processes.ts';
import { type Contender, type Outcome, type Sample, takeTurns } from '../rounds.ts';
import { median } from '../statistics.ts';
import { KEEPING_MALLOC } from '../steppers.ts';

const SETS = ['food-101-mini', 'second-sample/food', 'coffee-symptoms-mini', 'neu-steel-mini'];
/** A strong choice for little time and data: it has seen ImageNet-22k, and has no batch norm. */
const FINE_TUNED = { model: 'convnext_tiny.fb_in22k', lr: 1e-4 };

async function planned({ train, val }: Folders, seed: number, seconds?: number): Promise<Sample> {
  const out = temporaryFolder();
  const limit: Argument[] = seconds ? ['--time', `${seconds.toFixed(1)}s`] : [];
  const run = await runToEnd(tandem('train', train, '--out', out, '--seed', seed, ...limit));
  const { top1 } = await jsonFrom<{ top1: number }>(tandem('eval', out, val, '--json'));
  const { model, size, epochs, precision } = JSON.parse(readFileSync(join(out, 'args.json'), 'utf8'));
  return {
    value: run.seconds,
    beside: 100 * top1,
    description: `${model} at ${size[0]} px, ${epochs} epochs, ${precision}`,
  };
}

async function inPyTorch({ train, val }: Folders, options: object): Promise<Sample> {
  const saved = join(temporaryFolder(), 'saved.pt');
  const { seconds } = await runToEnd(python('pytorch_quick.py', { ...options, data: train, saved }, KEEPING_MALLOC));
  const { top1, description } = await jsonFrom<{ top1: number; description: string }>(
    python('pytorch_quick.py', { mode: 'score', data: val, saved }, KEEPING_MALLOC),
  );
  return { value: seconds, beside: 100 * top1, description };
}

/** One that others take their time from. It goes first in the first round, so they always have its latest. */
function pacemaker(name: string, measure: Contender['measure']): Contender & { latest(): number } {
  let seconds = 0;
  return {
    name,
    latest: () => seconds,
    async measure(round) {
      const sample = await measure(round);
      seconds = sample.value;
      return sample;
    },
  };
}

function fineTuner(folders: Folders, size: number, seconds: () => number): Contender {
  return {
    name: "timm's ConvNeXt-T, fine-tuned",
    measure: (seed) => inPyTorch(folders, { mode: 'finetune', ...FINE_TUNED, size, seed, seconds: seconds() }),
  };
}

function reportOn(heats: readonly (readonly [set: string, outcomes: readonly Outcome[]])[]): Report {
  const top1 = ({ samples }: Outcome): number => median(samples.map(({ beside }) => beside!));
  const cell = (outcome: Outcome): string =>
    outcome.failure ??
    `${top1(outcome).toFixed(1)}% in ${figure(median(outcome.samples.map(({ value }) => value)), 100)} s`;
  const names = heats[0]![1].map(({ name }) => name);
  const mean = (at: number): string =>
    `${(heats.reduce((sum, [, all]) => sum + top1(all[at]!), 0) / heats.length).toFixed(1)}%`;
  const table = [
    ['', ...names],
    ...heats.map(([set, outcomes]) => [set, ...outcomes.map(cell)]),
    ...(heats.length > 1 ? [['Mean', ...names.map((_, at) => mean(at))]] : []),
  ];
  const ran = heats.flatMap(([set, all]) =>
    all.flatMap(({ name, samples }) => samples.map(({ description }) => `${set}, ${name}: ${description}`)),
  );
  return {
    paragraphs: [markdownTable(table), markdownList(ran)],
    rows: heats.map(([set, outcomes]) => ({ set, outcomes })),
    hasFailed: heats.some(([, outcomes]) => outcomes.some(({ failure }) => failure)),
  };
}

const withPeer =
  (run: Part['run']): Part['run'] =>
  async (options: Options) => {
    const missing = await missingModules('torch', 'torchvision', 'timm', 'sklearn');
    return missing ? notRun(missing) : run(options);
  };

const probeOn = (folders: Folders): ReturnType<typeof pacemaker> =>
  pacemaker("PyTorch's DINOv2-S probe", () => inPyTorch(folders, { mode: 'probe' }));

export const AUTOMATIC: Part = {
  title: 'The automatic plan, against a probe and fine-tuning in PyTorch',
  run: withPeer(async ({ rounds }) => {
    const heats: [string, Outcome[]][] = [];
    for (const set of SETS) {
      const folders = await apart(set);
      const [probe, ours] = [probeOn(folders), pacemaker('Tandem, no flags', (seed) => planned(folders, seed))];
      const hurried: Contender = {
        name: "Tandem, given the probe's time",
        measure: (seed) => planned(folders, seed, probe.latest()),
      };
      heats.push([set, await takeTurns(set, [ours, probe, hurried, fineTuner(folders, 160, ours.latest)], rounds)]);
    }
    return reportOn(heats);
  }),
};

export const MORE_TIME: Part = {
  title: 'The automatic plan with more time, and with more images',
  run: withPeer(async ({ rounds }) => {
    const [food, cifar, minutes] = [await apart(SETS[0]!), await apart('cifar-10-mini'), 5];
    const probe = probeOn(food);
    const patient: Contender = {
      name: 'Tandem, given ten times that',
      measure: (seed) => planned(food, seed, 10 * probe.latest()),
    };
    const limited: Contender = {
      name: `Tandem, --time ${minutes}m`,
      measure: (seed) => planned(cifar, seed, 60 * minutes),
    };
    const reports = [
      reportOn([[SETS[0]!, await takeTurns(SETS[0]!, [probe, patient], rounds)]]),
      reportOn([
        [
          'cifar-10-mini',
          await takeTurns('cifar-10-mini', [limited, fineTuner(cifar, 96, () => 60 * minutes)], rounds),
        ],
      ]),
    ];
    return {
      paragraphs: reports.flatMap(({ paragraphs }) => paragraphs),
      rows: reports.flatMap(({ rows = [] }) => rows),
      hasFailed: reports.some(({ hasFailed }) => hasFailed),
    };
  }),
};
