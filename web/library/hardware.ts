import { z } from 'zod';
import { UserError } from '../../src/util/errors.ts';
import { describeAdapter, type Hardware } from '../host/device.ts';

export const HARDWARE_OPTIONS = { backend: z.enum(['auto', 'webgpu', 'wasm']).default('auto') };

/** As in Node, `auto` passes over a software adapter, and says so. */
export async function chooseBackend(
  wanted: 'auto' | 'webgpu' | 'wasm',
  warn: (message: string) => void,
): Promise<Hardware['backend']> {
  if (wanted === 'wasm') return 'wasm';
  const adapter = await describeAdapter();
  const lack = adapter ? `${adapter.name} is a software adapter` : 'This browser gives no WebGPU adapter';
  if (adapter?.advice) warn(`WebGPU runs on ${adapter.name}. ${adapter.advice}`);
  if (adapter?.isSoftware === false) return 'webgpu';
  if (wanted === 'webgpu' && !adapter) throw new UserError('device', `${lack}. Choose the backend "auto" or "wasm".`);
  const backend = wanted === 'auto' ? 'wasm' : wanted;
  warn(`${lack}, so ${backend === 'wasm' ? 'WebAssembly' : 'WebGPU'} runs on the CPU, far more slowly than a GPU.`);
  return backend;
}
