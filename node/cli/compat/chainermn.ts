import { SCRIPT_RECIPES } from '../../../src/settings/script-recipes.ts';
import { rankCount } from '../../host/mpi/job.ts';
import { oneOf, wholeNumber } from '../values.ts';
import { type Context, resumesFromFile, type Script } from './script.ts';

interface ChainerFlags {
  readonly arch: keyof typeof ARCHITECTURES;
  readonly batchsize: number;
  readonly epoch: number;
  readonly initmodel?: string;
  readonly resume?: string;
  readonly loaderjob?: number;
  readonly mean: string;
  readonly root: string;
  readonly out: string;
  readonly test?: boolean;
  readonly communicator: string;
}

const RECIPE = SCRIPT_RECIPES.chainermn;
const ARCHITECTURES = {
  alex: 'alex',
  googlenet: 'googlenet',
  googlenetbn: 'googlenetbn',
  nin: 'nin',
  resnet50: 'resnet50_chainer',
};
const COMMUNICATORS = ['naive', 'flat', 'hierarchical', 'two_dimensional', 'single_node', 'pure_nccl'];
const TEST_STEPS = 10;

/** A communicator chose the transport, never the result. Here that follows from the devices. */
function explainCommunicator({ communicator }: ChainerFlags, { note }: Context): void {
  note(`--communicator ${communicator} has no effect: NCCL sums the gradients of GPUs, and MPI those of CPUs.`);
}

export const script: Script = {
  declare: (command) =>
    command
      .argument('<train>', 'the list of training images and labels')
      .argument('<val>', 'the list for validation')
      .addOption(oneOf('-a, --arch <name>', '', Object.keys(ARCHITECTURES), 'nin'))
      .option('-B, --batchsize <N>', 'for each rank', wholeNumber(1), RECIPE.batchSize)
      .option('-b, --val_batchsize <N>', 'has no effect', wholeNumber(1), 250)
      .option('-E, --epoch <N>', 'the epoch to end at', wholeNumber(1), RECIPE.epochs)
      .option('--initmodel <file>', 'the first weights')
      .option('-r, --resume <file>', "a trainer's snapshot, a run of Tandem's, or auto")
      .option('-j, --loaderjob <N>', 'threads that decode images', wholeNumber(0))
      .option('-m, --mean <file>', 'the mean image', 'mean.npy')
      .option('-R, --root <folder>', "what the lists' paths start from", '.')
      .option('-o, --out <folder>', '', 'result')
      .option('--test', `validate and log every ${TEST_STEPS} iterations`)
      .addOption(oneOf('--communicator <name>', 'a note says how gradients are summed', COMMUNICATORS, 'hierarchical')),

  sources: {
    '--model': ['arch'],
    '--batch-size': ['batchsize'],
    '--mean-image': ['mean'],
    '--root': ['root'],
    '--out': ['out'],
  },

  translate(context) {
    const { isGiven, note, parsed } = context;
    const flags = parsed.opts<ChainerFlags>();
    const hasWeights = resumesFromFile(flags.resume);
    if (hasWeights && flags.initmodel) note('--initmodel has no effect: --resume gives the weights.');
    if (isGiven('communicator')) explainCommunicator(flags, context);
    if (isGiven('val_batchsize')) note("--val_batchsize has no effect: validation takes training's batch size.");
    return {
      command: 'train',
      data: parsed.args[0],
      flags: {
        '--val': parsed.args[1],
        '--root': flags.root,
        '--recipe': 'chainermn',
        '--model': ARCHITECTURES[flags.arch],
        '--batch-size': flags.batchsize * rankCount(),
        '--epochs': flags.epoch,
        '--mean-image': flags.mean,
        '--init': (!hasWeights && flags.initmodel) || undefined,
        '--resume': flags.resume || undefined,
        '--workers': flags.loaderjob,
        '--out': flags.out,
        '--chainer-log': 'log',
        '--graph': 'cg.dot',
        '--validate-every': (flags.test && TEST_STEPS) || undefined,
      },
    };
  },
};
