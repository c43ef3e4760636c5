import { runRealKernels } from '../../../src/backends/self-check.ts';
import { messageOf } from '../../../src/errors.ts';
import type { Device } from '../devices.ts';
import { openTensorFlow } from './open.ts';
import type { Runtime } from './runtime.ts';

const { runtime, device }: { runtime: Runtime; device: Device } = JSON.parse(process.argv[2]!);
try {
  const backend = await openTensorFlow(runtime, device);
  await runRealKernels(backend);
  console.log(`TensorFlow ${backend.version} ran a convolution and a matrix product on ${backend.device}.`);
} catch (error) {
  console.log(messageOf(error));
  process.exitCode = 1;
}
