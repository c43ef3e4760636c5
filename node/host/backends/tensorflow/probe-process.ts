import { runRealKernels } from '../../../../src/backends/self-check.ts';
import { messageOf } from '../../../../src/util/errors.ts';
import type { Device } from '../devices.ts';
import { type OpenOptions, openTensorFlow } from './open.ts';
import type { Runtime } from './runtime.ts';

const { runtime, device, options }: { runtime: Runtime; device: Device; options: OpenOptions } = JSON.parse(
  process.argv[2]!,
);
try {
  const backend = await openTensorFlow(runtime, device, 'compiled', options);
  // Opening a GPU has done so.
  if (!backend.isGpu) await runRealKernels(backend);
  const ran = `TensorFlow ${backend.version} ran a convolution and a matrix product on ${backend.device}.`;
  console.log([ran, backend.detour].filter(Boolean).join(' '));
} catch (error) {
  console.log(messageOf(error));
  process.exitCode = 1;
}
