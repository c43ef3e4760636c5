// What the interpreter needs from the tfjs back end that it runs on.

import * as tf from '@tensorflow/tfjs-core';
import type { ProgramSet } from '../../graph/program.ts';
import type { Kernels } from './kernels.ts';

export interface Platform {
  readonly name: 'wasm' | 'webgpu' | 'tensorflow';
  /** In words, for people. */
  readonly device: string;
  /** Its name in tfjs's registry. */
  readonly registered: string;
  readonly kernels: Kernels;
  /** Calls `work`, which makes all its tfjs calls before its first await, and turns the device's failures into errors. */
  guard<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Refuses a set that the device cannot hold. */
  admit?(set: ProgramSet): void;
  /** Moves a tensor to the device now, where tfjs would wait for its first use. */
  upload?(tensor: tf.Tensor): void;
}

let instances = 0;

/** tfjs keeps one back end to a name, so each gets a name of its own, with the kernels of its kind. */
export function registerInstance(kind: 'wasm' | 'webgpu', backend: tf.KernelBackend): string {
  const name = `${kind}-${++instances}`;
  tf.registerBackend(name, () => backend);
  tf.copyRegisteredKernels(kind, name);
  return name;
}

/** tfjs's current back end is global. It changes at once, since ours are made before they are registered. */
export function makeCurrent(registered: string): void {
  if (tf.getBackend() !== registered) void tf.setBackend(registered);
}
