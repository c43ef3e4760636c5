import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { SCRIPT_RECIPES } from '../../../src/settings/script-recipes.ts';
import { UserError } from '../../../src/util/errors.ts';
import { askDriver } from '../../host/backends/tensorflow/cuda.ts';
import { recordedRuntime } from '../../host/backends/tensorflow/runtime.ts';
import { launchedAs } from '../../host/mpi/launch.ts';
import { oneOf, wholeNumber } from '../values.ts';
import { type Flags, firstGpus, hasOtherBackend, modelNamed, type Script } from './script.ts';

interface PaddleFlags {
  readonly batch_size: number;
  readonly model: string;
  readonly num_layers: string;
  readonly data_dir: string;
}

const RECIPE = SCRIPT_RECIPES.paddle;
const TRAIN_LIST = 'train_list.txt';
/** The script's name, and that of its later revisions. */
const VALIDATION_LISTS = ['test_list.txt', 'val_list.txt'];
const LOG_INTERVAL = 10;

function truth(text: string): boolean {
  if (/^(y|yes|t|true|on|1|n|no|f|false|off|0)$/i.test(text)) return /^([yt1]|on)/i.test(text);
  throw new InvalidArgumentError('Give true or false.');
}

/** The script takes every GPU that it can see. Ranks take one each instead, and eager mode has one device. */
function allGpus(extra: Flags): string | undefined {
  const isSettled = extra['--device'] || hasOtherBackend(extra) || extra['--mode'] === 'eager' || launchedAs();
  // Asking starts the driver, after which no card can be hidden. So it is asked only where all will be used.
  if (isSettled || (recordedRuntime()?.kind ?? 'cpu') === 'cpu') return undefined;
  const driver = askDriver();
  return 'gpus' in driver && driver.gpus.length > 1 ? firstGpus(driver.gpus.length) : undefined;
}

export const script: Script = {
  declare: (command) =>
    command
      .option('--batch_size <N>', 'over all GPUs', wholeNumber(1), RECIPE.batchSize)
      .option('--model <name>', 'se_resnext or mobilenet', 'se_resnext')
      .addOption(oneOf('--num_layers <N>', "SE-ResNeXt's depth", ['50', '152'], '50'))
      .option('--with_mem_opt <bool>', 'has no effect', truth, true)
      .option('--parallel_exe <bool>', 'has no effect', truth, true)
      .option('--data_dir <folder>', `holds ${TRAIN_LIST} and ${VALIDATION_LISTS.join(' or ')}`, 'ILSVRC2012'),

  sources: { '--model': ['model', 'num_layers'], '--batch-size': ['batch_size'], '--out': [] },

  translate({ parsed, extra, isGiven, note }) {
    const flags = parsed.opts<PaddleFlags>();
    const model = modelNamed(flags.model, {
      se_resnext: `se_resnext${flags.num_layers}_paddle`,
      mobilenet: 'mobilenet1.0',
    });
    if (isGiven('with_mem_opt')) note('--with_mem_opt has no effect: buffers are always reused.');
    if (isGiven('parallel_exe')) note("--parallel_exe has no effect: it chose between two of Paddle's executors.");
    if (isGiven('num_layers') && flags.model !== 'se_resnext') note(`--num_layers has no effect on ${flags.model}.`);
    const lists = VALIDATION_LISTS.map((name) => join(flags.data_dir, name));
    return {
      command: 'train',
      data: join(flags.data_dir, TRAIN_LIST),
      flags: {
        '--val': lists.find((path) => existsSync(path)) ?? lists[0],
        '--recipe': 'paddle',
        '--model': model,
        '--batch-size': flags.batch_size,
        '--epochs': RECIPE.epochs,
        '--device': allGpus(extra),
        '--out': join('model', flags.model),
        '--keep-state': '{epoch-1}',
        '--log-interval': LOG_INTERVAL,
      },
      check() {
        if (existsSync(join(flags.data_dir, TRAIN_LIST))) return;
        throw new UserError(
          'not-found',
          `There is no ${join(flags.data_dir, TRAIN_LIST)}. Name its folder with --data_dir.`,
        );
      },
    };
  },
};
