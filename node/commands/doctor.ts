import sharp from 'sharp';
import { messageOf } from '../../src/errors.ts';
import { tandemCache } from '../cache.ts';
import { PACKAGE } from '../package.ts';
import { askDriver, loadCudaLibraries } from '../runtime/cuda.ts';
import { probeRuntime } from '../runtime/probe.ts';
import { installedRuntime, type Runtime } from '../runtime/runtime.ts';
import { counted } from '../terminal/format.ts';
import { terminal } from '../terminal/terminal.ts';

function report(works: boolean, subject: string, detail: string): void {
  terminal.result(`${works ? 'ok' : 'NO'}  ${subject.padEnd(19)} ${detail}`);
}

function checkCuda(runtime: Runtime): void {
  const driver = askDriver();
  if ('failure' in driver) report(false, 'NVIDIA driver', `${driver.failure}.`);
  else report(true, 'NVIDIA driver', `CUDA ${driver.cudaVersion}, ${counted(driver.gpus.length, 'GPU')}`);

  const libraries = loadCudaLibraries(runtime);
  for (const { name, failure } of libraries) {
    report(failure === null, name, failure === null ? 'loads' : /No such file/.test(failure) ? 'not found' : failure);
  }
  for (const index of 'gpus' in driver ? driver.gpus.keys() : []) {
    const { works, detail } = probeRuntime(runtime, index);
    report(works, `GPU ${index}`, detail);
  }
  if (libraries.some(({ failure }) => failure !== null)) {
    terminal.result('', 'Only an NVIDIA GPU needs these libraries. "tandem setup --cuda" installs them.');
  }
}

/** Exits with status 1 if nothing can train here. */
export function run(): void {
  report(true, 'Tandem', `${PACKAGE.version} on Node ${process.versions.node}, ${process.platform} ${process.arch}`);
  report(true, 'Pictures', `sharp ${sharp.versions.sharp} with libvips ${sharp.versions.vips}`);
  let runtime: Runtime;
  try {
    runtime = installedRuntime();
  } catch (error) {
    report(false, 'Runtime', `${messageOf(error)} (The cache is ${tandemCache()}.)`);
    process.exitCode = 1;
    return;
  }
  report(true, 'Runtime', `${runtime.libraries[0]} (${runtime.kind})`);
  const { works, detail } = probeRuntime(runtime, 'cpu');
  report(works, 'CPU', detail);
  if (!works) process.exitCode = 1;
  terminal.result('');
  checkCuda(runtime);
}
