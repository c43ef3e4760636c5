// A row of the registry.

import type { z } from 'zod';
import type { ModelArguments } from './arguments.ts';
import type { HeadOptions } from './heads.ts';
import type { Initialiser } from './initialise.ts';
import type { Layer } from './layer.ts';
import type { Outline } from './structure.ts';

/** More logits, from part of the way up, whose loss is added in training. */
export interface AuxiliaryHead {
  readonly logits: Layer;
  readonly weight: number;
}

/** Takes the normalised images and gives an outline, or only the logits. */
export type Architecture = (
  input: Layer,
  head: HeadOptions,
) => Outline | Layer | { readonly logits: Layer; readonly auxiliary: readonly AuxiliaryHead[] };

export interface Model {
  readonly name: string;
  /** Whose definition it follows. */
  readonly origin: 'timm' | 'Gluon' | 'ChainerMN' | 'Paddle' | 'Food-101' | 'own';
  readonly architecture: Architecture;
  /** The side of its usual input. */
  readonly size: number;
  /** Settings that belong to its definition. */
  readonly defaults?: {
    readonly dropout?: number;
    readonly mean?: number[];
    readonly std?: number[];
    readonly convInit?: Initialiser;
    readonly linearInit?: Initialiser;
  };
  /** With AdamW, where the usual learning rate would wipe out what trained weights know. */
  readonly fineTuningLr?: number;
  /** Where it takes timm's arguments: its `own`, and how to build it with others. */
  readonly family?: {
    readonly own: ModelArguments;
    readonly schema: z.ZodObject;
    build(options: ModelArguments): Architecture;
  };
  /** The hub repository that `pretrained` takes by default. */
  readonly pretrained?: string;
  /** Where it has none: the most similar model that has. */
  readonly nearest?: string;
  /** timm's name for the very same layers, where that is another. */
  readonly timmName?: string;
  /** Asking for the model named `of` gives this row when the weights are those of `backbone`, which it begins with. */
  readonly variant?: { readonly of: string; readonly backbone: string };
}
