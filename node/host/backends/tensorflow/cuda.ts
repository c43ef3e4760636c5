// Asks the NVIDIA driver and the CUDA libraries directly, since TensorFlow only says that it found no GPU.

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { messageOf } from '../../../../src/util/errors.ts';
import { type Card, type Driver, driverFault, needsOlderCudnn } from './cards.ts';
import { nvidiaFolder, OLDER_CUDNN, type Runtime } from './runtime.ts';

const CUDNN = 'libcudnn.so.9';

/** By the folder of the wheel that holds each. A library comes after those that it needs. */
const LIBRARIES = [
  ['cuda_runtime', 'libcudart.so.12'],
  ['nvjitlink', 'libnvJitLink.so.12'],
  ['cuda_nvrtc', 'libnvrtc.so.12'],
  ['cublas', 'libcublasLt.so.12'],
  ['cublas', 'libcublas.so.12'],
  ['cufft', 'libcufft.so.11'],
  ['curand', 'libcurand.so.10'],
  ['cusparse', 'libcusparse.so.12'],
  ['cusolver', 'libcusolver.so.11'],
  ['cudnn', CUDNN],
  ['nccl', 'libnccl.so.2'],
] as const;

interface LibraryCheck {
  readonly name: string;
  /** Null if it loaded. */
  readonly failure: string | null;
}

type Library = ReturnType<typeof koffi.load>;

/** koffi unloads a library when its handle is collected. */
const loaded = new Map<string, Library>();

/** From `folder`, or else from the system. */
function load(name: string, folder?: string): Library {
  const library = koffi.load(folder && existsSync(join(folder, name)) ? join(folder, name) : name);
  loaded.set(name, library);
  return library;
}

/**
 * cuDNN loads its parts by name, and LD_LIBRARY_PATH would give it those of the host's own version. A part that is already
 * loaded comes before that. The others need the first two.
 */
function loadCudnnParts(folder: string): void {
  const parts = existsSync(folder) ? readdirSync(folder).filter((name) => /^libcudnn_\w+\.so\.9$/.test(name)) : [];
  const first = ['libcudnn_graph.so.9', 'libcudnn_ops.so.9'].filter((name) => parts.includes(name));
  for (const name of new Set([...first, ...parts])) load(name, folder);
}

/** Loads each CUDA library for these cards, from beside TensorFlow or else from the system. TensorFlow then finds them by name. */
export function loadCudaLibraries(runtime: Runtime, cards: readonly Card[]): LibraryCheck[] {
  const takesOlder = cards.some(needsOlderCudnn) && existsSync(nvidiaFolder(runtime, OLDER_CUDNN));
  return LIBRARIES.map(([wheel, name]) => {
    const folder = join(nvidiaFolder(runtime, name === CUDNN && takesOlder ? OLDER_CUDNN : wheel), 'lib');
    try {
      if (name === CUDNN) loadCudnnParts(folder);
      load(name, folder);
      return { name, failure: null };
    } catch (error) {
      return { name, failure: messageOf(error) };
    }
  });
}

/** Of the one that is loaded, as 91002 for 9.10.2. */
export function cudnnVersion(): number | undefined {
  const cudnn = loaded.get(CUDNN);
  return cudnn && Number(cudnn.func('size_t cudnnGetVersion()')());
}

const CUDA_ERROR_NO_DEVICE = 100;
const COMPUTE_CAPABILITY = { major: 75, minor: 76 };

/** For cards that TensorFlow has only PTX for: compile just the kernels that run, and have room to keep them all. */
const DRIVER_ENVIRONMENT = { CUDA_MODULE_LOADING: 'LAZY', CUDA_CACHE_MAXSIZE: String(2 ** 32 - 1) };

function loadDriver(): Library | null {
  try {
    return load('libcuda.so.1');
  } catch {
    return null;
  }
}

/** It does not start the driver, so CUDA_VISIBLE_DEVICES can still be changed. */
export function hasDriver(): boolean {
  return loadDriver() !== null;
}

/** The UUIDs of the first `count` GPUs, once the driver has started. A card's number may differ from process to process. */
export function cardIds(count: number): string[] {
  const driver = loadDriver()!;
  return Array.from({ length: count }, (_, ordinal) => {
    const [device, id] = [[0], Buffer.alloc(16)];
    driver.func('int cuDeviceGet(_Out_ int*, int)')(device, ordinal);
    return driver.func('int cuDeviceGetUuid_v2(void*, int)')(id, device[0]) === 0 ? [id.toString('hex')] : [];
  }).flat();
}

/** The GPUs that CUDA_VISIBLE_DEVICES leaves. The driver reads that variable once. */
export function askDriver(): Driver | { readonly failure: string } {
  const driver = loadDriver();
  if (!driver) {
    return { failure: 'there is no NVIDIA driver (libcuda.so.1). Install it or, in a container, pass the GPU through' };
  }
  const integer = (name: string): number => {
    const value = [0];
    driver.func(`int ${name}(_Out_ int*)`)(value);
    return value[0]!;
  };
  for (const [name, value] of Object.entries(DRIVER_ENVIRONMENT)) process.env[name] ??= value;
  const status: number = driver.func('int cuInit(unsigned int)')(0);
  if (status === CUDA_ERROR_NO_DEVICE)
    return { failure: 'the NVIDIA driver sees no such GPU. "nvidia-smi -L" lists them' };
  if (status !== 0)
    return { failure: `the NVIDIA driver does not start (CUDA error ${status}). See what nvidia-smi says` };

  const version = integer('cuDriverGetVersion');
  const failure = driverFault(version);
  if (failure) return { failure };
  const gpus = Array.from({ length: integer('cuDeviceGetCount') }, (_, ordinal): Card => {
    const [device, name] = [[0], Buffer.alloc(256)];
    driver.func('int cuDeviceGet(_Out_ int*, int)')(device, ordinal);
    driver.func('int cuDeviceGetName(_Out_ char*, int, int)')(name, name.length, device[0]);
    const attribute = (which: number): number => {
      const value = [0];
      driver.func('int cuDeviceGetAttribute(_Out_ int*, int, int)')(value, which, device[0]);
      return value[0]!;
    };
    const capability = 10 * attribute(COMPUTE_CAPABILITY.major) + attribute(COMPUTE_CAPABILITY.minor);
    return { name: name.toString('utf8', 0, name.indexOf(0)), capability };
  });
  return { version, gpus };
}
