// What each generation of NVIDIA's cards needs of the driver, TensorFlow and cuDNN.

import type { HalfType } from '../../../../src/backends/tensorflow/graph-def.ts';
import { OLDER_CUDNN_VERSION } from './wheels.ts';

export interface Card {
  readonly name: string;
  /** Its compute capability, as 86 for 8.6. */
  readonly capability: number;
}

export interface Driver {
  /** The latest CUDA that it knows, as 12040 for 12.4. */
  readonly version: number;
  readonly gpus: readonly Card[];
}

const [PASCAL, TURING, AMPERE, HOPPER, BLACKWELL] = [60, 75, 80, 90, 100];

const OLDEST_CUDA = 12_000;
/** From Hopper on, TensorFlow's element-wise kernels are PTX 8.5 alone, which the driver must compile. */
const CUDA_FOR_ELEMENTWISE = { version: 12_050, driver: 555 };
const FIRST_CUDNN_WITHOUT_VOLTA = 91_100;

export function cudaInWords(version: number): string {
  return `CUDA ${Math.floor(version / 1000)}.${(version % 1000) / 10}`;
}

export function modelsOf(cards: readonly Card[]): string {
  return [...new Set(cards.map(({ name }) => name))].join(', ');
}

export function driverFault(version: number): string | undefined {
  return version < OLDEST_CUDA
    ? `the NVIDIA driver has ${cudaInWords(version)}, not 12 or later. Update it`
    : undefined;
}

export function bestHalf(cards: readonly Card[]): HalfType {
  return cards.every(({ capability }) => capability >= AMPERE) ? 'bfloat16' : 'float16';
}

export function hasTf32({ capability }: Card): boolean {
  return capability >= AMPERE;
}

export function needsOlderCudnn({ capability }: Card): boolean {
  return capability < TURING;
}

/** Later than any that TensorFlow has machine code for. */
export function isNewerThanTensorFlow({ capability }: Card): boolean {
  return capability >= BLACKWELL;
}

export function isOlderThanTensorFlow({ capability }: Card): boolean {
  return capability < PASCAL;
}

export function cudnnFault(cards: readonly Card[], version = 0): string | undefined {
  const dropped = cards.filter(needsOlderCudnn);
  if (dropped.length === 0 || version < FIRST_CUDNN_WITHOUT_VOLTA) return undefined;
  return (
    `cuDNN ${Math.floor(version / 10_000)}.${Math.floor(version / 100) % 100} has no kernels for ${modelsOf(dropped)}. ` +
    `Run "tandem setup --cuda", which adds cuDNN ${OLDER_CUDNN_VERSION}`
  );
}

/** Why TensorFlow's own kernels may have failed, if the driver explains it. */
export function elementwiseFault({ version, gpus }: Driver): string | undefined {
  if (version >= CUDA_FOR_ELEMENTWISE.version || gpus.every(({ capability }) => capability < HOPPER)) return undefined;
  return `they need NVIDIA's driver ${CUDA_FOR_ELEMENTWISE.driver} or later on this GPU, and this one has ${cudaInWords(version)}`;
}
