// The formats that a model can leave in. The command line and the page offer every row.

import type { Preprocessing } from '../augment/transform.ts';
import type { Tensors } from '../backends/backend.ts';
import type { Description } from '../checkpoint/checkpoint.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import type { Model } from '../models/model.ts';
import type { Network } from '../models/network.ts';

export interface TrainedModel {
  readonly model: Model;
  readonly network: Network;
  /** Laid out as on the device. */
  readonly state: Tensors;
  readonly classes: readonly string[];
  readonly scoring: Required<Pick<Description, 'task' | 'flipAverage'>>;
  readonly preprocessing: Preprocessing;
  readonly meanImage?: StoredTensor;
}

export interface Written {
  /** By name. The first is the one to open. */
  readonly files: ReadonlyMap<string, Uint8Array>;
  readonly warnings?: readonly string[];
}

interface Format {
  readonly title: string;
  /** What runs it. */
  readonly runtime: string;
  /** Of its input. */
  readonly layout: 'NCHW' | 'NHWC';
  /** Where it is one file, which holds the description too, rather than a folder. */
  readonly extension?: string;
  /** A writer is loaded when it is needed. `fileName` is for a format that is one file. */
  load(): Promise<{ write(trained: TrainedModel, fileName: string): Written }>;
}

const ROWS = {
  onnx: { title: 'ONNX', runtime: 'ONNX Runtime', layout: 'NCHW', extension: '.onnx', load: () => import('./onnx.ts') },
  tfjs: { title: 'tfjs', runtime: 'TensorFlow.js', layout: 'NHWC', load: () => import('./tfjs.ts') },
  savedmodel: { title: 'SavedModel', runtime: 'TensorFlow', layout: 'NHWC', load: () => import('./saved-model.ts') },
  timm: { title: 'timm', runtime: 'PyTorch', layout: 'NCHW', load: () => import('./timm.ts') },
} satisfies Record<string, Format>;

export type FormatName = keyof typeof ROWS;

export const FORMATS: Readonly<Record<FormatName, Format>> = ROWS;
export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[];
