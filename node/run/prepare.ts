// From `train`'s arguments to a plan: a new run's, or a resumed one's.

import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Tensors } from '../../src/backends/backend.ts';
import type { Checkpoint } from '../../src/checkpoint/checkpoint.ts';
import { UserError } from '../../src/errors.ts';
import { findModel } from '../../src/models/registry.ts';
import { shellWord } from '../../src/report/format.ts';
import { DEFAULTS, pretrainedId, resolveSettings } from '../../src/train/recipes.ts';
import { type Plan, planResumed, planRun } from '../../src/train/run.ts';
import type { Recipe } from '../../src/train/settings.ts';
import { isFolder } from '../files.ts';
import { terminal } from '../terminal/terminal.ts';
import { openHubWeights, openLocalWeights, readCheckpoint } from '../weights.ts';
import { chooseSettings, resumedSettings, warnOfIdleFlags } from './choose-settings.ts';
import { type DataFlags, openRunData, type RunData } from './data.ts';
import { checkpointPath, type Existing, refuseExistingRun, unusedFolder } from './folder.ts';

export interface RunFlags extends DataFlags {
  readonly out?: string;
  readonly overwrite?: boolean;
  readonly resume?: string;
  readonly recipe?: string;
}

export interface PreparedRun extends Omit<RunData, 'dataset'> {
  readonly plan: Plan;
  readonly state: Tensors;
  /** Where the weights come from, in words. */
  readonly origin: string;
  readonly out: string;
  readonly existing: Existing;
}

function openFirstWeights(chosen: Recipe, classes: readonly string[]): Promise<Checkpoint> | undefined {
  const id = pretrainedId(chosen);
  return id ? openHubWeights(id) : chosen.init ? openLocalWeights(chosen.init, { ...chosen, classes }) : undefined;
}

/** `source` is the file that the run starts from, which replacing its folder's run would destroy. */
function destination(out: string, flags: RunFlags, source?: string): Pick<PreparedRun, 'out' | 'existing'> {
  if (out === '') throw new UserError('--out is empty. Name a folder.');
  if (!flags.overwrite) refuseExistingRun(out);
  else if (source && [resolve(source), dirname(resolve(source))].includes(resolve(out))) {
    throw new UserError(`--overwrite would delete the run that ${source} belongs to. Choose another --out.`);
  }
  return { out, existing: flags.overwrite ? 'replace' : 'refuse' };
}

async function prepareNew(data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  const chosen = await chooseSettings(flags);
  if (data === undefined) {
    // In "--pretrained ./photos" the flag takes the folder as its own argument.
    const swallowed =
      typeof chosen.pretrained === 'string' && existsSync(chosen.pretrained) ? chosen.pretrained : './photos';
    throw new UserError(`Name the data first, as in: tandem train ${shellWord(swallowed)} --pretrained`);
  }
  const named = flags.out === undefined ? undefined : destination(flags.out, flags, chosen.init ?? undefined);
  const { dataset, ...source } = await openRunData(data, flags, { ...DEFAULTS, ...chosen });
  const weights = await openFirstWeights(chosen, dataset.classes);
  const settings = resolveSettings(chosen, dataset.train.length, weights);
  if ((chosen.batchSize ?? 0) > settings.batchSize) {
    terminal.warn(`There are only ${dataset.train.length} training pictures, so that is the batch size.`);
  }
  warnOfIdleFlags(flags, settings);
  const { plan, state, hasNewHead } = planRun(settings, dataset, weights);
  if (plan.dataset.classes.length > dataset.classes.length) {
    terminal.note(
      `The data's labels go up to ${dataset.classes.length - 1}, and the ${plan.dataset.classes.length} classes of the ` +
        'weights are kept. For a new head, name the classes in a classes.txt beside the data.',
    );
  }
  const head = hasNewHead ? `, with a new head for these ${dataset.classes.length} classes` : '';
  const { variant } = findModel(settings.model);
  const backbone =
    variant && weights?.model === variant.backbone ? " as the backbone, with timm's stem pool and normalisation" : '';
  const origin = weights ? weights.source + backbone + head : 'random (on photographs, --pretrained does far better)';
  const place = named ?? destination(unusedFolder(join('runs', `${basename(resolve(data))}-${settings.model}`)), flags);
  return { plan, state, origin, ...source, ...place };
}

async function prepareResumed(resume: string, data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  const file = (await isFolder(resume)) ? checkpointPath(resume, 'last') : resume;
  const checkpoint = await readCheckpoint(file);
  const { training } = checkpoint;
  if (!training) {
    throw new UserError(
      `${file} holds weights alone. Resume from a run's last.safetensors, or start anew from it with --init.`,
    );
  }
  const { progress } = training;
  const settings = await resumedSettings(flags, training);

  // Any other file's folder may hold a later state of the run, or another run.
  const out = flags.out ?? dirname(file);
  const isOwnFolder = resolve(checkpointPath(out, 'last')) === resolve(file);
  const place = isOwnFolder ? { out, existing: 'continue' as const } : destination(out, flags, file);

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
