import { SCRIPT_RECIPES } from '../../src/train/script-recipes.ts';
import { oneOf, wholeNumber } from '../flags.ts';
import { noteOneDevice, type Script } from './script.ts';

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

/** How Open MPI, MPICH and Slurm tell a process its rank, and the number of ranks. */
const LAUNCHERS = [
  ['OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'],
  ['PMI_RANK', 'PMI_SIZE'],
  ['SLURM_PROCID', 'SLURM_STEP_NUM_TASKS'],
] as const;

function placeInJob(): { rank: number; ranks: number } {
  const { env } = process;
  const found = LAUNCHERS.find(([, size]) => Number(env[size]) >= 1);
  return found ? { rank: Number(env[found[0]] ?? 0), ranks: Number(env[found[1]]) } : { rank: 0, ranks: 1 };
}

export const script: Script = {
  declare: (command) =>
    command
      .argument('<train>', 'the list of training pictures and labels')
      .argument('<val>', 'the list for validation')
      .addOption(oneOf('-a, --arch <name>', '', Object.keys(ARCHITECTURES), 'nin'))
      .option('-B, --batchsize <N>', 'for each rank', wholeNumber(1), RECIPE.batchSize)
      .option('-b, --val_batchsize <N>', 'has no effect', wholeNumber(1), 250)
      .option('-E, --epoch <N>', 'the epoch to end at', wholeNumber(1), RECIPE.epochs)
      .option('--initmodel <file>', 'the first weights')
      .option('-r, --resume <file>', "a trainer's snapshot, or a run of Tandem's")
      .option('-j, --loaderjob <N>', 'threads that decode pictures', wholeNumber(0))
      .option('-m, --mean <file>', 'the mean image', 'mean.npy')
      .option('-R, --root <folder>', "what the lists' paths start from", '.')
      .option('-o, --out <folder>', '', 'result')
      .option('--test', `validate and log every ${TEST_STEPS} iterations`)
      .addOption(oneOf('--communicator <name>', 'has no effect', COMMUNICATORS, 'hierarchical')),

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
    if (flags.resume && flags.initmodel) note('--initmodel has no effect: --resume gives the weights.');
    const { rank, ranks } = placeInJob();
    noteOneDevice(ranks, context);
    if (isGiven('communicator')) note('--communicator has no effect: it chose the transport, never the result.');
    if (isGiven('val_batchsize')) note("--val_batchsize has no effect: validation takes training's batch size.");
    return {
      command: 'train',
      data: parsed.args[0],
      idle: rank > 0 ? `Rank ${rank} has nothing to do: in this version rank 0 trains alone.` : undefined,
      flags: {
        '--val': parsed.args[1],
        '--root': flags.root,
        '--recipe': 'chainermn',
        '--model': ARCHITECTURES[flags.arch],
        '--batch-size': flags.batchsize * ranks,
        '--epochs': flags.epoch,
        '--mean-image': flags.mean,
        '--init': (!flags.resume && flags.initmodel) || undefined,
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
