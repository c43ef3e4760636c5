// WebGPU in Node, from Dawn.

import { type Gpu, type Limits, requestGpu } from '../src/backends/webgpu/device.ts';
import { messageOf } from '../src/errors.ts';
import { silenced } from './libc.ts';

/** Gives the reason where there is no adapter. */
export async function openDawn(lowered?: Partial<Limits>): Promise<Gpu | string> {
  try {
    const { create, globals } = await import('webgpu');
    // tfjs looks for `navigator.gpu`. That also keeps Dawn alive: its devices crash once it is collected.
    const scope = Object.assign(globalThis, globals) as { navigator?: { gpu?: GPU } };
    scope.navigator ??= {};
    scope.navigator.gpu ??= create([]);
    const { gpu } = scope.navigator;
    // Dawn prints a warning for each driver that it passes over.
    return (await silenced(() => requestGpu(gpu, lowered))) ?? 'Dawn finds no WebGPU adapter';
  } catch (error) {
    return `Dawn does not start: ${messageOf(error).split('\n')[0]}`;
  }
}
