// The automatic plan: for a request that names no model, it looks at the data and the machine, and gives plain settings.

import type { OpenedWeights } from '../../checkpoint/open.ts';
import type { Dataset } from '../../data/dataset.ts';
import { countByClass } from '../../data/dataset.ts';
import { MOST_COMPARED } from '../../data/holdout/identity.ts';
import { IMAGENET_CLASSES } from '../../data/labels/imagenet.ts';
import type { Glance } from '../../settings/framing.ts';
import type { Recipe } from '../../settings/settings.ts';
import { MOST_PROBED } from '../../settings/table.ts';
import { FOLDS } from '../../train/run/probe.ts';
import { areUneven } from '../../train/task/scores.ts';
import { UserError } from '../../util/errors.ts';
import { bytes, counted, duration, grouped } from '../../util/format.ts';
import { secondsSince } from '../../util/timing.ts';
import type { Text } from '../../util/wording.ts';
import { option, say, separated } from '../../util/wording.ts';
import type { Host, Machine } from '../host.ts';
import type { Request } from '../request.ts';
import type { Backbone } from './backbones.ts';
import { BACKBONES } from './backbones.ts';
import type { Choice, Situation } from './budget.ts';
import { canChoose, chooseWithin, LEAST_TO_FINE_TUNE, usualSeconds, wouldFineTune } from './budget.ts';
import { GPU_BATCH_SIZE, measureSpeed } from './speed.ts';

/** Of the memory, for each byte of weights: copies on the host and the device, and in fine-tuning the optimizer's. */
const MEMORY_FACTORS = { head: 8, fineTuning: 24 };
/** Of the time. The rest is for the measurement's error. */
const PLANNED_FRACTION = 0.95;
/** Of the time, what is left for the images however long the start took, which may have downloaded them. */
const LEAST_FRACTION = 0.5;

function refuseImageNet({ classes, root }: Dataset): void {
  const names = new Set(classes);
  if (!IMAGENET_CLASSES.every((name) => names.has(name))) return;
  throw new UserError('invalid-option', [
    `${root} is ImageNet, which pretrained weights have seen, so there is no automatic plan for it. `,
    say`Choose a recipe, such as ${option('recipe', 'rsb-a3')}, rsb-a2 or torchvision-v2; or give a ${option('model')}.`,
  ]);
}

/** Each GPU needs a batch of its own to be kept busy. The learning rate follows the square root, as suits AdamW. */
function batchingOf({ isGpu, backend }: Machine, { ranks, stated }: Situation, { fineTuning }: Backbone): Recipe {
  const devices = ranks * (backend.replicas ?? 1);
  if (!isGpu || devices === 1 || stated.batchSize) return {};
  const lr = fineTuning?.lr && Number((fineTuning.lr * Math.sqrt(devices)).toPrecision(2));
  return { batchSize: devices * GPU_BATCH_SIZE, ...(lr && { lr }) };
}

function settingsOf(choice: Choice, dataset: Dataset, machine: Machine, situation: Situation): Recipe {
  const [{ precision }, { stated }] = [machine, situation];
  const { backbone, size, epochs, holdOut, probeImages, valImages } = choice;
  const { train, val, classes } = dataset;
  const trained = Math.round(train.length * (1 - holdOut));
  const fineTuning: Recipe = {
    ...backbone.fineTuning,
    ...{ headLrFactor: 1, warmupEpochs: Math.min(1, epochs / 10), clipNorm: 1 },
  };
  return {
    ...{ model: backbone.model, pretrained: backbone.id, size: [...size], precision },
    ...{ probe: true, epochs, holdOut, ...(epochs > 0 && fineTuning) },
    ...batchingOf(machine, situation, backbone),
    ...(stated.cropMode !== 'center' && { cropMode: 'squash', cropFraction: 1 }),
    ...(probeImages < Math.min(trained, MOST_PROBED) && { probeImages }),
    ...(epochs === 0 && valImages < val.length + train.length - trained && { valImages }),
    ...(!train.multi &&
      areUneven([...countByClass(train, classes.length)]) &&
      stated.sampling !== 'balanced' && { classWeights: 'balanced' }),
  };
}

interface Account {
  readonly settings: Recipe;
  readonly budget: number;
  readonly expected: number;
  readonly isCached: boolean;
}

function describeChoice({ backbone, size, epochs, probeImages }: Choice, situation: Situation, account: Account): Text {
  const [{ train, stated }, { settings, budget, expected, isCached }] = [situation, account];
  const images = probeImages < train ? `${grouped(probeImages)} of the ${grouped(train)}` : `all ${grouped(train)}`;
  const whyNot =
    stated.epochs === 0
      ? 'as asked'
      : train < LEAST_TO_FINE_TUNE
        ? `since it seldom pays with under ${grouped(LEAST_TO_FINE_TUNE)} images`
        : canChoose(situation)
          ? 'since it needs more time'
          : 'since no hold-out would show whether it pays';
  const strongest =
    expected <= budget
      ? `the strongest choice that this machine can finish in ${duration(budget)}`
      : 'as quick a choice as is of use';
  const lines = [
    `Plan     ${backbone.title} at ${size.join('×')}, ${strongest}`,
    `         ${backbone.id}, licence ${backbone.licence}, ${isCached ? 'already downloaded' : `a download of ${bytes(backbone.bytes)}`}`,
    `         a linear head on the features of ${images} training images, by ${FOLDS}-fold cross-validation`,
    epochs > 0
      ? `         then ${counted(epochs, 'epoch')} of fine-tuning${canChoose(situation) ? ', and whichever is better is kept' : ''}`
      : `         no fine-tuning, ${whyNot}`,
    ...(settings.classWeights === 'balanced'
      ? ['         the classes are uneven, so each counts the same in the loss']
      : []),
    say`         about ${duration(expected)}${isCached ? '' : ' after the download'}; ${option('time')} sets another limit`,
  ];
  return separated(lines, '\n');
}

export interface Planner {
  /** Tells the plan, and gives its settings. With `isCached`, it takes only weights that are, and there may be none. */
  choose(isCached?: boolean): Recipe | undefined;
}

/** `start` is when the run's clock began. */
export async function plannerFor(
  request: Request,
  dataset: Dataset,
  glance: Glance,
  host: Host,
  start: number,
): Promise<Planner> {
  refuseImageNet(dataset);
  const { settings: stated, time } = request;
  const [train, val] = [dataset.train.length, dataset.val.length];
  host.report.progress('timing this machine', 0);
  const machine = await host.openMachine(stated.precision);
  const { isGpu, workers, memory } = machine;
  const [ranks, budget] = [host.ranks.size, time ?? usualSeconds(train + val)];
  const timed = async (isForward: boolean): Promise<Situation['forward']> => {
    const { flops, compiling } = await measureSpeed(machine, isForward, budget);
    return { flops: ranks * flops, compiling };
  };
  const cached = await Promise.all(BACKBONES.map(({ id }) => host.hasWeights(id)));
  const isCached = (backbone: Backbone): boolean => cached[BACKBONES.indexOf(backbone)]!;
  const known = {
    ...{
      classes: dataset.classes.length,
      train,
      val,
      isTest: Boolean(dataset.isTest && !stated.chooseOnTest),
      stated,
      ranks,
    },
    reading: {
      seconds: glance.secondsEach / Math.max(1, workers) / ranks,
      added: isGpu ? 0 : glance.secondsEach / (workers + 1) / ranks,
    },
    forward: await timed(true),
    allows: (backbone: Backbone, fineTunes: boolean): boolean =>
      backbone === BACKBONES[0] ||
      (backbone.bytes * MEMORY_FACTORS[fineTunes ? 'fineTuning' : 'head'] <= memory &&
        (isGpu || time !== undefined || 'fineTuning' in backbone)),
  };
  // A step takes longer to time, so that is left out where even the best case would not fit.
  const hopeful = { ...known, seconds: budget, step: { ...known.forward, flops: known.forward.flops / 3 } };
  const step = wouldFineTune(known) && chooseWithin(hopeful)!.epochs > 0 ? await timed(false) : undefined;
  // Every image is read once more, to look for near copies.
  const spent = secondsSince(start) + (train + val <= MOST_COMPARED ? (train + val) * glance.secondsEach : 0);
  // The usual time is for the images, and a slow start or a GPU's compiler takes none of it.
  const limit = time ?? budget + spent + known.forward.compiling + (step?.compiling ?? 0);
  const seconds = Math.max(LEAST_FRACTION * limit, PLANNED_FRACTION * limit - spent);
  return {
    choose(mustBeCached) {
      const allows: Situation['allows'] = (backbone, fineTunes) =>
        known.allows(backbone, fineTunes) && (!mustBeCached || isCached(backbone));
      const situation = { ...known, step, allows, seconds };
      const choice = chooseWithin(situation);
      if (!choice) return undefined;
      const [settings, expected] = [settingsOf(choice, dataset, machine, situation), spent + choice.seconds];
      const account = {
        settings: { ...settings, ...stated },
        budget: limit,
        expected,
        isCached: isCached(choice.backbone),
      };
      host.report.note(describeChoice(choice, situation, account));
      if (time !== undefined && expected > time)
        host.report.warn(say`The run will take longer than ${option('time', duration(time))} on this machine.`);
      return settings;
    },
  };
}

/** Where its weights cannot be had, the plan is made again from those that are cached. */
export async function openPlanned(planner: Planner, host: Host): Promise<{ settings: Recipe; weights: OpenedWeights }> {
  const withWeights = async (settings: Recipe): ReturnType<typeof openPlanned> => ({
    settings,
    weights: await host.openWeights(String(settings.pretrained), {}, 'hub'),
  });
  return withWeights(planner.choose()!).catch((error: unknown) => {
    if (!(error instanceof UserError && ['download-failed', 'not-found'].includes(error.code))) throw error;
    const settings = planner.choose(true);
    if (!settings) {
      throw error.and({
        usually: say`The plan needs pretrained weights. To train from random ones, give ${option('pretrained', false)}.`,
        page: 'The plan needs pretrained weights. To do without, choose a model and random first weights under Set up.',
      });
    }
    host.report.warn([error.text, ' So the plan takes weights that are already downloaded.']);
    return withWeights(settings);
  });
}
