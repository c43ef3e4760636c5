import type {
  ClassifierOf,
  CommonAuditOptions,
  CommonClassifierOptions,
  CommonEmbedOptions,
  CommonEvaluateOptions,
  CommonTrainOptions,
} from '../../src/library/types.ts';

interface Hardware {
  /** `auto`, the default, takes WebGPU on a GPU, or else wasm with a warning. */
  readonly backend?: 'auto' | 'webgpu' | 'wasm';
}

/** What a file input gave, such as a folder's files or an archive; or the images of each class, by its name. */
export type Data = FileList | readonly File[] | Readonly<Record<string, readonly Blob[]>>;

export interface TrainOptions extends CommonTrainOptions, Hardware {
  readonly data: Data;
  /** Data to validate on instead. */
  readonly val?: Data;
  /** Keeps a checkpoint: `last` is for `resume`, and `best` has the best epoch's weights. The run waits for it. */
  save(name: 'last' | 'best', checkpoint: Blob): unknown;
  /** A `last` checkpoint to go on from, with the same `data`. */
  readonly resume?: Blob;
  /** A recipe's name. The other options override it. */
  readonly recipe?: string;
  /** A file of first weights. */
  readonly init?: Blob;
  /** A .npy image to subtract. */
  readonly meanImage?: Blob;
  /** A checkpoint to distil. A resumed run needs it again. */
  readonly teacher?: Blob;
  /** Further images to train on, which the teacher labels. */
  readonly unlabelled?: readonly Blob[];
}

export interface ClassifierOptions extends CommonClassifierOptions, Hardware {}

/** A file or its bytes, an address to fetch it from, or anything that a canvas can draw. */
export type Image =
  | Blob
  | string
  | URL
  | HTMLImageElement
  | HTMLCanvasElement
  | HTMLVideoElement
  | OffscreenCanvas
  | VideoFrame
  | ImageBitmap
  | ImageData;

export type Classifier = ClassifierOf<Image>;

export interface EvaluateOptions extends CommonEvaluateOptions, Hardware {}
export interface EmbedOptions extends CommonEmbedOptions, Hardware {}
export interface AuditOptions extends CommonAuditOptions, Hardware {
  /** Data to take the validation split from instead. */
  readonly val?: Data;
}
