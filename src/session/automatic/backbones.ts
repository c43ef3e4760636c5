// The pretrained weights that the plan chooses among. All allow commercial use.

import type { Recipe } from '../../settings/settings.ts';

export interface Backbone {
  readonly title: string;
  readonly model: string;
  /** On the hub. */
  readonly id: string;
  readonly licence: string;
  /** Of the download. */
  readonly bytes: number;
  /** The time of a FLOP, against one of DINOv2-S. */
  readonly slowness: number;
  /** On smaller images, it does worse than a weaker backbone. */
  readonly leastSide?: number;
  /** Without these it is too large to fine-tune, and is taken only on a GPU or where the user gives the time. */
  readonly fineTuning?: Recipe;
}

function backbone(title: string, model: string, tag: string, megabytes: number, rest: Partial<Backbone>): Backbone {
  return {
    title,
    model,
    id: `timm/${model}.${tag}`,
    licence: 'Apache-2.0',
    bytes: 1e6 * megabytes,
    slowness: 1,
    ...rest,
  };
}

const TRANSFORMER = { fineTuning: { lr: 5e-5, layerDecay: 0.8 } };
const WITH_REGISTERS = { leastSide: 168 };

const MOBILENET = backbone('MobileNetV3', 'mobilenetv3_large_100', 'ra_in1k', 22, {
  slowness: 3,
  fineTuning: { lr: 3e-4 },
});
const CONVNEXT = backbone('ConvNeXt-T', 'convnext_tiny', 'fb_in22k', 178, {
  slowness: 1,
  fineTuning: { lr: 1e-4, layerDecay: 0.9 },
});
// Its config.json names the licence of the first release. Meta has since changed that, as the model card says.
export const SMALL = backbone('DINOv2-S', 'vit_small_patch14_dinov2', 'lvd142m', 88, TRANSFORMER);
const BASE = backbone('DINOv2-B', 'vit_base_patch14_reg4_dinov2', 'lvd142m', 346, {
  ...TRANSFORMER,
  ...WITH_REGISTERS,
  slowness: 0.82,
});
const LARGE = backbone('DINOv2-L', 'vit_large_patch14_reg4_dinov2', 'lvd142m', 1218, {
  ...WITH_REGISTERS,
  slowness: 0.8,
});

export interface Candidate {
  readonly backbone: Backbone;
  readonly side: number;
}

const at = (each: Backbone, ...sides: number[]): Candidate[] => sides.map((side) => ({ backbone: each, side }));

/** Weakest first, by cross-validation of a linear head. For the same work, more pixels beat a larger model. */
export const CANDIDATES: readonly Candidate[] = [
  ...at(MOBILENET, 128, 224),
  ...at(SMALL, 112, 140, 168, 196, 224),
  ...at(BASE, 168, 196, 224),
  ...at(LARGE, 224),
];

/** Below this one, a stronger backbone on some of the images beats a weaker one on all. */
export const LEAST_FOR_MANY = CANDIDATES.find(({ backbone: each, side }) => each === SMALL && side === 168)!;

/** For a size that the user has chosen, weakest first. */
export const BACKBONES: readonly Backbone[] = [MOBILENET, CONVNEXT, SMALL, BASE, LARGE];
