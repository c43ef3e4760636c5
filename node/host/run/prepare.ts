// From `train`'s arguments to a plan: a new run's, or a resumed one's.

import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Tensors } from '../../../src/backends/backend.ts';
import type { Checkpoint } from '../../../src/checkpoint/checkpoint.ts';
import type { OpenedWeights } from '../../../src/checkpoint/open.ts';
import type { Weights } from '../../../src/checkpoint/weights.ts';
import { type ChainerSnapshot, decodeChainerSnapshot } from '../../../src/compat/chainer-snapshot.ts';
import { afterEpochs, afterSnapshot } from '../../../src/compat/resume-snapshot.ts';
import { doubtsOnNumbers } from '../../../src/data/matching.ts';
import { isShardPattern } from '../../../src/data/shards/find.ts';
import { findModel, heldModel } from '../../../src/models/registry.ts';
import { DEFAULTS, pretrainedId, resolveSettings } from '../../../src/settings/recipes.ts';
import { flagOf, type Recipe } from '../../../src/settings/settings.ts';
import { withSpareClasses } from '../../../src/train/run/classes.ts';
import { asWeights } from '../../../src/train/run/kept-weights.ts';
import { type Plan, planResumed, planRun } from '../../../src/train/run/run.ts';
import { UserError } from '../../../src/util/errors.ts';
import { shellWord } from '../../../src/util/format.ts';
import { terminal } from '../../cli/terminal/terminal.ts';
import { warnOfProblems } from '../data/datasets.ts';
import { diskFiles } from '../system/files.ts';
import { openHubWeights, openLocalWeights, readCheckpoint, readMeanImage, tellOfImport } from '../weights/files.ts';
import { automaticStart } from './auto-resume.ts';
import {
  chooseSettings,
  repeatedSettings,
  resumedSettings,
  warnOfIdleFlags,
  warnOfIdleInPlan,
} from './choose-settings.ts';
import { type DataFlags, openRunData, type RunData } from './data.ts';
import {
  type Destination,
  type DestinationFlags,
  destination,
  refuseAmongPictures,
  requireUsable,
  resumedDestination,
  usualDestination,
} from './destination.ts';
import { reportFlagsSchema } from './output-options.ts';
import { type Heritage, heritageOf } from './previous-run.ts';
import { AUTO, findResumable, resumeFlag } from './resumable.ts';

export interface RunFlags extends DataFlags, DestinationFlags {
  readonly startEpoch?: number;
  readonly resume?: string;
  readonly recipe?: string;
  readonly init?: string;
  readonly pretrained?: string | boolean;
  readonly freeze?: string;
}

export interface PreparedRun extends Omit<RunData, 'dataset'>, Destination {
  readonly plan: Plan;
  readonly state: Tensors;
  /** Where the weights come from, in words. */
  readonly origin: string;
  readonly heritage: Heritage;
}

/** Gives a new run's first weights and, if they are a snapshot's, that too. */
type Opener = (
  chosen: Recipe,
  classes: readonly string[],
) => Promise<{ weights?: OpenedWeights; snapshot?: ChainerSnapshot }>;

const openFirstWeights: Opener = async (chosen, classes) => {
  const id = pretrainedId(chosen);
  if (id) return { weights: await openHubWeights(id) };
  return chosen.init ? { weights: await openLocalWeights(chosen.init, { ...chosen, classes }) } : {};
};

/** The flags, with the snapshot for the first weights. The scripts froze nothing, whatever the recipe does. */
function takingOver(flags: RunFlags, snapshot: string): RunFlags {
  const idle = (['init', 'pretrained', 'startEpoch'] as const).find((name) => flags[name]);
  if (idle)
    throw new UserError(`${snapshot} gives the weights and the epoch to go on from. Leave out ${flagOf(idle)}.`);
  return { freeze: 'none', ...flags, init: snapshot, pretrained: false };
}

const openSnapshot: Opener = async (chosen, classes) => {
  const file = chosen.init!;
  if (!chosen.model) throw new UserError(`${file} does not say which model it holds. Name it with --model.`);
  const bytes = await diskFiles.read(file);
  const snapshot = await decodeChainerSnapshot(bytes, file, findModel(chosen.model), { ...chosen, classes });
  tellOfImport(snapshot.weights, chosen);
  return { weights: snapshot.weights, snapshot };
};

function describeOrigin({ settings, dataset, progress }: Plan, hasNewHead: boolean, weights?: Weights): string {
  const { variant, pretrained } = findModel(settings.model);
  if (!weights)
    return pretrained && !progress.inherited ? 'random (on photographs, --pretrained does far better)' : 'random';
  const isTimms = variant !== undefined && weights.model === variant.backbone;
  return [
    weights.source + (isTimms ? " as the backbone, with timm's stem pool and normalisation" : ''),
    ...(hasNewHead ? [`with a new head for these ${dataset.classes.length} classes`] : []),
    ...(progress.inherited ? [`going on after epoch ${progress.inherited.epochs}`] : []),
  ].join(', ');
}

async function prepareNew(data: string | undefined, flags: RunFlags, open = openFirstWeights): Promise<PreparedRun> {
  const chosen = await chooseSettings(flags);
  if (data === undefined) {
    // In "--pretrained ./photos" the flag takes the folder as its own argument.
    const swallowed =
      typeof chosen.pretrained === 'string' && existsSync(chosen.pretrained) ? chosen.pretrained : './photos';
    throw new UserError(`Name the data first, as in: tandem train ${shellWord(swallowed)} --pretrained`);
  }
  // Both refuse a mistyped name, which should not wait for a scan or a download of the data.
  if (chosen.model) findModel(chosen.model);
  pretrainedId(chosen);
  await requireUsable(flags.out);
  const named = flags.out === undefined ? undefined : destination(flags.out, flags, chosen.init ?? undefined);
  if (named) await refuseAmongPictures(named.out, [data, flags.val ?? data]);
  const meanImage = await readMeanImage(chosen);
  const { dataset, ...source } = await openRunData(data, flags, { ...DEFAULTS, ...chosen });
  const { weights: opened, snapshot } = await open(chosen, dataset.classes);
  const goesOn = Boolean(snapshot ?? flags.startEpoch);
  const weights = opened && goesOn ? withSpareClasses(opened, dataset) : opened;
  const settings = resolveSettings(chosen, dataset.train.length, weights, meanImage);
  if ((chosen.batchSize ?? 0) > settings.batchSize) {
    terminal.warn(`There are only ${dataset.train.length} training pictures, so that is the batch size.`);
  }
  warnOfIdleFlags(flags, settings);
  const { hasNewHead, ...fresh } = planRun(settings, dataset, weights, meanImage);
  if (goesOn && hasNewHead) {
    throw new UserError(
      `${weights!.source} was not trained on the ${dataset.classes.length} classes of ${data}, so its run cannot go on ` +
        'there. Give the data that it was trained on, or start a new run with --init alone.',
    );
  }
  const { plan, state } = snapshot ? afterSnapshot(fresh, snapshot) : afterEpochs(fresh, flags.startEpoch ?? 0);
  warnOfIdleInPlan(flags, plan);
  warnOfProblems({ ...dataset, problems: doubtsOnNumbers(dataset, plan.dataset.classes) });
  if (plan.dataset.classes.length > dataset.classes.length) {
    terminal.note(
      `The data's labels go up to ${dataset.classes.length - 1}, and the ${plan.dataset.classes.length} classes of the ` +
        `weights are kept.${goesOn ? '' : ' For a new head, name the classes in a classes.txt beside the data.'}`,
    );
  }
  const place = named ?? usualDestination(data, settings.model);
  const origin = describeOrigin(plan, hasNewHead, weights);
  const heritage = { reports: reportFlagsSchema.parse(flags), chainerLog: snapshot?.log };
  return { plan, state, origin, heritage, ...source, ...place };
}

async function prepareResumed(checkpoint: Checkpoint, data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  const { training, source: file } = checkpoint;
  const isWholeCommand = flags.resume === AUTO && data !== undefined;
  if (!training) {
    throw new UserError(
      `${file} holds weights alone. Resume from a run's last.safetensors, or start anew from it with --init.`,
    );
  }
  heldModel(training.settings.model, file, checkpoint.isOwnModel);
  const { progress } = training;
  const startEpoch = progress.inherited?.epochs ?? 0;
  if ((flags.startEpoch ?? (isWholeCommand ? 0 : startEpoch)) !== startEpoch) {
    throw new UserError(`--start-epoch cannot change when a run resumes: it was ${startEpoch}.`);
  }
  const settings = await (isWholeCommand
    ? repeatedSettings(flags, checkpoint, training)
    : resumedSettings(flags, training));
  const place = await resumedDestination(file, progress.log, flags);
  const startsAFolder = place.existing !== 'continue';
  const found = await heritageOf(dirname(file), progress.log, reportFlagsSchema.parse(flags), startsAFolder);
  const needsAverage = found.best && settings.ema !== null;
  const heritage = needsAverage
    ? { ...found, best: asWeights(found.best, `The best epoch in ${dirname(file)}`) }
    : found;

  const [savedData, savedVal] = training.data.sources;
  const name = data ?? savedData;
  if (
    name === undefined ||
    (data === undefined && name === resolve(name) && !existsSync(name) && !isShardPattern(name))
  ) {
    throw new UserError(
      `The run's data is no longer at ${name}. Name its new place: tandem train DATA ${resumeFlag(flags.resume === AUTO ? place.out : flags.resume!)}`,
    );
  }
  const saved: DataFlags = isWholeCommand ? {} : { ...training.data, val: savedVal };
  const { val = saved.val, root = saved.root, index = saved.index } = flags;
  const { dataset, ...source } = await openRunData(name, { val, root, index }, settings);
  const origin = `${file}, resumed at step ${progress.step}`;
  return { ...planResumed(settings, dataset, { ...checkpoint, training }), origin, heritage, ...source, ...place };
}

export async function prepareRun(data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  if (flags.resume === undefined) return prepareNew(data, flags);
  if (flags.resume === AUTO) {
    const { last, setAside } = await automaticStart(flags);
    return last ? prepareResumed(last, data, flags) : prepareNew(data, { ...flags, setAside });
  }
  const { kind, file } = await findResumable(flags.resume);
  if (kind === 'Gluon')
    throw new UserError(`${file} holds Gluon's weights alone. Go on from it with --init and --start-epoch.`);
  return kind === 'Chainer'
    ? prepareNew(data, takingOver(flags, file), openSnapshot)
    : prepareResumed(await readCheckpoint(file), data, flags);
}
