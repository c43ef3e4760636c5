import type { Command } from 'commander';
import { FORMAT_NAMES, FORMATS } from '../../../src/export/formats.ts';
import { oneOf } from '../values.ts';
import { examples, lazily, MEAN_IMAGE_FLAG, MODEL_FLAG, RESIZE_FLAG } from './common.ts';

export function addExport(program: Command): void {
  const titles = FORMAT_NAMES.map((name) => FORMATS[name].title).join(', ');
  program
    .command('export')
    .description(`write a model for another runtime: ${titles}`)
    .argument('<checkpoint>', "anything that eval takes: a file, a run's folder or a hub id")
    .addOption(oneOf('--format <name>', 'what to write', FORMAT_NAMES).makeOptionMandatory())
    .requiredOption('--out <path>', 'a file for onnx, a folder for the others; only an earlier export is replaced')
    .option(...MODEL_FLAG)
    .option('--size <N|HxW>', "of the input, which the export is fixed to (default: the checkpoint's)")
    .option(...RESIZE_FLAG)
    .option(...MEAN_IMAGE_FLAG)
    .addHelpText(
      'after',
      examples(
        'export runs/photos --format onnx --out photos.onnx',
        'export timm/resnet18.a1_in1k --format tfjs --out site/model',
      ),
    )
    .action(lazily(() => import('../commands/export.ts')));
}
