// The library's types that are the same in Node and in browsers. All of them must keep working in every later release.

import type { Recipe } from '../settings/settings.ts';

/** What a builder gives, and other builders take. */
export interface Layer {
  /** For one image: height, width and channels for a map, or channels alone for a vector. */
  readonly shape: readonly number[];
}

interface ConvOptions {
  readonly channels: number;
  /** A side, or height and width. */
  readonly kernel: number | readonly [number, number];
  /** Default: 1. */
  readonly stride?: number;
  /** On each side. By default, what keeps the size with an odd kernel at stride 1. */
  readonly padding?: number;
  /** Default: 1. */
  readonly groups?: number;
  /** Default: false. */
  readonly bias?: boolean;
}

interface PoolOptions {
  readonly kernel: number;
  /** Default: the kernel. */
  readonly stride?: number;
  /** On each side. Default: 0. */
  readonly padding?: number;
}

/** The layer builders. A `name`, such as `stage1.conv`, begins the names of that layer's tensors in a checkpoint. */
export interface Layers {
  conv(map: Layer, name: string, options: ConvOptions): Layer;
  batchNorm(map: Layer, name: string): Layer;
  /** Of a vector, or at each place of a map. */
  linear(x: Layer, name: string, outputs: number): Layer;
  /** Over the channels. `epsilon` is 1e-5 by default. */
  layerNorm(x: Layer, name: string, options?: { readonly epsilon?: number }): Layer;
  /** Multi-head self-attention among a map's places, with its linear layers `qkv` and `proj`. */
  attention(map: Layer, name: string, options: { readonly heads: number }): Layer;
  /** A map with a place for each patch, to which a learned position embedding is added. */
  patchEmbedding(map: Layer, name: string, options: { readonly patch: number; readonly channels: number }): Layer;
  gelu(x: Layer): Layer;
  silu(x: Layer): Layer;
  hardSwish(x: Layer): Layer;
  relu(x: Layer): Layer;
  relu6(x: Layer): Layer;
  sigmoid(x: Layer): Layer;
  maxPool(map: Layer, options: PoolOptions): Layer;
  averagePool(map: Layer, options: PoolOptions): Layer;
  /** Each channel's mean as a 1×1 map, as in squeeze-and-excitation. */
  channelMeans(map: Layer): Layer;
  /** Each channel's mean as a vector. Every model has exactly one, which is named `global_pool`. */
  globalPool(map: Layer): Layer;
  /** Its rate is the run's `dropout` setting. */
  dropout(x: Layer): Layer;
  add(a: Layer, b: Layer): Layer;
  multiply(a: Layer, b: Layer): Layer;
  /** Along the channels. */
  concat(parts: readonly Layer[]): Layer;
  /** A sum whose branch the settings `dropPath` and `zeroInitResidual` act on. */
  residual(branch: Layer, shortcut: Layer): Layer;
}

/** A model of one's own. */
export interface ModelDefinition {
  /** Checkpoints record it, in lower case. */
  readonly name: string;
  /** The side of its usual input, in pixels. */
  readonly size: number;
  /** The default of the `dropout` setting. Default: 0. */
  readonly dropout?: number;
  /** From the normalised images to one logit for each class. It is called several times, and must build the same. */
  build(input: Layer, layers: Layers, classes: number): Layer;
}

type SizeName = 'size' | 'startSize' | 'evalSize' | 'resize';

/** The settings of `tandem train`, in camel case. A size is a side, or height and width. */
export type Settings = {
  readonly [Name in Exclude<keyof Recipe, 'model' | 'init' | 'meanImage' | 'teacher' | 'unlabelled'>]?:
    | Readonly<Recipe[Name]>
    | (Name extends SizeName ? number : never);
};

export interface CommonTrainOptions extends Settings {
  /** The name of a built-in model, or a model of one's own. */
  readonly model?: string | ModelDefinition;
  /** Saves and stops when the run has done this many steps in all. */
  readonly stopAfter?: number;
  /** The automatic plan's limit: seconds, or a time such as `'10m'`. */
  readonly time?: number | string;
  /** Tells the plan in a note, and trains nothing. */
  readonly dryRun?: boolean;
  /** False leaves WebGPU's kernels untimed, so that runs on one adapter repeat bit for bit. */
  readonly tune?: boolean;
  /** Aborting saves the run and ends it, without an error. */
  readonly signal?: AbortSignal;
}

export interface Epoch {
  /** From 1. The head that `probe` fits is epoch 0. */
  readonly epoch: number;
  readonly step: number;
  /** Of the epoch's last step. */
  readonly lr: number;
  readonly loss: number;
  readonly top1: number;
  /** Null without validation images. */
  readonly valLoss: number | null;
  readonly valTop1: number | null;
  /** Also null with five classes or fewer. */
  readonly valTop5: number | null;
  /** The number of images that those are of. */
  readonly valCount?: number;
  /** Balanced accuracy, where their classes are uneven. */
  readonly valBalanced?: number;
  /** Multi-label: the mean average precision, and the macro F1. */
  readonly valMap?: number;
  readonly valF1?: number;
  /** Whether they are a test split, which chooses nothing. */
  readonly isTest?: boolean;
  /** Whether they are the training images, each scored by a head that was fitted without its fold. */
  readonly isCrossValidated?: boolean;
  /** With `probe`: what the logits of this epoch's weights have been divided by, and the expected calibration error. */
  readonly temperature?: number;
  readonly calibrationError?: number;
  /** In epoch 0, the L2 penalty that cross-validation chose. */
  readonly penalty?: number;
  /** With `ema`, the validation scores of the weights' average. */
  readonly emaLoss?: number;
  readonly emaTop1?: number;
  readonly emaTop5?: number | null;
  readonly emaBalanced?: number;
  readonly emaMap?: number;
  readonly emaF1?: number;
  readonly imagesPerSecond: number;
  readonly seconds: number;
}

/** Later releases may add types of event, and fields. Accuracies are fractions. */
export type TrainingEvent =
  | {
      readonly type: 'start';
      /** In words, for people. */
      readonly device: string;
      readonly classes: readonly string[];
      readonly epochs: number;
      readonly stepsPerEpoch: number;
      /** Steps done before: 0 unless the run is resumed. */
      readonly step: number;
    }
  | {
      readonly type: 'step';
      /** Counted from 1 over the whole run. */
      readonly step: number;
      /** The batch's mean. */
      readonly loss: number;
    }
  | (Epoch & {
      readonly type: 'epoch';
      /** Whether the checkpoint `best` now holds this epoch. */
      readonly isBest: boolean;
    })
  | {
      readonly type: 'progress';
      /** In words, for people: work other than steps, such as a download or validation. */
      readonly activity: string;
      /** From 0 to 1. */
      readonly share: number;
    }
  | { readonly type: 'note'; readonly message: string }
  | { readonly type: 'warning'; readonly message: string }
  | {
      readonly type: 'end';
      /** The step that the checkpoint `last` holds. */
      readonly step: number;
      /** False if the run was aborted before its end. */
      readonly isFinished: boolean;
    };

export interface TrainingResult {
  /** False if the run was stopped before its end. */
  readonly isFinished: boolean;
  /** The step that the checkpoint `last` holds. */
  readonly step: number;
  readonly classes: readonly string[];
  /** All that the run has done, those before a resume too. */
  readonly epochs: readonly Epoch[];
  /** The one that the checkpoint `best` holds. */
  readonly best: Epoch | null;
  readonly warnings: readonly string[];
}

/** It trains while its events are read, or while its result is awaited. */
export interface TrainingRun extends AsyncIterableIterator<TrainingEvent> {
  readonly result: Promise<TrainingResult>;
}

export interface CommonClassifierOptions {
  /** The model of one's own that the checkpoint holds, or a built-in one's name for a file that does not say. */
  readonly model?: string | ModelDefinition;
  /** Images at a time. A call with fewer costs as much. Default: 1. */
  readonly batchSize?: number;
  /** Averages each image's logits with its mirror image's. By default, as the checkpoint's run did. */
  readonly flipAverage?: boolean;
}

export interface Prediction {
  /** The place in `classes`. */
  readonly index: number;
  readonly label: string;
  readonly probability: number;
  /** Multi-label: whether the probability reaches the class's threshold. */
  readonly isPresent?: boolean;
  /** How unlike the training images this one is, the same in all its predictions. Not every checkpoint can tell. */
  readonly novelty?: number;
  /** Whether that is above 1: the image may be of none of the classes. */
  readonly isNovel?: boolean;
}

export interface ClassifierOf<Picture> {
  readonly classes: readonly string[];
  /** In words, for people. */
  readonly device: string;
  /** Those that arose while it was loaded. */
  readonly warnings: readonly string[];
  /** For each image, its `top` most probable classes (default: 5, and all that are present), best first. */
  predict(pictures: readonly Picture[], options?: { readonly top?: number }): Promise<Prediction[][]>;
  /** Frees the device, once the calls under way are answered. */
  dispose(): Promise<void>;
}

export type { Audit } from '../report/audit.ts';
export type { Evaluation } from '../report/evaluation.ts';

export interface Warned {
  /** Such as an image that was skipped. */
  readonly warnings: readonly string[];
}

export interface CommonEvaluateOptions extends CommonClassifierOptions {
  /** Scores the images that the weights were trained on too. */
  readonly all?: boolean;
}

export interface CommonEmbedOptions extends Omit<CommonClassifierOptions, 'flipAverage'>, Pick<Settings, 'size'> {}

export interface CommonAuditOptions extends Pick<Settings, 'size'> {
  /** The hub id of the weights whose features judge the labels. By default, DINOv2-S. */
  readonly backbone?: string;
}

export interface ExportOptions extends Pick<CommonClassifierOptions, 'model'> {
  readonly format: 'js' | 'onnx' | 'tfjs' | 'savedmodel' | 'timm';
  /** For `js` and `onnx`. Default: `fp32`. */
  readonly weights?: 'fp32' | 'fp16' | 'int8';
  /** For `onnx`, `tfjs` and `savedmodel`: the graph takes uint8 images of any size, and gives probabilities. */
  readonly pixels?: boolean;
}

export interface Exported extends Warned {
  /** By name. The first is the one to open. */
  readonly files: ReadonlyMap<string, Uint8Array>;
}
