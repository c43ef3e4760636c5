// The tensorflow back end, eager: tfjs operations on tfjs-node-gpu.

import { setImmediate } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs-core';
import type { Backend } from '../../../../src/backends/backend.ts';
import { eagerBackend } from '../../../../src/backends/eager/eager.ts';
import { type Kernels, STOCK_KERNELS } from '../../../../src/backends/eager/kernels.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { option, say } from '../../../../src/util/wording.ts';
import { type Binding, explainBindingError } from './binding.ts';
import type { Runtime } from './runtime.ts';
import { loadTfjsNode } from './tfjs-node.ts';

/** Its kernels look their back end up by this name. */
const REGISTERED = 'tensorflow';

/** The binding numbers its tensors with an int32 that only grows. The margin is far more than one call uses. */
const LAST_TENSOR_ID = 2 ** 31 - 2 ** 24;

const CPU_KERNELS: Kernels = {
  ...STOCK_KERNELS,
  dense: {
    ...STOCK_KERNELS.dense,
    // For a batch of one, TensorFlow gets oneDNN's reference kernel, which is a hundred times slower than a batch of two.
    forward(x, filter, stride) {
      const { forward } = STOCK_KERNELS.dense;
      return x.shape[0] === 1 ? tf.slice(forward(tf.concat([x, x]), filter, stride), 0, 1) : forward(x, filter, stride);
    },
  },
};

function requireTensorIds(binding: Binding): void {
  const id = binding.createTensor([1], binding.TF_INT32, new Int32Array(1));
  binding.deleteTensor(id);
  if (id <= LAST_TENSOR_ID) return;
  throw new UserError('device', [
    'Eager mode has used up the two billion tensors that tfjs-node-gpu can number in one process. ',
    say`Resume the run, or use ${option('mode', 'compiled')}, which needs far fewer.`,
  ]);
}

export function openEagerTensorFlow(runtime: Runtime, binding: Binding, device: string): Backend {
  if (!tf.findBackendFactory(REGISTERED)) {
    const backend = loadTfjsNode(runtime, binding);
    tf.registerBackend(REGISTERED, () => backend);
  }
  return eagerBackend({
    name: 'tensorflow',
    device,
    registered: REGISTERED,
    kernels: binding.isUsingGpuDevice() ? STOCK_KERNELS : CPU_KERNELS,
    async guard(work) {
      try {
        requireTensorIds(binding);
        return await work();
      } catch (error) {
        throw explainBindingError(error);
      } finally {
        // The call blocked this thread. Signals and the loader's messages get their turn here.
        await setImmediate();
      }
    },
  });
}
