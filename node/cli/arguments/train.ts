import type { Command } from 'commander';
import { ROWS, SETTING_NAMES } from '../../../src/settings/settings.ts';
import { SCRIPTS } from '../compat/scripts.ts';
import { timeLimit, wholeNumber } from '../values.ts';
import { addDataFlags, DATA_HELP, examples, JSON_HELP, lazily, withRuntime } from './common.ts';
import { addBackendFlags } from './flags.ts';
import { addGroupedHelp } from './grouped-help.ts';
import { addTrainingHints } from './hints.ts';
import { addOutputFlags } from './output.ts';
import { addSettingFlags } from './settings.ts';

/** Besides the settings that the table marks. */
const COMMON_FLAGS = ['time', 'dryRun', 'val', 'out', 'resume', 'recipe', 'device'];

export function addTrain(program: Command): void {
  const train = addDataFlags(program.command('train').optionsGroup('Data:'))
    .summary('train a model on a folder of images')
    .description(
      'Train a model. With no model, recipe or weights named, Tandem plans the run. A flag overrides the recipe, ' +
        'which overrides the defaults. Ctrl-C saves and stops.',
    )
    .argument('[data]', DATA_HELP)
    .optionsGroup('Run:')
    .option('--time <duration>', "the automatic plan's limit, such as 30s or 10m; more buys a better model", timeLimit)
    .option('--dry-run', 'print the plan, and stop')
    .option('--val <data>', 'validate on this data instead')
    .option('--out <folder>', 'for checkpoints, logs and plots (default: a new folder under runs/)')
    .option('--overwrite', 'replace the run that --out already holds')
    .option('--set-aside', "or move that run's files to a folder named earlier within it")
    .option(
      '--resume <folder|file|auto>',
      "continue a run exactly where it stopped, or from a Chainer trainer's snapshot; auto continues the run in --out, or starts it",
    )
    .option(
      '--start-epoch <N>',
      'begin as if this many epochs were done, as with --init from that epoch',
      wholeNumber(0),
    )
    .option('--stop-after <steps>', 'save and stop when the run has done this many steps in all', wholeNumber(1))
    .option('--recipe <name|file>', `see "tandem recipes", or give a JSON file such as a run's args.json`)
    .option('--json', 'print the log as one JSON value');
  addBackendFlags(addSettingFlags(train), { trains: true }).option(
    '--half-exchange',
    'under mpirun or srun, all-reduce gradients in 16 bits, for a slow network',
  );
  addTrainingHints(train);
  addOutputFlags(train).action(withRuntime(() => import('../commands/train.ts')));
  addGroupedHelp(
    train,
    [...COMMON_FLAGS, ...SETTING_NAMES.filter((name) => ROWS[name].isCommon)],
    examples(
      'train ./photos',
      'train ./photos --time 10m --out runs/photos',
      'train ./photos --pretrained --model resnet50 --freeze layer3',
      'train --resume runs/photos',
    ),
  );
}

export function addRecipes(program: Command): void {
  program
    .command('recipes')
    .description('list the recipes, or print one as JSON')
    .argument('[name|file]')
    .option('--json', JSON_HELP)
    .addHelpText('after', examples('recipes', 'recipes rsb-a3 > mine.json'))
    .action(lazily(() => import('../commands/recipes.ts')));
}

export function addCompat(program: Command): void {
  const compat = program
    .command('compat')
    .summary('take the command line of a script that Tandem replaces')
    .description("Take a script's own arguments, print the equal command, and run it. --dry-run only prints it.")
    .addHelpText('after', examples('compat gluon --help', 'compat chainermn train.txt val.txt -a googlenet --dry-run'));
  for (const [name, { summary }] of Object.entries(SCRIPTS)) {
    compat
      .command(name)
      .summary(summary)
      .argument('[arguments...]')
      .helpOption(false)
      .allowUnknownOption()
      .action(withRuntime(() => import('../commands/compat.ts')));
  }
}
