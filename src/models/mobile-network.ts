// A network of the blocks in mobile-blocks.ts.

import { z } from 'zod';
import { configurable, EPSILON } from './arguments.ts';
import { globalPool } from './heads.ts';
import { channelsOf, type Layer } from './layer.ts';
import { dropout, elementwise, linear, pointwise, reshaped } from './layers.ts';
import { type Block, type Shape, type Style, unit } from './mobile-blocks.ts';
import type { Architecture } from './model.ts';
import { batchNorm } from './norms.ts';
import { wholeMap } from './structure.ts';

/** Some blocks that are alike. Only the first has the stride. */
export type Run = readonly [block: Block, repeats: number, shape: Shape];

/** From the last block to the pooled features, and on to what the classifier takes. */
type Ending = (x: Layer, channels: number, style: Style) => { features: Layer; hidden: Layer };

export const ENDINGS = {
  beforePool(x, channels, style) {
    const features = globalPool(unit(x, ['conv_head', 'bn2'], style, { channels }));
    return { features, hidden: features };
  },
  afterPool(x, channels, { activation }) {
    const features = globalPool(x);
    return { features, hidden: elementwise([pointwise(features, 'conv_head', channels)], activation) };
  },
  normalisedAfterPool(x, channels, { activation, epsilon }) {
    const features = globalPool(x);
    const map = pointwise(reshaped(features, [1, 1, channelsOf(x)]), 'conv_head', channels, { bias: false });
    const active = elementwise([batchNorm(map, 'norm_head', { epsilon })], activation);
    return { features, hidden: reshaped(active, [channels]) };
  },
} satisfies Record<string, Ending>;

export interface MobileDesign extends Style {
  readonly stem: number;
  readonly stages: readonly (readonly Run[])[];
  readonly ending: Ending;
  /** Of the ending's convolution. */
  readonly hidden: number;
}

function build(design: MobileDesign): Architecture {
  return (input, head) => {
    const stem = unit(input, ['conv_stem', 'bn1'], design, { channels: design.stem, kernel: 3, stride: 2 });
    let x = stem;
    const stages = design.stages.map((runs, stage) => {
      const [name, blocks]: [string, Layer[]] = [`blocks.${stage}`, []];
      for (const [block, repeats, shape] of runs) {
        for (let repeat = 0; repeat < repeats; repeat++) {
          x = block(x, `${name}.${blocks.length}`, { ...design, ...shape, ...(repeat > 0 && { stride: 1 }) });
          blocks.push(x);
        }
      }
      return { name, blocks };
    });
    // Stages that keep the last map's size are one with the stage that shrinks to it.
    const last = stages.findIndex(({ blocks }) => blocks[0]!.shape[0] === x.shape[0]);
    const lastStage = { name: stages.at(-1)!.name, blocks: stages.slice(last).flatMap(({ blocks }) => blocks) };
    const { features, hidden } = design.ending(x, design.hidden, design);
    return {
      stem: { name: 'bn1', blocks: [stem] },
      stages: [...stages.slice(0, last), lastStage],
      features,
      logits: linear(dropout(hidden, head.dropout), 'classifier', head.classes),
      mapSource: wholeMap(features.inputs[0]!),
      dropFraction: (block, blocks) => block / blocks,
    };
  };
}

const schema = z.object({ bn_eps: EPSILON.default(1e-5), pad_type: z.enum(['', 'same']).default('') });

/** Weights that were trained in TensorFlow need its batch norm and its padding. */
export const AS_IN_TENSORFLOW = { bn_eps: 1e-3, pad_type: 'same' } as const;

export function mobileNetwork(
  design: MobileDesign,
  options: z.input<typeof schema> = {},
): ReturnType<typeof configurable> {
  return configurable(
    schema,
    ({ bn_eps: epsilon, pad_type }) => build({ ...design, epsilon, padding: pad_type || undefined }),
    options,
  );
}
