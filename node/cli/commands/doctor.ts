import sharp from 'sharp';
import { runRealKernels } from '../../../src/backends/self-check.ts';
import { mebibytes } from '../../../src/backends/webgpu/limits.ts';
import { messageOf } from '../../../src/util/errors.ts';
import { counted } from '../../../src/util/format.ts';
import { cudaInWords } from '../../host/backends/tensorflow/cards.ts';
import { askDriver, loadCudaLibraries } from '../../host/backends/tensorflow/cuda.ts';
import { probeRuntime } from '../../host/backends/tensorflow/probe.ts';
import { installedRuntime, type Runtime, recordedRuntime } from '../../host/backends/tensorflow/runtime.ts';
import { selfTestRounds, tryWay } from '../../host/backends/tensorflow/self-test.ts';
import { openWasm } from '../../host/backends/wasm.ts';
import { probeAdapter } from '../../host/backends/webgpu/probe.ts';
import { tandemCache } from '../../host/system/cache.ts';
import { PACKAGE } from '../../host/system/package.ts';
import { terminal } from '../terminal/terminal.ts';

function report(works: boolean, subject: string, detail: string): void {
  terminal.result(`${works ? 'ok' : 'NO'}  ${subject.padEnd(19)} ${detail}`);
}

function checkCuda(runtime: Runtime): void {
  const driver = askDriver();
  if ('failure' in driver) report(false, 'NVIDIA driver', `${driver.failure}.`);
  else report(true, 'NVIDIA driver', `${cudaInWords(driver.version)}, ${counted(driver.gpus.length, 'GPU')}`);

  const libraries = loadCudaLibraries(runtime, 'gpus' in driver ? driver.gpus : []);
  for (const { name, failure } of libraries) {
    report(failure === null, name, failure === null ? 'loads' : /No such file/.test(failure) ? 'not found' : failure);
  }
  for (const index of 'gpus' in driver ? driver.gpus.keys() : []) {
    for (const xla of [true, false]) {
      const { works, detail } = probeRuntime(runtime, index, { xla, isTrial: true });
      report(works, `GPU ${index}, ${xla ? '--xla' : '--no-xla'}`, detail);
    }
  }
  if (libraries.some(({ failure }) => failure !== null)) {
    terminal.result('', 'Only an NVIDIA GPU needs these libraries. "tandem setup --cuda" installs them.');
  }
}

/** False if it is set up and does not work. */
function checkTensorFlow(): boolean {
  let runtime: Runtime;
  try {
    runtime = installedRuntime();
  } catch (error) {
    report(false, 'Runtime', `${messageOf(error)} (The cache is ${tandemCache()}.)`);
    return recordedRuntime() === null;
  }
  report(true, 'Runtime', `${runtime.libraries[0]} (${runtime.kind})`);
  const { works, detail } = probeRuntime(runtime, 'cpu');
  report(works, 'CPU', detail);
  terminal.result('');
  checkCuda(runtime);
  return works;
}

function checkWebGpu(): void {
  const adapter = probeAdapter({ triesSoftware: true });
  if ('failure' in adapter) {
    report(false, 'WebGPU', `${adapter.failure}. A GPU needs its driver; on Linux, that for Vulkan, and libvulkan1.`);
    return;
  }
  const facts = `${adapter.hasF16 ? 'with' : 'no'} shader-f16, tensors up to ${mebibytes(adapter.tensorLimit)}`;
  const caveat = adapter.isSoftware ? ' It is a software adapter, which only --backend webgpu takes.' : '';
  report(true, 'WebGPU', `${adapter.name} ran a convolution and a matrix product (${facts}).${caveat}`);
}

async function checkWasm(): Promise<boolean> {
  try {
    const backend = await openWasm();
    await runRealKernels(backend);
    report(true, 'wasm', `${backend.device} ran a convolution and a matrix product.`);
    return true;
  } catch (error) {
    report(false, 'wasm', messageOf(error));
    return false;
  }
}

/** False if any way of computing disagrees with the CPU. */
async function selfTest(): Promise<boolean> {
  const runtime = installedRuntime();
  const driver = askDriver();
  const gpus = 'gpus' in driver && runtime.kind !== 'cpu' ? driver.gpus : [];
  terminal.note('Training a small network for a few steps in each way, to compare with fp32 on the CPU.');
  for (const [index, { name }] of gpus.entries()) terminal.result(`GPU ${index} is ${name}.`);

  let failures = 0;
  for (const round of selfTestRounds(gpus.length)) {
    for (const xla of [false, true]) {
      const tried = round.map((device) => ({ device, findings: tryWay(runtime, { device, xla }) }));
      for (const { device, findings } of tried) {
        for (const { works, detail } of await findings) {
          report(works, `--device ${device}`, `${xla ? '--xla   ' : '--no-xla'}  ${detail}`);
          if (!works) failures++;
        }
      }
    }
  }

  terminal.result(
    '',
    failures > 0 ? `${counted(failures, 'check')} failed. Do not train in a way marked NO.` : 'All agree.',
  );
  if (gpus.length === 0) {
    const reason = 'failure' in driver ? driver.failure : 'TensorFlow is set up for the CPU. Run "tandem setup --cuda"';
    terminal.result(`No GPU was tested: ${reason}.`);
  } else if (gpus.length === 1) terminal.result('There is one GPU, so NCCL was not tested.');
  return failures === 0;
}

/** Exits with status 1 if something that is installed does not work. */
export async function run(flags: { readonly selfTest?: boolean }): Promise<void> {
  if (flags.selfTest) {
    if (!(await selfTest())) process.exitCode = 1;
    return;
  }
  report(true, 'Tandem', `${PACKAGE.version} on Node ${process.versions.node}, ${process.platform} ${process.arch}`);
  report(true, 'Images', `sharp ${sharp.versions.sharp} with libvips ${sharp.versions.vips}`);
  const hasWasm = await checkWasm();
  checkWebGpu();
  if (!checkTensorFlow() || !hasWasm) process.exitCode = 1;
}
