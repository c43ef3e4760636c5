// Looks at the WebGPU adapter from a process of its own, so that a broken driver cannot take a run down, and one that
// is passed over is not left loaded beside TensorFlow.

import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export type AdapterProbe =
  | { readonly failure: string }
  | { readonly name: string; readonly isSoftware: boolean; readonly hasF16: boolean; readonly tensorLimit: number };

const TIMEOUT_SECONDS = 60;

/** It runs real kernels on a hardware adapter and, if asked, on a software one. */
export function probeAdapter({ triesSoftware = false } = {}): AdapterProbe {
  const script = fileURLToPath(new URL('./probe-process.js', import.meta.url));
  const { status, signal, stdout } = spawnSync(process.execPath, [script, String(triesSoftware)], {
    encoding: 'utf8',
    timeout: 1000 * TIMEOUT_SECONDS,
  });
  // A driver may print lines of its own.
  const answer = stdout.split('\n').findLast((line) => line.startsWith('{'));
  return answer ? JSON.parse(answer) : { failure: `the graphics driver crashed or hung (${signal ?? status})` };
}

/** Besides the kernel's own render nodes: NVIDIA's driver and Jetson's, WSL's, Mali's, Adreno's and Vivante's. */
const GPU_DEVICE = /^(dri\/renderD|nvidia|nvgpu|nvhost|dxg|mali|kgsl|galcore)/;

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** On Linux, a driver reaches its card through a file in /dev. Where that cannot be listed, nothing is known. */
export function lacksGpuDevice(dev = '/dev'): boolean {
  const names = [...namesIn(dev), ...namesIn(`${dev}/dri`).map((name) => `dri/${name}`)];
  return process.platform === 'linux' && names.length > 0 && !names.some((name) => GPU_DEVICE.test(name));
}

let probed: AdapterProbe | undefined;

/** For `auto`, which wants a card. A probe blocks the thread, which the library's host should suffer only once. */
export function probeForCard(): AdapterProbe {
  if (lacksGpuDevice()) return { failure: '/dev has no GPU' };
  probed ??= probeAdapter();
  return probed;
}
