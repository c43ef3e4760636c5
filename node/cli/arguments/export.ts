import type { Command } from 'commander';
import { WEIGHT_TYPES } from '../../../src/checkpoint/narrow.ts';
import { FORMAT_NAMES, FORMATS } from '../../../src/export/formats.ts';
import { oneOf } from '../values.ts';
import { examples, lazily, MEAN_IMAGE_FLAG, MODEL_FLAG, RESIZE_FLAG, withRuntime } from './common.ts';

export function addExport(program: Command): void {
  const titles = FORMAT_NAMES.map((name) => FORMATS[name].title).join(', ');
  program
    .command('export')
    .description(`write a model for another runtime: ${titles}`)
    .argument('<checkpoint>', "anything that eval takes: a file, a run's folder or a hub id")
    .addOption(oneOf('--format <name>', 'what to write', FORMAT_NAMES).makeOptionMandatory())
    .requiredOption('--out <path>', 'a file for onnx, a folder for the others; only an earlier export is replaced')
    .addOption(
      oneOf('--weights <type>', 'fp16 halves the size of js and onnx, and int8 quarters it', WEIGHT_TYPES, 'fp32'),
    )
    .option('--pixels', 'onnx, tfjs and savedmodel take uint8 images of any size, and give probabilities')
    .option('--data <data>', 'images on which to measure what those weights cost')
    .option(...MODEL_FLAG)
    .option('--size <N|HxW>', "of the input, which the export is fixed to (default: the checkpoint's)")
    .option(...RESIZE_FLAG)
    .option(...MEAN_IMAGE_FLAG)
    .addHelpText(
      'after',
      examples(
        'export runs/photos --format js --out classifier --weights int8 --data ./photos',
        'export runs/photos --format onnx --pixels --out photos.onnx',
        'export timm/resnet18.a1_in1k --format tfjs --out site/model',
      ),
    )
    .action((checkpoint, flags) =>
      (flags.data === undefined ? lazily : withRuntime)(() => import('../commands/export.ts'))(checkpoint, flags),
    );
}
