// From `train`'s arguments to a plan: a new run's, or a resumed one's.

import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import type { Tensors } from '../../src/backends/backend.ts';
import type { Checkpoint } from '../../src/checkpoint/checkpoint.ts';
import { isZip } from '../../src/checkpoint/foreign/npz.ts';
import { isParams } from '../../src/checkpoint/foreign/params.ts';
import { type ChainerSnapshot, decodeChainerSnapshot } from '../../src/checkpoint/foreign/snapshot.ts';
import { isSafetensors } from '../../src/checkpoint/safetensors.ts';
import type { Weights } from '../../src/checkpoint/weights.ts';
import { UserError } from '../../src/errors.ts';
import { findModel } from '../../src/models/registry.ts';
import type { ChainerLogRow } from '../../src/report/chainer-log.ts';
import { shellWord } from '../../src/report/format.ts';
import { DEFAULTS, pretrainedId, resolveSettings } from '../../src/train/recipes.ts';
import { type Plan, planResumed, planRun } from '../../src/train/run.ts';
import type { Recipe } from '../../src/train/settings.ts';
import { afterEpochs, afterSnapshot, withSpareClasses } from '../../src/train/takeover.ts';
import { diskFiles, isFolder } from '../files.ts';
import { terminal } from '../terminal/terminal.ts';
import { openHubWeights, openLocalWeights, readCheckpoint, readMeanImage, tellOfImport } from '../weights.ts';
import { chooseSettings, resumedSettings, warnOfIdleFlags } from './choose-settings.ts';
import { type DataFlags, openRunData, type RunData } from './data.ts';
import {
  type Destination,
  type DestinationFlags,
  destination,
  destinationAfterSnapshot,
  resumedDestination,
} from './destination.ts';
import { checkpointPath, unusedFolder } from './folder.ts';

/** Enough to tell the kinds of weights files apart. */
const SIGNATURE_BYTES = 16;

export interface RunFlags extends DataFlags, DestinationFlags {
  readonly startEpoch?: number;
  readonly resume?: string;
  readonly recipe?: string;
}

export interface PreparedRun extends Omit<RunData, 'dataset'>, Destination {
  readonly plan: Plan;
  readonly state: Tensors;
  /** Where the weights come from, in words. */
  readonly origin: string;
  /** That of the Chainer snapshot which the run goes on from. */
  readonly inheritedLog?: readonly ChainerLogRow[];
}

function openFirstWeights(chosen: Recipe, classes: readonly string[]): Promise<Checkpoint> | undefined {
  const id = pretrainedId(chosen);
  return id ? openHubWeights(id) : chosen.init ? openLocalWeights(chosen.init, { ...chosen, classes }) : undefined;
}

/** The flags, with the snapshot for the first weights. The scripts froze nothing, whatever the recipe does. */
function takingOver(flags: RunFlags, snapshot: string): RunFlags {
  return Object.assign({ freeze: 'none' }, flags, { init: snapshot, pretrained: false });
}

async function openSnapshot(chosen: Recipe, classes: readonly string[]): Promise<ChainerSnapshot> {
  const file = chosen.init!;
  if (!chosen.model) throw new UserError(`${file} does not say which model it holds. Name it with --model.`);
  const bytes = await diskFiles.read(file);
  const snapshot = await decodeChainerSnapshot(bytes, file, findModel(chosen.model), { ...chosen, classes });
  tellOfImport(snapshot.weights, chosen);
  return snapshot;
}

function describeOrigin({ settings, dataset, progress }: Plan, hasNewHead: boolean, weights?: Weights): string {
  if (!weights) return 'random (on photographs, --pretrained does far better)';
  const { variant } = findModel(settings.model);
  const isTimms = variant !== undefined && weights.model === variant.backbone;
  return [
    weights.source + (isTimms ? " as the backbone, with timm's stem pool and normalisation" : ''),
    ...(hasNewHead ? [`with a new head for these ${dataset.classes.length} classes`] : []),
    ...(progress.inherited ? [`going on after epoch ${progress.inherited.epochs}`] : []),
  ].join(', ');
}

/** With `isSnapshot`, the first weights are a Chainer trainer's, and the run goes on from where that was. */
async function prepareNew(data: string | undefined, flags: RunFlags, isSnapshot = false): Promise<PreparedRun> {
  const chosen = await chooseSettings(flags);
  if (data === undefined) {
    // In "--pretrained ./photos" the flag takes the folder as its own argument.
    const swallowed =
      typeof chosen.pretrained === 'string' && existsSync(chosen.pretrained) ? chosen.pretrained : './photos';
    throw new UserError(`Name the data first, as in: tandem train ${shellWord(swallowed)} --pretrained`);
  }
  const choosePlace = isSnapshot ? destinationAfterSnapshot : destination;
  const named = flags.out === undefined ? undefined : choosePlace(flags.out, flags, chosen.init ?? undefined);
  const meanImage = await readMeanImage(chosen);
  const { dataset, ...source } = await openRunData(data, flags, { ...DEFAULTS, ...chosen });
  const snapshot = isSnapshot ? await openSnapshot(chosen, dataset.classes) : undefined;
  const opened = snapshot?.weights ?? (await openFirstWeights(chosen, dataset.classes));
  const goesOn = isSnapshot || Boolean(flags.startEpoch);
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
  if (plan.dataset.classes.length > dataset.classes.length) {
    terminal.note(
      `The data's labels go up to ${dataset.classes.length - 1}, and the ${plan.dataset.classes.length} classes of the ` +
        `weights are kept.${goesOn ? '' : ' For a new head, name the classes in a classes.txt beside the data.'}`,
    );
  }
  const place = named ?? destination(unusedFolder(join('runs', `${basename(resolve(data))}-${settings.model}`)), flags);
  const origin = describeOrigin(plan, hasNewHead, weights);
  return { plan, state, origin, inheritedLog: snapshot?.log, ...source, ...place };
}

async function prepareResumed(resume: string, data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  const file = (await isFolder(resume)) ? checkpointPath(resume, 'last') : resume;
  const start = await diskFiles.read(file, { offset: 0, length: SIGNATURE_BYTES });
  if (isZip(start) && !isSafetensors(start)) return prepareNew(data, takingOver(flags, file), true);
  if (isParams(start) && !isSafetensors(start)) {
    throw new UserError(`${file} holds Gluon's weights alone. Go on from it with --init and --start-epoch.`);
  }
  const checkpoint = await readCheckpoint(file);
  const { training } = checkpoint;
  if (!training) {
    throw new UserError(
      `${file} holds weights alone. Resume from a run's last.safetensors, or start anew from it with --init.`,
    );
  }
  const { progress } = training;
  if (flags.startEpoch !== undefined && flags.startEpoch !== (progress.inherited?.epochs ?? 0)) {
    throw new UserError('--start-epoch cannot change when a run resumes. Leave it out.');
  }
  const settings = await resumedSettings(flags, training);
  const place = await resumedDestination(file, progress.log, flags);

  const [savedData, savedVal] = training.data.sources;
  const name = data ?? savedData;
  if (name === undefined || (data === undefined && name === resolve(name) && !existsSync(name))) {
    throw new UserError(
      `The run's data is no longer at ${name}. Name its new place: tandem train DATA --resume ${shellWord(resume)}`,
    );
  }
  const { val = savedVal, root = training.data.root, index = training.data.index } = flags;
  const { dataset, ...source } = await openRunData(name, { val, root, index }, settings);
  const origin = `${file}, resumed at step ${progress.step}`;
  return { ...planResumed(settings, dataset, { ...checkpoint, training }), origin, ...source, ...place };
}

export function prepareRun(data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  return flags.resume === undefined ? prepareNew(data, flags) : prepareResumed(flags.resume, data, flags);
}
