// Gets TensorFlow and builds tfjs-node-gpu's binding against it. Each part is made in a staging folder and renamed
// when whole, so an interrupted setup leaves nothing half done.

import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, statfs, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, UserError } from '../../../../src/util/errors.ts';
import { bytes } from '../../../../src/util/format.ts';
import { tandemCache } from '../../system/cache.ts';
import { require } from '../../system/package.ts';
import { report } from '../../system/report.ts';
import { untar } from '../../system/untar.ts';
import { BUILT_SETS, INSTRUCTION_SETS, kernelsFile } from './native.ts';
import {
  BINDING_FILE,
  BINDING_PACKAGE,
  BINDING_VERSION,
  bindingFolder,
  NATIVE_SOURCES,
  nvidiaFolder,
  OLDER_CUDNN,
  type Runtime,
} from './runtime.ts';
import { NCCL_FILE, ncclArguments, SUMS_ARGUMENTS, SUMS_FILE } from './sums.ts';
import { COMPILER, NPM, PIP, requireTools, runTool } from './tools.ts';
import { BUILDS, type Build, OLDER_CUDNN_VERSION, TENSORFLOW_VERSION, WHEEL_PYTHON, type Wheel } from './wheels.ts';

/** The wheels and what they unpack to, against the wheels alone. */
const ROOM_FACTOR = { cpu: 6, cuda: 3.5 };

/** `make` fills `<staging>/package`, which then becomes `folder`. */
async function staged(folder: string, make: (staging: string, made: string) => Promise<void>): Promise<void> {
  const staging = join(tandemCache(), 'staging');
  const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });
  await remove(staging);
  await mkdir(staging);
  try {
    await make(staging, join(staging, 'package'));
    await remove(folder);
    await rename(join(staging, 'package'), folder);
  } finally {
    await remove(staging);
  }
}

/** TensorFlow's C library and headers under `folder`: a wheel's, a conda environment's, or a libtensorflow archive's. */
function findTensorFlow(folder: string): Omit<Runtime, 'kind'> | null {
  for (const home of [folder, join(folder, 'tensorflow')]) {
    const headers = join(home, 'include');
    const [library] = [home, join(home, 'lib')]
      .flatMap((place) => [join(place, 'libtensorflow.so.2'), join(place, 'libtensorflow_cc.so.2')])
      .filter(existsSync);
    if (!library || !existsSync(join(headers, 'tensorflow', 'c', 'c_api.h'))) continue;
    const [framework, preload] = ['libtensorflow_framework.so.2', 'libstdc++.so.6'].map((name) =>
      join(dirname(library), name),
    );
    return { libraries: [library, framework!].filter(existsSync), headers, ...(existsSync(preload!) && { preload }) };
  }
  return null;
}

export function linkTensorFlow(folder: string): Runtime {
  const found = findTensorFlow(resolve(folder));
  if (found) return { kind: 'linked', ...found };
  throw new UserError(
    'not-set-up',
    `${folder} does not hold TensorFlow's C library (libtensorflow.so.2 or libtensorflow_cc.so.2) with ` +
      "include/tensorflow/c/c_api.h. Give Python's site-packages/tensorflow, or a conda environment with libtensorflow.",
  );
}

async function requireRoom(wanted: number): Promise<void> {
  const { bavail, bsize } = await statfs(tandemCache());
  if (bavail * bsize >= wanted) return;
  throw new UserError(
    'not-set-up',
    `Setting up needs ${bytes(wanted)} in ${tandemCache()}, which has ${bytes(bavail * bsize)} free. ` +
      'Free some space, or name another folder in TANDEM_CACHE.',
  );
}

function sizeOf(wheels: readonly Wheel[]): number {
  return 1e6 * wheels.reduce((sum, [, megabytes]) => sum + megabytes, 0);
}

/** pip knows the user's mirror, proxy and certificates, shows progress, and checks the hashes. */
async function unpackWheels({ wheels, platforms }: Build, staging: string, target: string): Promise<void> {
  const requirements = join(staging, 'requirements.txt');
  await writeFile(requirements, wheels.map(([name, , sha256]) => `${name} --hash=sha256:${sha256}\n`).join(''));
  const args = [
    ...['install', '--target', target, '--requirement', requirements, '--require-hashes', '--no-deps', '--no-compile'],
    ...['--only-binary=:all:', '--python-version', WHEEL_PYTHON, ...platforms.map((name) => `--platform=${name}`)],
    ...['--no-user', '--disable-pip-version-check'],
  ];
  const env = { ...process.env, TMPDIR: staging, PIP_REQUIRE_VIRTUALENV: '0', PIP_ROOT_USER_ACTION: 'ignore' };
  await runTool(PIP, args, 'pip could not fetch the wheels; its reason is above. Run "tandem setup" again.', { env });
}

async function fetchOlderCudnn(build: Build, runtime: Runtime): Promise<void> {
  const folder = nvidiaFolder(runtime, OLDER_CUDNN);
  if (!build.olderCudnn || existsSync(folder)) return;
  const wheels = [build.olderCudnn];
  requireTools([PIP]);
  await requireRoom(sizeOf(wheels) * ROOM_FACTOR.cuda);
  report.note(`Downloading cuDNN ${OLDER_CUDNN_VERSION} (${bytes(sizeOf(wheels))}), for GPUs such as V100 and P100.`);
  await staged(folder, async (staging, made) => {
    await unpackWheels({ ...build, wheels }, staging, join(staging, 'wheel'));
    await rename(join(staging, 'wheel', 'nvidia', 'cudnn'), made);
  });
}

export async function fetchTensorFlow(kind: 'cpu' | 'cuda'): Promise<Runtime> {
  const folder = join(tandemCache(), `tensorflow-${TENSORFLOW_VERSION}-${kind}`);
  const build = BUILDS[kind][process.arch];
  if (!build)
    throw new UserError(
      'not-set-up',
      `TensorFlow has no ${kind} build for ${process.arch}. Link your own with --tensorflow DIR.`,
    );

  if (!findTensorFlow(folder)) {
    requireTools([PIP, NPM, COMPILER]);
    const size = sizeOf(build.wheels);
    await requireRoom(size * ROOM_FACTOR[kind]);
    const extras = kind === 'cuda' ? ' with CUDA, cuDNN and NCCL' : '';
    report.note(`Downloading TensorFlow ${TENSORFLOW_VERSION}${extras} (${bytes(size)}) into ${folder}.`);
    await staged(folder, async (staging, made) => {
      await unpackWheels(build, staging, made);
      for (const name of await readdir(join(made, 'tensorflow'))) {
        if (!/^(libtensorflow|include$|THIRD_PARTY)/.test(name))
          await rm(join(made, 'tensorflow', name), { recursive: true });
      }
    });
  }
  const runtime = { kind, ...findTensorFlow(folder)! };
  await fetchOlderCudnn(build, runtime);
  return runtime;
}

export function compile({ headers, libraries }: Runtime, output: string, args: readonly string[]): Promise<void> {
  const linking = [...libraries, '-Xlinker', '-rpath', '-Xlinker', dirname(libraries[0]!)];
  const all = ['-std=c++17', '-shared', '-fPIC', '-w', '-I', headers, '-o', output, ...args, ...linking];
  return runTool(
    COMPILER,
    all,
    `${basename(output)} does not compile against ${headers}; the compiler's reason is above.`,
  );
}

/**
 * For every instruction set, since hosts with different processors may share a cache. A GPU needs none of them, and the
 * CPU has TensorFlow's, so setting up goes on without one that fails.
 */
function compileKernels(runtime: Runtime, folder: string): Promise<void>[] {
  return BUILT_SETS.map((set) =>
    compile(runtime, join(folder, kernelsFile(set)), [
      ...['-O2', '-ffp-contract=fast', '-fvisibility=hidden', '-pthread'],
      ...[join(NATIVE_SOURCES, 'operation.cc'), ...INSTRUCTION_SETS[set].flags],
      // Its threads never end, so it must stay loaded.
      '-Wl,-z,nodelete',
    ]).catch((error: unknown) => report.warn(`${messageOf(error)} Going on without it.`)),
  );
}

export async function removeKernels(runtime: Runtime): Promise<void> {
  for (const set of BUILT_SETS) await rm(join(bindingFolder(runtime), kernelsFile(set)), { force: true });
}

/** Ranks can do without NCCL's, and then say so. */
async function compileSums(runtime: Runtime, folder: string): Promise<void> {
  await compile(runtime, join(folder, SUMS_FILE), SUMS_ARGUMENTS);
  const nccl = ncclArguments(runtime);
  if (!nccl) return;
  await compile(runtime, join(folder, NCCL_FILE), nccl).catch((error: unknown) =>
    report.warn(`${messageOf(error)} Ranks will sum their gradients over MPI, which is slower than NCCL.`),
  );
}

export async function buildBinding(runtime: Runtime): Promise<void> {
  const folder = bindingFolder(runtime);
  if ([BINDING_FILE, ...BUILT_SETS.map(kernelsFile)].every((file) => existsSync(join(folder, file)))) return;
  requireTools([NPM, COMPILER]);
  report.note(`Building the binding of ${BINDING_PACKAGE} ${BINDING_VERSION}, and Tandem's CPU kernels.`);
  await staged(folder, async (staging, made) => {
    // Not installed, since its install script would download an old TensorFlow.
    const pack = ['pack', `${BINDING_PACKAGE}@${BINDING_VERSION}`, '--loglevel=error', '--no-update-notifier'];
    const failure = `npm could not fetch ${BINDING_PACKAGE}; its reason is above. Run "tandem setup" again.`;
    await runTool(NPM, pack, failure, { cwd: staging, stdio: ['ignore', 'ignore', 2] });
    await untar(join(staging, (await readdir(staging))[0]!), made);

    const output = join(made, BINDING_FILE);
    await mkdir(dirname(output), { recursive: true });
    const nodeHeaders: string = require('node-api-headers').include_dir;
    const binding = compile(runtime, output, [
      ...['-DNAPI_VERSION=8', '-I', nodeHeaders],
      '-DTF_LoadSessionFromSavedModel=LoadSessionWithConfig',
      ...['tfjs_backend.cc', 'tfjs_binding.cc'].map((name) => join(made, 'binding', name)),
      join(NATIVE_SOURCES, 'session_hooks.cc'),
      ...[join(NATIVE_SOURCES, 'ptx_version.cc'), '-ldl'],
    ]);
    const builds = [binding, compileSums(runtime, made), ...compileKernels(runtime, made)];
    // None may still be writing when the staging folder is removed.
    await Promise.allSettled(builds);
    await Promise.all(builds);
  });
}
