// The compiler that a card gets, run on the CPU.

import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { COMPILER, PIP, runTool } from '../../node/host/backends/tensorflow/tools.ts';
import { BUILDS, TENSORFLOW_VERSION, WHEEL_PYTHON } from '../../node/host/backends/tensorflow/wheels.ts';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import { temporaryFolder } from '../folders.ts';
import { PEERS_CACHE, runToEnd } from '../processes.ts';

const FOLDER = join(PEERS_CACHE, `xla-${TENSORFLOW_VERSION}`);
const PROGRAM = join(FOLDER, 'compile');
const SOURCES = join(PACKAGE_ROOT, 'bench/xla');

/** It downloads 680 MB, once. */
export async function installCompiler(): Promise<void> {
  if (existsSync(PROGRAM)) return;
  const { platforms, wheels } = BUILDS.cuda.x64!;
  const wanted = wheels.map(([requirement]) => requirement).filter((each) => /^tensorflow=|nvcc/.test(each));
  const forWheels = ['--python-version', WHEEL_PYTHON, ...platforms.flatMap((platform) => ['--platform', platform])];
  const flags = ['--target', FOLDER, '--upgrade', '--no-deps', '--no-compile', '--only-binary=:all:', ...forWheels];
  await runTool(PIP, ['install', ...flags, ...wanted], "TensorFlow's CUDA wheel cannot be downloaded.");
  const library = join(FOLDER, 'tensorflow');
  const includes = ['', 'external/highwayhash', 'external/farmhash_archive/src'].map(
    (path) => `-I${join(library, 'include', path)}`,
  );
  const links = [`-L${library}`, '-l:libtensorflow_framework.so.2', `-Wl,-rpath,${library},--allow-shlib-undefined`];
  const source = [join(SOURCES, 'compile.cc'), '-o', PROGRAM];
  await runTool(
    COMPILER,
    ['-std=c++17', '-w', '-DNDEBUG', ...includes, ...source, ...links],
    'compile.cc does not build.',
  );
}

/** Gives the optimised HLO, and the memory that it needs besides its parameters and results. */
export async function compileForH100(hlo: string): Promise<{ optimised: string; temporaryBytes: number }> {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'step.hlo'), hlo);
  const XLA_FLAGS = Object.entries({
    xla_gpu_target_config_filename: join(SOURCES, 'h100.txtpb'),
    xla_gpu_cuda_data_dir: join(FOLDER, 'nvidia/cuda_nvcc'),
    xla_dump_to: folder,
  })
    .map(([flag, path]) => `--${flag}=${JSON.stringify(path)}`)
    .join(' ');
  await runToEnd({ program: PROGRAM, args: [join(folder, 'step.hlo')], env: { XLA_FLAGS } });
  const dump = (ending: string): string =>
    readFileSync(join(folder, readdirSync(folder).find((name) => name.endsWith(ending))!), 'utf8');
  const temporary = /^allocation \d+: size (\d+).*preallocated-temp/m.exec(dump('buffer-assignment.txt'));
  return { optimised: dump('gpu_after_optimizations.txt'), temporaryBytes: Number(temporary![1]) };
}
