import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../../src/util/errors.ts';
import { askDriver } from '../../host/backends/tensorflow/cuda.ts';
import {
  buildBinding,
  fetchTensorFlow,
  linkTensorFlow,
  removeKernels,
} from '../../host/backends/tensorflow/install.ts';
import { type Probe, probeRuntime } from '../../host/backends/tensorflow/probe.ts';
import { type Runtime, recordedRuntime, runtimeRecord } from '../../host/backends/tensorflow/runtime.ts';
import { tandemCache } from '../../host/system/cache.ts';
import { replaceFile, requireWritable, toJson } from '../../host/system/files.ts';
import { inTurn } from '../../host/system/lock.ts';
import { terminal } from '../terminal/terminal.ts';

interface SetupFlags {
  readonly cuda?: boolean;
  readonly cpu?: boolean;
  readonly tensorflow?: string;
}

function requireGlibcLinux(): void {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  if (process.platform === 'linux' && header.glibcVersionRuntime) return;
  throw new UserError(
    'not-set-up',
    'The TensorFlow runtime needs Linux with glibc. Here, Tandem trains on WebGPU or wasm, which need no setup.',
  );
}

async function chooseRuntime({ cuda, cpu, tensorflow }: SetupFlags): Promise<Runtime> {
  if (tensorflow !== undefined) return linkTensorFlow(tensorflow);
  if (cuda || cpu) return fetchTensorFlow(cuda ? 'cuda' : 'cpu');
  const earlier = recordedRuntime();
  if (earlier?.kind !== 'linked') return fetchTensorFlow(earlier?.kind ?? 'cpu');
  if (earlier.libraries.every(existsSync)) return earlier;
  throw new UserError(
    'not-set-up',
    `The linked ${earlier.libraries[0]} is gone. Run setup with --tensorflow DIR, --cpu or --cuda.`,
  );
}

/** Kernels that compile may yet fail to load or to compute. Where TensorFlow's own work, setting up goes on with those. */
async function probeCpu(runtime: Runtime): Promise<Probe> {
  const first = probeRuntime(runtime, 'cpu');
  if (first.works) return first;
  const plain = probeRuntime(runtime, 'cpu', { cpuKernels: 'tensorflow' });
  if (!plain.works) return first;
  terminal.warn(`Going on without Tandem's CPU kernels, which do not work here. ${first.detail}`);
  await removeKernels(runtime);
  return plain;
}

export async function run(flags: SetupFlags): Promise<void> {
  if ([flags.cuda, flags.cpu, flags.tensorflow].filter(Boolean).length > 1) {
    throw new UserError(
      'invalid-option',
      'Choose one of --cuda, --cpu and --tensorflow. A linked TensorFlow uses the CUDA that it came with.',
    );
  }
  requireGlibcLinux();
  await requireWritable(tandemCache(), 'set TANDEM_CACHE to another folder');
  const runtime = await inTurn(join(tandemCache(), 'setup.lock'), 'setting up', async () => {
    const chosen = await chooseRuntime(flags);
    await buildBinding(chosen);
    // Recorded only once it has worked, so that a failed setup leaves the earlier runtime in use.
    const { works, detail } = await probeCpu(chosen);
    if (!works) throw new UserError('not-set-up', `${chosen.libraries[0]} does not work here. ${detail}`);
    await replaceFile(runtimeRecord(), toJson(chosen));
    terminal.result(`Ready: ${detail}`);
    return chosen;
  });

  if (runtime.kind === 'cuda') {
    if ('gpus' in askDriver()) terminal.note('Trying GPU 0. On a recent GPU, the driver may compile for some minutes.');
    const { works, detail } = probeRuntime(runtime, 0);
    if (works) terminal.result(`Ready: ${detail}`);
    else terminal.warn(detail);
  } else if (runtime.kind === 'cpu' && 'gpus' in askDriver()) {
    terminal.note('This machine has an NVIDIA GPU. To train on it, run "tandem setup --cuda".');
  }
}
