// A folder that timm opens as a local model.

import { resizedSides } from '../augment/crops.ts';
import { WHITE } from '../augment/rendering.ts';
import type { Preprocessing } from '../augment/transform.ts';
import { encodeCheckpoint } from '../checkpoint/checkpoint.ts';
import { REPOSITORY } from '../checkpoint/repository.ts';
import { timmConfig } from '../checkpoint/timm.ts';
import { sameShape } from '../graph/shape.ts';
import { type ModelArguments, splitName } from '../models/arguments.ts';
import { headLayer } from '../models/heads.ts';
import type { Model } from '../models/model.ts';
import { buildNetwork } from '../models/network.ts';
import { UserError } from '../util/errors.ts';
import { jsonBytes } from './bytes.ts';
import type { TrainedModel, Written } from './formats.ts';

function refusal(cause: string): UserError {
  return new UserError('cannot-export', `${cause} Export it in another format, such as ONNX.`);
}

/** Of the scripts' models, timm has those whose default weights are timm's for that very model. */
function architectureOf({ name, timmName = name, origin, pretrained }: Model): { base: string; args: ModelArguments } {
  const architecture = splitName(timmName);
  const isTimms = origin === 'timm' || pretrained?.startsWith(`timm/${timmName}.`);
  if (isTimms && architecture.args.global_pool !== 'token_avg') return architecture;
  throw refusal(`timm has no model with the layers of ${name}.`);
}

/** timm resizes to `floor(size / crop_pct)`, and knows no other way. */
function cropFractionFor({ size, cropFraction, resize }: Preprocessing): number {
  if (!resize) return cropFraction;
  const most = Math.min(size[0] / resize[0], size[1] / resize[1]);
  // Rounded down, or the division might come out just short of the side.
  return Math.floor(most * 1e6) / 1e6;
}

export function write({ model, network, state, classes, preprocessing, meanImage, scoring }: TrainedModel): Written {
  const { base: architecture, args } = architectureOf(model);
  if (meanImage) throw refusal('These weights need a mean image subtracted, which timm cannot do.');
  const usual = buildNetwork(model, [model.size, model.size], { classes: classes.length, dropout: 0 });
  if (!network.tensors.every(({ shape, grid }, index) => grid || sameShape(shape, usual.tensors[index]!.shape))) {
    const size = network.size.join('×');
    throw refusal(
      `timm's ${architecture} has layers for ${model.size}×${model.size} images, and this one for ${size}.`,
    );
  }

  const inTimm = { ...preprocessing, cropFraction: cropFractionFor(preprocessing), resize: null };
  const [ours, theirs] = [resizedSides(preprocessing), resizedSides(inTimm)];
  const differences = [
    !sameShape(ours, theirs) && `to ${theirs.join('×')}, not ${ours.join('×')}`,
    preprocessing.resizer !== 'pillow' && 'with Pillow, not OpenCV',
  ].filter(Boolean);
  const { background, valueRange } = preprocessing;
  const unrendered = [
    ...(background === WHITE ? [] : [`lay transparent images over a grey of ${background}`]),
    ...(valueRange ? [`spread values from ${valueRange.join(' to ')} over 8 bits`] : []),
  ];
  // timm makes a ViT for one size, and takes no epsilon for it.
  const { norm_eps: epsilon, ...others } = args;
  const config = timmConfig(
    { model: architecture, classes, preprocessing: inTimm },
    network.layers.find(({ tensors }) => tensors.weight?.role === 'filter')!.name,
    headLayer(network.layers.at(-1)!).name,
    network.patch ? { ...others, img_size: network.size } : args,
  );
  const tensors = new Map(network.tensors.map(({ name, shape }) => [name, { shape, values: state[name]! }]));
  return {
    files: new Map([
      [REPOSITORY.config, jsonBytes(config)],
      [REPOSITORY.weights, encodeCheckpoint(tensors, { model: model.name, classes, preprocessing, ...scoring })],
    ]),
    warnings: [
      ...differences.map((how) => `resize images ${how}`),
      ...(network.patch && epsilon ? [`give its layer norms an epsilon of 1e-6, not ${epsilon}`] : []),
    ]
      .map((difference) => `timm will ${difference}, so its scores may differ a little.`)
      .concat(unrendered.map((step) => `timm will not ${step}, as these weights need. Do that first.`)),
  };
}
