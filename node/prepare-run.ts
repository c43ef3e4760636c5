// From `train`'s arguments to a plan: a new run's, or a resumed one's.

import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Tensors } from '../src/backends/backend.ts';
import type { Checkpoint } from '../src/checkpoint/checkpoint.ts';
import { type Dataset, holdOut, labelledAs, obstaclesToTraining } from '../src/data/dataset.ts';
import { didYouMean, UserError } from '../src/errors.ts';
import {
  DEFAULTS,
  defaultRecipe,
  parseRecipeFile,
  pretrainedId,
  RECIPES,
  resolveSettings,
} from '../src/train/recipes.ts';
import { type Plan, planResumed, planRun } from '../src/train/run.ts';
import { flagOf, type Recipe, type Settings } from '../src/train/settings.ts';
import { lastingName, openDataset, warnOfProblems } from './datasets.ts';
import { diskFiles, isFolder } from './files.ts';
import { settingsIn } from './flags.ts';
import { checkpointPath, type Existing, refuseExistingRun, unusedFolder } from './run-folder.ts';
import { shellWord } from './terminal/format.ts';
import { terminal } from './terminal/terminal.ts';
import { openHubWeights, openLocalWeights, readCheckpoint } from './weights.ts';

export interface RunFlags {
  readonly val?: string;
  readonly out?: string;
  readonly overwrite?: boolean;
  readonly resume?: string;
  readonly recipe?: string;
}

export interface RunData {
  readonly dataset: Dataset;
  /** The training data's name and, if given apart, the validation data's. */
  readonly sources: readonly string[];
  readonly isHeldOut: boolean;
}

export interface PreparedRun extends Omit<RunData, 'dataset'> {
  readonly plan: Plan;
  readonly state: Tensors;
  /** Where the weights come from, in words. */
  readonly origin: string;
  readonly out: string;
  readonly existing: Existing;
}

async function openRunData(
  data: string,
  val: string | undefined,
  split: Pick<Settings, 'holdOut' | 'seed'>,
): Promise<RunData> {
  let dataset = await openDataset(data);
  warnOfProblems(dataset);
  if (val !== undefined) {
    const other = await openDataset(val);
    warnOfProblems(other);
    dataset = { ...dataset, val: labelledAs(other, dataset.classes, dataset.root) };
  }
  const [obstacle] = obstaclesToTraining(dataset);
  if (obstacle) throw new UserError(`${obstacle.file} ${obstacle.problem}.`);
  const isHeldOut = dataset.val.length === 0 && split.holdOut > 0;
  const sources = (val === undefined ? [data] : [data, val]).map(lastingName);
  return { dataset: isHeldOut ? holdOut(dataset, split.holdOut, split.seed) : dataset, sources, isHeldOut };
}

async function readRecipe(name: string): Promise<Recipe> {
  const builtIn = RECIPES.get(name.toLowerCase());
  if (builtIn) return builtIn;
  if (existsSync(name)) return parseRecipeFile(await diskFiles.read(name), name);
  const names = [...RECIPES.keys()];
  throw new UserError(
    `There is no recipe or file "${name}".${didYouMean(name, names)} The recipes are ${names.join(', ')}.`,
  );
}

/** The flags over the recipe. A flag that says where the weights come from replaces the recipe's word on it. */
async function chosenSettings(flags: RunFlags): Promise<Recipe> {
  const given = settingsIn(flags);
  const recipe = flags.recipe === undefined ? {} : await readRecipe(flags.recipe);
  const chosen = { ...recipe, ...((given.pretrained || given.init) && { pretrained: false, init: null }), ...given };
  if (chosen.pretrained && chosen.init)
    throw new UserError('--pretrained and --init both give the first weights. Choose one.');
  return RECIPES.has(flags.recipe?.toLowerCase() ?? '') ? chosen : { ...defaultRecipe(chosen), ...chosen };
}

function openFirstWeights(chosen: Recipe): Promise<Checkpoint> | undefined {
  const id = pretrainedId(chosen);
  return id ? openHubWeights(id) : chosen.init ? openLocalWeights(chosen.init) : undefined;
}

function destination(out: string, flags: RunFlags): Pick<PreparedRun, 'out' | 'existing'> {
  if (!flags.overwrite) refuseExistingRun(out);
  return { out, existing: flags.overwrite ? 'replace' : 'refuse' };
}

async function prepareNew(data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  const chosen = await chosenSettings(flags);
  if (data === undefined) {
    // In "--pretrained ./photos" the flag takes the folder as its own argument.
    const swallowed =
      typeof chosen.pretrained === 'string' && existsSync(chosen.pretrained) ? chosen.pretrained : './photos';
    throw new UserError(`Name the data first, as in: tandem train ${shellWord(swallowed)} --pretrained`);
  }
  const named = flags.out === undefined ? undefined : destination(flags.out, flags);
  const { dataset, ...source } = await openRunData(data, flags.val, { ...DEFAULTS, ...chosen });
  const weights = await openFirstWeights(chosen);
  const settings = resolveSettings(chosen, dataset.train.length, weights);
  if ((chosen.batchSize ?? 0) > settings.batchSize) {
    terminal.warn(`There are only ${dataset.train.length} training pictures, so that is the batch size.`);
  }
  const { plan, state, hasNewHead } = planRun(settings, dataset, weights);
  const head = hasNewHead ? `, with a new head for these ${dataset.classes.length} classes` : '';
  const origin = weights ? weights.source + head : 'random (on photographs, --pretrained does far better)';
  const place = named ?? destination(unusedFolder(join('runs', `${basename(resolve(data))}-${settings.model}`)), flags);
  return { plan, state, origin, ...source, ...place };
}

/** A resumed run keeps its settings, or it would not be the same run. Only its length may change. */
function resumedSettings(saved: Settings, chosen: Recipe, epochsBegun: number): Settings {
  const { epochs = saved.epochs, ...fixed } = chosen;
  if (fixed.pretrained) fixed.pretrained = fixed.pretrained === true ? saved.pretrained || true : pretrainedId(fixed)!;
  const changed = (Object.keys(fixed) as (keyof typeof fixed)[]).find(
    (name) => !isDeepStrictEqual(fixed[name], saved[name]),
  );
  if (changed) {
    throw new UserError(
      `${flagOf(changed)} cannot change when a run resumes: it was ${saved[changed]}. ` +
        'Leave it out, or start a new run from these weights with --init.',
    );
  }
  if (epochs < epochsBegun)
    throw new UserError(`The run has reached epoch ${epochsBegun}. Give --epochs of that or more.`);
  if (epochs !== saved.epochs) terminal.note(`The schedule now spans ${epochs} epochs instead of ${saved.epochs}.`);
  return { ...saved, epochs };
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
  const chosen = { ...(flags.recipe !== undefined && (await readRecipe(flags.recipe))), ...settingsIn(flags) };
  const settings = resumedSettings(training.settings, chosen, progress.log.length + Math.sign(progress.totals.count));

  // Any other file's folder may hold a later state of the run, or another run.
  const out = flags.out ?? dirname(file);
  const isOwnFolder = resolve(checkpointPath(out, 'last')) === resolve(file);
  const place = isOwnFolder ? { out, existing: 'continue' as const } : destination(out, flags);

  const [savedData, savedVal] = training.data.sources;
  const name = data ?? savedData;
  if (name === undefined || (data === undefined && name === resolve(name) && !existsSync(name))) {
    throw new UserError(
      `The run's data is no longer at ${name}. Name its new place: tandem train DATA --resume ${shellWord(resume)}`,
    );
  }
  const { dataset, ...source } = await openRunData(name, flags.val ?? savedVal, settings);
  const origin = `${file}, resumed at step ${progress.step}`;
  return { ...planResumed(settings, dataset, { ...checkpoint, training }), origin, ...source, ...place };
}

export function prepareRun(data: string | undefined, flags: RunFlags): Promise<PreparedRun> {
  return flags.resume === undefined ? prepareNew(data, flags) : prepareResumed(flags.resume, data, flags);
}
