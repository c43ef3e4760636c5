import type { Command } from 'commander';
import { wholeNumber } from '../values.ts';
import { addDataFlags, examples, JSON_HELP, MEAN_IMAGE_FLAG, MODEL_FLAG, RESIZE_FLAG, withRuntime } from './common.ts';
import { addBackendFlags } from './flags.ts';

function checkpointCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument(
      '<checkpoint>',
      "a .safetensors, .params or .npz file, a run's folder, or a hub id such as timm/resnet18.a1_in1k",
    )
    .option(...MODEL_FLAG)
    .option('--size <N|HxW>', "of the input, in pixels (default: the checkpoint's)")
    .option(...RESIZE_FLAG)
    .option(...MEAN_IMAGE_FLAG)
    .option('--batch-size <N>', 'images at a time (default: 32)');
}

function inferenceCommand(program: Command, name: string, description: string): Command {
  return checkpointCommand(program, name, description)
    .option('--flip-average', "average each image's logits with its mirror image's (default: the checkpoint's)")
    .option('--no-flip-average', 'do not')
    .option('--json', JSON_HELP);
}

export function addInference(program: Command): void {
  const evaluate = addDataFlags(inferenceCommand(program, 'eval', 'measure loss, accuracy, F1 and calibration'))
    .option('--all', 'score the images that the weights were trained on too')
    .option('--only <file>', "score the images that this lists by name, as a run's holdout.txt does")
    .option('--report <folder>', 'write report.html, a page of curves, classes and mistakes, and predictions.csv');
  addBackendFlags(
    evaluate.argument(
      '<data>',
      'its validation split is used, or where it has none, all that the weights were not trained on',
    ),
  )
    .addHelpText(
      'after',
      examples('eval runs/photos/best.safetensors ./photos', 'eval runs/photos ./photos --report report'),
    )
    .action(withRuntime(() => import('../commands/eval.ts')));

  const predict = inferenceCommand(program, 'predict', 'name the most probable classes of images')
    .argument('<image...>', 'image files, or folders to search for them')
    .option('--top <N>', 'classes to show for each image (default: 5)', wholeNumber(1))
    .option('--csv <file>', 'write a row for each image; - is standard output')
    .option(
      '--submission [columns]',
      'make that two columns: the name without its folder and ending, and the label (default: id,label)',
    );
  addBackendFlags(predict)
    .addHelpText(
      'after',
      examples('predict timm/resnet50.a1_in1k cat.jpg dog.png', 'predict runs/photos ./new --csv new.csv'),
    )
    .action(withRuntime(() => import('../commands/predict.ts')));

  const embed = addDataFlags(checkpointCommand(program, 'embed', 'write a feature vector for each image'))
    .argument('<data>', 'a folder of images, with labels or without, or any data set')
    .requiredOption('--out <file>', "a .npy or a .safetensors file, written with the images' names");
  addBackendFlags(embed)
    .addHelpText(
      'after',
      examples('embed timm/vit_small_patch14_dinov2.lvd142m ./photos --size 224 --out features.npy'),
    )
    .action(withRuntime(() => import('../commands/embed.ts')));
}
