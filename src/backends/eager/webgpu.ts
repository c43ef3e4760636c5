// Eager mode on tfjs-backend-webgpu.

import { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';
import * as tf from '@tensorflow/tfjs-core';
import type { Node, ProgramSet } from '../../graph/program.ts';
import { coveredShape, type Shape, sizeOf } from '../../graph/shape.ts';
import type { Backend } from '../backend.ts';
import type { Gpu } from '../webgpu/device.ts';
import { type Need, requireTensorsFit } from '../webgpu/limits.ts';
import { eagerBackend } from './eager.ts';
import { type Kernels, STOCK_KERNELS } from './kernels.ts';
import { makeCurrent, registerInstance } from './platform.ts';

/** Makes a stock tfjs back end on our device tfjs's current one, and gives it with its name in the registry. */
export function registerTfjsWebGpu(gpu: Gpu): { registered: string; backend: WebGPUBackend } {
  const backend = new WebGPUBackend(gpu.device, gpu.info);
  const registered = registerInstance('webgpu', backend);
  makeCurrent(registered);
  return { registered, backend };
}

const KERNELS: Kernels = {
  ...STOCK_KERNELS,
  // tfjs gives a tie to the last in its window, which is the first of the mirrored map.
  maxPoolGradient(dy, x, y, window) {
    const mirror = (map: tf.Tensor): tf.Tensor => tf.reverse(map, [1, 2]);
    return mirror(STOCK_KERNELS.maxPoolGradient(mirror(dy), mirror(x), mirror(y), window));
  },
};

/** A node's outputs and, where it has a window, its padded map. */
function shapesOf(node: Node): Shape[] {
  const shapes = node.outputs.map(({ shape }) => shape);
  if (!('window' in node) || node.kind.endsWith('Gradient')) return shapes;
  return [...shapes, coveredShape(node.inputs[0]!.shape, node.window)];
}

function needsOf({ programs }: ProgramSet): Need[] {
  return Object.values(programs)
    .flatMap(({ nodes }) => nodes)
    .flatMap((node) => shapesOf(node).map((shape) => ({ shape, bytes: 4 * sizeOf(shape), origin: node.origin })));
}

/** With it on, tfjs computes small tensors in JavaScript. */
const CPU_FORWARD = 'WEBGPU_CPU_FORWARD';

export function openEagerWebGpu(gpu: Gpu): Backend {
  const { registered, backend } = registerTfjsWebGpu(gpu);
  return eagerBackend({
    name: 'webgpu',
    device: gpu.name,
    registered,
    kernels: KERNELS,
    admit: (set) => requireTensorsFit(set, needsOf(set), gpu.tensorLimit),
    upload: (tensor) => backend.uploadToGPU(tensor.dataId),
    guard: (work) =>
      gpu.checked(() => {
        const wasForwarding = tf.env().getBool(CPU_FORWARD);
        tf.env().set(CPU_FORWARD, false);
        try {
          return work();
        } finally {
          tf.env().set(CPU_FORWARD, wasForwarding);
          // tfjs holds commands back, and their errors would be laid to a later call.
          backend.ensureCommandEncoderReady();
          backend.endComputePassEncoder();
          backend.submitQueue();
        }
      }),
  });
}
