import type { Command } from 'commander';
import type { Group } from '../../../src/settings/settings.ts';
import { wholeNumber } from '../values.ts';
import { addDataFlags, DATA_HELP, examples, JSON_HELP, lazily, withRuntime } from './common.ts';
import { addBackendFlags } from './flags.ts';
import { addSettingFlags } from './settings.ts';

/** Whether a setting can change what a preview shows. The model and its weights bring defaults. */
function isShown(name: string, group: Group): boolean {
  if (['growth', 'startSize', 'flipAverage', 'repeats'].includes(name)) return false;
  return ['images', 'augmentation', 'mixing'].includes(group) || ['model', 'pretrained', 'init', 'seed'].includes(name);
}

export function addData(program: Command): void {
  const data = addDataFlags(program.command('data'))
    .summary('list classes, counts and every problem found, or preview augmentation')
    .description('List classes, counts and every problem found. With --preview, draw what training would see instead.')
    .argument('<data>', DATA_HELP)
    .option('--val <data>', 'take the validation split from this data instead')
    .option('--quick', 'do not decode the images')
    .option('--json', JSON_HELP)
    .optionsGroup("Preview, for which the flags below are as train's:")
    .option('--preview <file>', 'write a sheet of augmented images, as .png or .jpg')
    .option('--recipe <name|file>', 'see "tandem recipes"');
  addSettingFlags(data, isShown)
    .addHelpText(
      'after',
      examples(
        'data ./photos',
        'data ./photos --preview sheet.png --recipe rsb-a2',
        'data ./photos --preview sheet.jpg --auto-augment trivial --erasing 0.25',
      ),
    )
    .action(lazily(() => import('../commands/data.ts')));
}

export function addAudit(program: Command): void {
  const audit = addDataFlags(program.command('audit'))
    .summary('find likely wrong labels, near copies and outliers')
    .description(
      'Find likely wrong labels, near copies and outliers, in the training and validation splits. The data is not changed.',
    )
    .argument('<data>', DATA_HELP)
    .option('--val <data>', 'take the validation split from this data instead')
    .option('--report <file|folder>', 'write a page with thumbnails')
    .option(
      '--corrected <file>',
      'write a CSV list for "tandem train", without blank images, extra copies and the surest wrong labels',
    )
    .option('--backbone <id|file>', 'whose features judge the labels (default: DINOv2-S, 88 MB)')
    .option('--size <N|HxW>', "of its input, in pixels (default: 224, or the backbone's own)")
    .option('--json', JSON_HELP);
  addBackendFlags(audit)
    .addHelpText('after', examples('audit ./photos --report audit.html', 'audit ./photos --corrected photos.csv'))
    .action(withRuntime(() => import('../commands/audit.ts')));
}

export function addPack(program: Command): void {
  addDataFlags(program.command('pack'))
    .summary('write a data set as tar shards with an index')
    .description('Write a data set as WebDataset tar shards with an index. If it stops, the same command continues.')
    .argument('<data>', DATA_HELP)
    .requiredOption('--out <folder>', 'for the shards and their index')
    .option('--val <data>', 'take the validation split from this data instead')
    .option('--short-side <N>', 'shrink larger images to this (default: keep every file as it is)', wholeNumber(1))
    .option('--quality <Q>', 'of the JPEG that a shrunk image becomes (default: 90)', wholeNumber(1, 100))
    .option('--shard-size <N>', 'the most images in a shard', wholeNumber(1, 100_000), 1000)
    .option('--workers <N>', 'images to work on at once (default: one for each core)', wholeNumber(0, 1024))
    .option('--overwrite', 'replace a pack of other data or options that --out holds')
    .option('--json', JSON_HELP)
    .addHelpText(
      'after',
      examples('pack ./photos --out photos-pack', 'pack imagenet --out imagenet-256 --short-side 256'),
    )
    .action(lazily(() => import('../commands/pack.ts')));
}

export function addMean(program: Command): void {
  addDataFlags(program.command('mean'))
    .description('average the training images into a mean image, for --mean-image')
    .argument('<data>', DATA_HELP)
    .option('--out <file>', 'a .npy file: float32, [3, height, width], RGB from 0 to 255', 'mean.npy')
    .option('--size <N|HxW>', 'that each image is squashed to', '256')
    .action(lazily(() => import('../commands/mean.ts')));
}
