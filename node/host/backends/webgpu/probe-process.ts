// The process that `probeAdapter` starts.

import { runRealKernels } from '../../../../src/backends/self-check.ts';
import { openWebGpu } from '../../../../src/backends/webgpu/backend.ts';
import { messageOf } from '../../../../src/util/errors.ts';
import { openDawn } from './dawn.ts';
import type { AdapterProbe } from './probe.ts';

async function probe(triesSoftware: boolean): Promise<AdapterProbe> {
  const gpu = await openDawn();
  if (typeof gpu === 'string') return { failure: gpu };
  const { name, isSoftware, hasF16, tensorLimit } = gpu;
  try {
    if (triesSoftware || !isSoftware) await runRealKernels(openWebGpu(gpu));
    return { name, isSoftware, hasF16, tensorLimit };
  } catch (error) {
    return { failure: `${name} cannot run kernels (${messageOf(error)})` };
  }
}

console.log(JSON.stringify(await probe(process.argv[2] === 'true')));
