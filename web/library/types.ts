import type { ClassifierOf, CommonClassifierOptions, CommonTrainOptions } from '../../src/library/types.ts';

interface Hardware {
  /** `auto`, the default, takes WebGPU on a GPU, or else wasm with a warning. */
  readonly backend?: 'auto' | 'webgpu' | 'wasm';
}

/** What a file input gave, such as a folder's files or an archive; or the images of each class, by its name. */
type Data = FileList | readonly File[] | Readonly<Record<string, readonly Blob[]>>;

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
}

export interface ClassifierOptions extends CommonClassifierOptions, Hardware {}

/** An image is a file, or a blob with a file's bytes. */
export type Classifier = ClassifierOf<Blob>;
