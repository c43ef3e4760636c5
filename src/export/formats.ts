// The formats that a model can leave in. The command line and the page offer every row.

import type { Preprocessing } from '../augment/transform.ts';
import type { Tensors } from '../backends/backend.ts';
import type { Description } from '../checkpoint/checkpoint.ts';
import type { WeightType } from '../checkpoint/narrow.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import type { Model } from '../models/model.ts';
import type { Network } from '../models/network.ts';

export interface TrainedModel {
  readonly model: Model;
  readonly network: Network;
  /** Laid out as on the device. */
  readonly state: Tensors;
  readonly classes: readonly string[];
  readonly scoring: Required<Pick<Description, 'task' | 'flipAverage'>> & Pick<Description, 'prototypes'>;
  readonly preprocessing: Preprocessing;
  readonly meanImage?: StoredTensor;
}

export interface Written {
  /** By name. The first is the one to open. */
  readonly files: ReadonlyMap<string, Uint8Array>;
  readonly warnings?: readonly string[];
}

export interface Writing {
  /** For a format that is one file. */
  readonly fileName: string;
  readonly weights: WeightType;
  /** Whether a graph takes uint8 images of any size, and gives probabilities. */
  readonly pixels: boolean;
  /** Gives a file that "npm run build" has made for the `js` format. */
  readonly readRuntime?: (name: string) => Promise<Uint8Array>;
}

interface Format {
  readonly title: string;
  /** What runs it. */
  readonly runtime: string;
  /** Of its input. One that takes images as they are has none. */
  readonly layout?: 'NCHW' | 'NHWC';
  /** Whether it is a graph, which can take pixels. */
  readonly isGraph?: true;
  /** Whether its weights can be in fp16 or int8. */
  readonly narrows?: true;
  /** Where it is one file, which holds the description too, rather than a folder. */
  readonly extension?: string;
  /** A writer is loaded when it is needed. */
  load(): Promise<{ write(trained: TrainedModel, writing: Writing): Written | Promise<Written> }>;
}

const ROWS = {
  js: { title: 'JavaScript', runtime: 'Node and browsers', narrows: true, load: () => import('./js.ts') },
  onnx: {
    title: 'ONNX',
    runtime: 'ONNX Runtime',
    layout: 'NCHW',
    isGraph: true,
    narrows: true,
    extension: '.onnx',
    load: () => import('./onnx.ts'),
  },
  tfjs: { title: 'tfjs', runtime: 'TensorFlow.js', layout: 'NHWC', isGraph: true, load: () => import('./tfjs.ts') },
  savedmodel: {
    title: 'SavedModel',
    runtime: 'TensorFlow',
    layout: 'NHWC',
    isGraph: true,
    load: () => import('./saved-model.ts'),
  },
  timm: { title: 'timm', runtime: 'PyTorch', layout: 'NCHW', load: () => import('./timm.ts') },
} satisfies Record<string, Format>;

export type FormatName = keyof typeof ROWS;

export const FORMATS: Readonly<Record<FormatName, Format>> = ROWS;
export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[];
