import type {
  ClassifierOf,
  CommonAuditOptions,
  CommonClassifierOptions,
  CommonEmbedOptions,
  CommonEvaluateOptions,
  CommonTrainOptions,
} from '../../src/library/types.ts';

interface Hardware {
  /** `auto`, the default, takes CUDA, WebGPU on a GPU, TensorFlow on the CPU, or wasm. */
  readonly backend?: 'auto' | 'tensorflow' | 'webgpu' | 'wasm';
  /** The CPU, a CUDA GPU's number, or several to share each batch. `auto`, the default, takes a GPU if it can. */
  readonly device?: 'auto' | 'cpu' | number | readonly number[];
  /** `eager` is slower, and traces a NaN to its layer. */
  readonly mode?: 'compiled' | 'eager';
  /** Whether TensorFlow compiles with XLA. By default it does so to train on CUDA. */
  readonly xla?: boolean;
}

/** Each means what the flag of that name means to `tandem train`. */
/** A data set's path or name; or the images of each class, by its name, as their files' bytes. */
type Data = string | Readonly<Record<string, readonly Uint8Array[]>>;

export interface TrainOptions extends CommonTrainOptions, Hardware {
  /** A path, or a data set's name. Only a resumed run can do without. */
  readonly data?: Data;
  /** Data to validate on instead. */
  readonly val?: Data;
  /** Where the paths in a list start from. */
  readonly root?: string;
  /** The .idx of the data's RecordIO file. */
  readonly index?: string;
  /** The table's column of labels, or its 0/1 columns with commas between them. */
  readonly labelColumn?: string;
  /** Whether an image may have several labels. By default the labels show it. */
  readonly multiLabel?: boolean;
  /** The table's column of splits. */
  readonly splitColumn?: string;
  /** A column, or a regular expression for paths. A group stays on one side of a split. */
  readonly group?: string;
  /** Begins as if this many epochs were done, with `init` from that epoch. */
  readonly startEpoch?: number;
  /** The run's folder. Only a resumed run can do without. */
  readonly out?: string;
  /** Replaces the run that `out` already holds. */
  readonly overwrite?: boolean;
  /** Or moves that run's files to a folder named `earlier` within it. */
  readonly setAside?: boolean;
  /** A run's folder or checkpoint to go on from, or `auto`: the run in `out`, if there is one. */
  readonly resume?: string;
  /** A recipe's name, or a JSON file. The other options override it. */
  readonly recipe?: string;
  /** A file of first weights, or a run's folder. */
  readonly init?: string;
  /** A .npy image to subtract. */
  readonly meanImage?: string;
  /** A checkpoint or a run's folder to distil. */
  readonly teacher?: string;
  /** A folder of further images to train on, which the teacher labels. */
  readonly unlabelled?: string;
  /** Threads that decode images. */
  readonly workers?: number;
}

export interface ClassifierOptions extends CommonClassifierOptions, Hardware {}

/** An image is a file's path or its bytes. */
export type Classifier = ClassifierOf<string | Uint8Array>;

type DataOptions = Pick<TrainOptions, 'root' | 'index' | 'labelColumn' | 'multiLabel' | 'splitColumn' | 'group'>;

export interface EvaluateOptions extends CommonEvaluateOptions, DataOptions, Hardware {}
export interface EmbedOptions extends CommonEmbedOptions, Hardware {}
export interface AuditOptions extends CommonAuditOptions, DataOptions, Hardware {
  /** Data to take the validation split from instead. */
  readonly val?: string;
}
