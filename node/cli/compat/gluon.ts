import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { epochsDone } from '../../../src/checkpoint/progress.ts';
import type { Model } from '../../../src/models/model.ts';
import { defaultWeights, MODELS } from '../../../src/models/registry.ts';
import { AUTO } from '../../../src/session/request.ts';
import { SCRIPT_RECIPES } from '../../../src/settings/script-recipes.ts';
import { didYouMean, UserError } from '../../../src/util/errors.ts';
import { checkpointPath, readHistory, readJson } from '../../host/run/folder.ts';
import { epochFileName } from '../../host/run/output-options.ts';
import { findResumable } from '../../host/run/resumable.ts';
import { oneOf, wholeNumber } from '../values.ts';
import {
  type Context,
  decimalNumber,
  type Flags,
  firstGpus,
  hasOtherBackend,
  namesSeveral,
  resumesFromFile,
  type Script,
} from './script.ts';

interface GluonFlags {
  readonly trainRec?: string;
  readonly trainIdx?: string;
  readonly valRec?: string;
  readonly model: string;
  readonly gpus: number;
  readonly epochs: number;
  readonly startEpoch: number;
  readonly batchSize: number;
  readonly lr: number;
  readonly momentum: number;
  readonly wd: number;
  readonly resume?: string;
  readonly seed: number;
  readonly benchmark?: boolean;
  readonly mode: string;
  readonly iter?: string;
  readonly use_thumbnail?: boolean;
  readonly batchNorm?: boolean;
  readonly pretrained?: boolean;
  readonly logInterval: number;
}

const RECIPE = SCRIPT_RECIPES.gluon;
const ZOO = MODELS.filter(({ origin }) => origin === 'Gluon');
const MODES = ['imperative', 'hybrid', 'symbolic', 'eager', 'compiled'];
const BENCHMARK_STEPS = 5;
const MOST_GPUS = 256;

function chooseModel(flags: GluonFlags, { note }: Context): Model {
  const find = (name: string): Model | undefined => MODELS.find((model) => model.name === name.toLowerCase());
  const variant = (model: Model, flag: string, suffix: string): Model => {
    const found = find(model.name + suffix);
    if (!found && !model.name.endsWith(suffix)) note(`${flag} has no effect on ${model.name}.`);
    return found ?? model;
  };
  let model = find(flags.model);
  if (!model) {
    const names = ZOO.map(({ name }) => name);
    throw new UserError(
      'invalid-option',
      `Gluon's zoo has no "${flags.model}".${didYouMean(flags.model, names)} See "tandem models".`,
    );
  }
  if (flags.batchNorm) model = variant(model, '--batch-norm', '_bn');
  return flags.use_thumbnail ? variant(model, '--use_thumbnail', '_thumbnail') : model;
}

function chooseMode({ mode }: GluonFlags, device: string, { extra, isGiven, note }: Context): string {
  if (mode !== 'imperative' && mode !== 'eager') return 'compiled';
  if (namesSeveral(extra['--device'] ?? device) && !hasOtherBackend(extra)) {
    note('Eager mode runs on one device, so with several the steps are compiled, as with --mode hybrid.');
    return 'compiled';
  }
  if (!isGiven('mode')) note('The script runs eagerly by default. --mode hybrid is faster.');
  return 'eager';
}

/** The zoo's own file, where MXNet has downloaded it, or else timm's weights for the same layers. */
async function zooWeights({ name }: Model, { note }: Context): Promise<Flags> {
  const folder = join(process.env.MXNET_HOME ?? join(homedir(), '.mxnet'), 'models');
  const files = existsSync(folder) ? await readdir(folder) : [];
  const file = files.sort().find((each) => each.replace(/-[0-9a-f]{8}\.params$/, '') === name);
  if (file) return { '--init': join(folder, file) };
  note(`The zoo's weights are not in ${folder}, so ${defaultWeights(name)}, which has the same layers, stands in.`);
  return { '--pretrained': true };
}

/** The base names of each epoch's file: the symbolic mode's first if it is in use. */
function checkpointNames({ model, mode }: GluonFlags): string[] {
  const names = [`imagenet-${model}-{epoch}`, `${model}-{epoch:4}`];
  return mode === 'symbolic' ? names.reverse() : names;
}

function fromWeights(file: string, epoch: number | undefined, flags: GluonFlags, { isGiven, note }: Context): Flags {
  const start = isGiven('startEpoch') ? flags.startEpoch : epoch;
  if (start === undefined)
    throw new UserError('invalid-option', `The name of ${file} does not tell its epoch. Give --start-epoch.`);
  note(`${file} holds no momentum, so that starts again at zero.`);
  return { '--init': file, '--start-epoch': start };
}

/** Whether the run in a folder has just done this epoch, of this model, and no flag asks for a change. */
async function goesStraightOn(
  out: string,
  epoch: number,
  model: Model,
  flags: GluonFlags,
  context: Context,
): Promise<boolean> {
  const [log = [], saved] = [await readHistory(out), await readJson(join(out, 'args.json'), z.looseObject({}))];
  if (epochsDone({ log }) !== epoch || saved?.model !== model.name || !existsSync(checkpointPath(out, 'last')))
    return false;
  const { lr, momentum, weightDecay: wd, batchSize, seed } = saved;
  return Object.entries({ lr, momentum, wd, batchSize, seed, startEpoch: epoch }).every(
    ([name, value]) => !context.isGiven(name) || flags[name as keyof GluonFlags] === value,
  );
}

async function resumed(resume: string, model: Model, flags: GluonFlags, context: Context): Promise<Flags> {
  if (resume === AUTO) return { '--resume': AUTO };
  if (context.extra['--init'])
    throw new UserError('invalid-option', '--resume and --init both give the first weights. Choose one.');
  if (!/^\d+$/.test(resume)) {
    const epoch = basename(resume).match(/-(\d+)\.(params|safetensors)$/)?.[1];
    if (epoch !== undefined) return fromWeights(resume, Number(epoch), flags, context);
    const { kind } = await findResumable(resume);
    return kind === 'Tandem' ? { '--resume': resume } : fromWeights(resume, undefined, flags, context);
  }
  const [epoch, out] = [Number(resume), String(context.extra['--out'] ?? '.')];
  if (await goesStraightOn(out, epoch, model, flags, context)) return { '--resume': out };
  const ours = checkpointNames(flags).map((name) => epochFileName(name, epoch));
  const theirs = ours.map((name) => name.replace(/safetensors$/, 'params'));
  const file = [...ours.map((name) => join(out, name)), ...theirs, ...ours].find((path) => existsSync(path));
  if (file) return fromWeights(file, epoch, flags, context);
  throw new UserError(
    'not-found',
    `There is no ${theirs[0]} in this folder. Run this where the script ran, or give --resume FILE.`,
  );
}

export const script: Script = {
  declare: (command) =>
    command
      .option('--train-rec <file>', 'the training RecordIO file')
      .option('--train-idx <file>', 'its index')
      .option('--val-rec <file>', 'the validation RecordIO file')
      .requiredOption('--model <name>', "a name of Gluon's zoo")
      .option('--gpus <N>', 'how many share each batch; 0 is the CPU', wholeNumber(0, MOST_GPUS), 0)
      .option('--epochs <N>', 'the epoch to end at', wholeNumber(1), RECIPE.epochs)
      .option('--start-epoch <N>', 'the epochs that are done; with --resume, its number', wholeNumber(0), 0)
      .option('--batch-size <N>', 'over all GPUs', wholeNumber(1), RECIPE.batchSize)
      .option('--lr <rate>', 'divided by 10 after epochs 30, 60 and 90', decimalNumber, RECIPE.lr)
      .option('--momentum <rate>', '', decimalNumber, RECIPE.momentum)
      .option('--wd <rate>', 'weight decay', decimalNumber, RECIPE.weightDecay)
      .option('--resume <epoch|file>', 'go on from imagenet-MODEL-EPOCH.params, or from a file or a run; or auto')
      .option('--seed <N>', '', wholeNumber(0), RECIPE.seed)
      .option('--benchmark', 'time training steps on synthetic data')
      .addOption(oneOf('--mode <name>', 'the first is eager, the next two compiled', MODES, 'imperative'))
      .addOption(oneOf('--iter <name>', 'has no effect', ['cc', 'py', 'python']))
      .option('--use_thumbnail', "ResNet's stem for small images")
      .option('--batch-norm', 'in VGG')
      .option('--pretrained', "start from the zoo's weights")
      .option('--log-interval <N>', 'batches per line; 0 is never', wholeNumber(0), 50),

  sources: {
    '--batch-size': ['batchSize'],
    '--start-epoch': [],
    '--lr': ['lr'],
    '--momentum': ['momentum'],
    '--weight-decay': ['wd'],
    '--seed': ['seed'],
    '--out': [],
  },

  async translate(context) {
    const flags = context.parsed.opts<GluonFlags>();
    const model = chooseModel(flags, context);
    const device = flags.gpus === 0 ? 'cpu' : firstGpus(flags.gpus);
    const mode = chooseMode(flags, device, context);
    if (flags.iter) context.note("--iter has no effect: there is one reader, with the Python one's crops and shuffle.");
    const common: Flags = {
      '--model': model.name,
      '--batch-size': flags.batchSize,
      '--device': device,
      '--mode': mode,
    };
    if (flags.benchmark) {
      context.note('--benchmark times steps on synthetic data. Only the model, batch size, device and mode count.');
      return { command: 'bench', flags: { ...common, '--steps': BENCHMARK_STEPS } };
    }
    if (!flags.trainRec) throw new UserError('invalid-option', 'Name the training data with --train-rec FILE.');

    const hasWeights = resumesFromFile(flags.resume) || context.extra['--init'];
    return {
      command: 'train',
      data: flags.trainRec,
      flags: {
        '--index': flags.trainIdx,
        '--val': flags.valRec,
        '--recipe': 'gluon',
        ...common,
        '--epochs': flags.epochs,
        '--start-epoch': flags.startEpoch || undefined,
        '--lr': flags.lr,
        '--momentum': flags.momentum,
        '--weight-decay': flags.wd,
        '--seed': flags.seed,
        ...(flags.pretrained && !hasWeights && (await zooWeights(model, context))),
        ...(flags.resume && (await resumed(flags.resume, model, flags, context))),
        '--out': '.',
        '--keep-weights': checkpointNames(flags)[0],
        '--log-interval': flags.logInterval,
      },
    };
  },
};
