import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { SCRIPT_RECIPES } from '../../../src/settings/script-recipes.ts';
import { UserError } from '../../../src/util/errors.ts';
import { wholeNumber } from '../values.ts';
import { type Context, hasOtherBackend, modelNamed, resumesFromFile, type Script } from './script.ts';

interface FoodFlags {
  readonly model: string;
  readonly seed: number;
  readonly dataset: string;
  readonly destination: string;
  readonly device?: readonly string[];
  readonly height: number;
  readonly width: number;
  readonly batch_size: number;
  readonly epoch: number;
  readonly resume?: string;
}

const RECIPE = SCRIPT_RECIPES.food101;
const MODEL_NAMES = { resnet: 'resnet50_food101', mv2: 'mobilenetv2_food101' };
const SIDE = 224;

function collectDevice(text: string, earlier: readonly string[] = []): string[] {
  const names = text.split(',').map((name) => (name === '-1' ? 'cpu' : name));
  if (names.every((name) => /^(cpu|\d+)$/.test(name))) return [...earlier, ...names];
  throw new InvalidArgumentError("Give GPUs' numbers, or -1 for the CPU.");
}

/** Where Tandem wrote the epoch, its file has the script's name but for the extension. */
function snapshotFile(name: string, { note }: Context): string {
  const ours = name.replace(/\.npz$/, '.safetensors');
  if (existsSync(name) || !existsSync(ours)) return name;
  note(`There is no ${name}, so ${ours} is taken.`);
  return ours;
}

function explainResNet({ resume }: FoodFlags, { extra, note }: Context): void {
  if (resumesFromFile(resume)) return;
  if (!extra['--init'] && !extra['--no-pretrained']) {
    note("The backbone is timm's ResNet-50. For ChainerCV's, as in the script, add --init with its .npz file.");
  }
  if (!extra['--freeze'] && !extra['--no-pretrained']) {
    note(
      'The stem and the first three stages are frozen, as the script meant them to be. It froze nothing, though: ' +
        'for the run that gave its published 83.7%, add --freeze none.',
    );
  }
}

export const script: Script = {
  declare: (command) =>
    command
      .option('--model <name>', 'resnet or mv2', 'resnet')
      .option('--seed <N>', '', wholeNumber(0), RECIPE.seed)
      .option('--dataset <folder>', '', join(homedir(), 'dataset', 'food-101'))
      .option('--destination <folder>', '', 'trained')
      .option('--device <id...>', "GPUs' numbers, or -1 for the CPU (default: the first GPU, if any)", collectDevice)
      .option('--height <N>', '', wholeNumber(1), SIDE)
      .option('--width <N>', '', wholeNumber(1), SIDE)
      .option('-b, --batch_size <N>', 'over all devices', wholeNumber(1), RECIPE.batchSize)
      .option('-e, --epoch <N>', 'the epoch to end at', wholeNumber(1), RECIPE.epochs)
      .option('--resume <file>', "a trainer's snapshot, one of Tandem's, or auto"),

  sources: {
    '--model': ['model'],
    '--size': ['height', 'width'],
    '--batch-size': ['batch_size'],
    '--seed': ['seed'],
    '--out': ['destination'],
  },

  translate(context) {
    const flags = context.parsed.opts<FoodFlags>();
    const model = modelNamed(flags.model, MODEL_NAMES);
    const devices = flags.device?.length ?? 1;
    if (devices > 1 && !context.extra['--lr'] && !hasOtherBackend(context.extra)) {
      const rate = Number((devices * RECIPE.lr!).toPrecision(6));
      context.note(`The devices' gradients are averaged. The script summed them: for its steps, add --lr ${rate}.`);
    }
    if (model === MODEL_NAMES.resnet) explainResNet(flags, context);
    return {
      command: 'train',
      data: flags.dataset,
      flags: {
        '--recipe': 'food101',
        '--model': model,
        '--size': flags.height === flags.width ? flags.height : `${flags.height}x${flags.width}`,
        '--batch-size': flags.batch_size,
        '--epochs': flags.epoch,
        '--seed': flags.seed,
        '--device': flags.device?.join(),
        '--resume': flags.resume ? snapshotFile(flags.resume, context) : undefined,
        '--out': flags.destination,
        '--keep-weights': 'model_epoch_{epoch}',
        '--keep-state': 'snapshot_epoch_{epoch}',
        '--chainer-log': 'log.json',
      },
      check() {
        if (context.isGiven('dataset') || existsSync(flags.dataset)) return;
        throw new UserError(
          'not-found',
          `There is no ${flags.dataset}. Give --dataset FOLDER, or --dataset food-101 to download it.`,
        );
      },
    };
  },
};
