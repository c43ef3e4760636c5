// A timm model on the hub: its id, and the config.json that lies beside its weights.

import { z } from 'zod';
import { decodeText } from '../data/files.ts';
import { IMAGENET_CLASSES } from '../data/labels/imagenet.ts';
import { messageOf, UserError } from '../errors.ts';
import { MOST_CLASSES } from '../limits.ts';
import { preprocessingSchema } from '../train/settings/settings.ts';
import type { Description } from './checkpoint.ts';

/** The files of a timm model. */
export const TIMM = { weights: 'model.safetensors', config: 'config.json' };

export function isHubId(text: string): boolean {
  return /^\w[\w.-]*\/\w[\w.-]*$/.test(text) && !/\.(safetensors|pth?|bin|ckpt|json)$/i.test(text);
}

const classCount = z.number().int().min(1).max(MOST_CLASSES);
/** A list, or an object by number. One check of the whole gives one fault, however many names are wrong. */
const labelNames = z.custom<readonly string[] | Record<string, string>>(
  (names) =>
    typeof names === 'object' && names !== null && Object.values(names).every((name) => typeof name === 'string'),
  'expected names',
);
const rgb = z.tuple([z.number(), z.number(), z.number()]);

/** The defaults are timm's. */
const pretrainedSchema = z.object({
  input_size: z.tuple([z.literal(3), z.number(), z.number()]).default([3, 224, 224]),
  crop_pct: z.number().default(0.875),
  crop_mode: z.enum(['center', 'squash']).optional(),
  interpolation: z.string().default('bicubic'),
  mean: rgb.default([0.485, 0.456, 0.406]),
  std: rgb.default([0.229, 0.224, 0.225]),
  num_classes: classCount.default(1000),
  label_names: labelNames.optional(),
});

const configSchema = z.looseObject({
  architecture: z.string(),
  num_classes: classCount.optional(),
  label_names: labelNames.optional(),
});

function describe(content: unknown): Description {
  const config = configSchema.parse(content);
  // Old files have these fields at the top.
  const pretrained = pretrainedSchema.parse(config.pretrained_cfg ?? config);
  const count = config.num_classes ?? pretrained.num_classes;
  const names = config.label_names ?? pretrained.label_names ?? (count === 1000 ? IMAGENET_CLASSES : []);
  const byIndex = new Map(Object.entries(names));
  const { input_size, crop_pct: cropFraction, crop_mode: cropMode } = pretrained;
  return {
    model: config.architecture,
    classes: Array.from({ length: count }, (_, index) => byIndex.get(String(index)) ?? String(index)),
    preprocessing: preprocessingSchema.parse({ ...pretrained, size: input_size.slice(1), cropFraction, cropMode }),
  };
}

/** timm needs the two layers' names to open the weights with other channels or classes. */
export function timmConfig(
  { model, classes, preprocessing }: Description,
  firstConv: string,
  classifier: string,
): object {
  const { size, cropFraction, cropMode, interpolation, mean, std } = preprocessing;
  return {
    architecture: model,
    num_classes: classes.length,
    label_names: classes,
    pretrained_cfg: {
      input_size: [3, ...size],
      crop_pct: cropFraction,
      crop_mode: cropMode,
      interpolation,
      mean,
      std,
      num_classes: classes.length,
      first_conv: firstConv,
      classifier,
    },
  };
}

export function parseTimmConfig(bytes: Uint8Array, source: string): Description {
  try {
    return describe(JSON.parse(decodeText(bytes, source)));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const reason = issue ? `${issue.path.join('.')}: ${issue.message}` : messageOf(error);
    throw new UserError(
      `${source} is not a timm model that Tandem can use (config.json, ${reason}). Try one such as timm/resnet18.a1_in1k.`,
    );
  }
}
