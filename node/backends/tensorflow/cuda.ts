// Asks the NVIDIA driver and the CUDA libraries directly, since TensorFlow only says that it found no GPU.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import type { HalfType } from '../../../src/backends/tensorflow/graph-def.ts';
import { messageOf } from '../../../src/errors.ts';
import { nvidiaFolder, type Runtime } from './runtime.ts';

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
  ['cudnn', 'libcudnn.so.9'],
  ['nccl', 'libnccl.so.2'],
] as const;

interface LibraryCheck {
  readonly name: string;
  /** Null if it loaded. */
  readonly failure: string | null;
}

/** koffi unloads a library when its handle is collected. */
const loaded: unknown[] = [];

/** Loads each CUDA library, from beside TensorFlow or else from the system. TensorFlow then finds them by name. */
export function loadCudaLibraries(runtime: Runtime): LibraryCheck[] {
  return LIBRARIES.map(([wheel, name]) => {
    const beside = join(nvidiaFolder(runtime, wheel), 'lib', name);
    try {
      loaded.push(koffi.load(existsSync(beside) ? beside : name));
      return { name, failure: null };
    } catch (error) {
      return { name, failure: messageOf(error) };
    }
  });
}

type DriverCheck =
  | { readonly cudaVersion: string; readonly gpus: readonly string[]; readonly half: HalfType }
  | { readonly failure: string };

const CUDA_ERROR_NO_DEVICE = 100;
const OLDEST_DRIVER_CUDA = 12_000;
const COMPUTE_CAPABILITY_MAJOR = 75;
/** Older cards have no bf16 arithmetic. */
const FIRST_WITH_BF16 = 8;

function loadDriver(): ReturnType<typeof koffi.load> | null {
  try {
    const driver = koffi.load('libcuda.so.1');
    loaded.push(driver);
    return driver;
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
export function askDriver(): DriverCheck {
  const driver = loadDriver();
  if (!driver) {
    return { failure: 'there is no NVIDIA driver (libcuda.so.1). Install it or, in a container, pass the GPU through' };
  }
  const integer = (name: string): number => {
    const value = [0];
    driver.func(`int ${name}(_Out_ int*)`)(value);
    return value[0]!;
  };
  const status: number = driver.func('int cuInit(unsigned int)')(0);
  if (status === CUDA_ERROR_NO_DEVICE)
    return { failure: 'the NVIDIA driver sees no such GPU. "nvidia-smi -L" lists them' };
  if (status !== 0)
    return { failure: `the NVIDIA driver does not start (CUDA error ${status}). See what nvidia-smi says` };

  const version = integer('cuDriverGetVersion');
  const cudaVersion = `${Math.floor(version / 1000)}.${(version % 1000) / 10}`;
  if (version < OLDEST_DRIVER_CUDA)
    return { failure: `the NVIDIA driver has CUDA ${cudaVersion}, not 12 or later. Update it` };
  const cards = Array.from({ length: integer('cuDeviceGetCount') }, (_, ordinal) => {
    const [device, major] = [[0], [0]];
    const name = Buffer.alloc(256);
    driver.func('int cuDeviceGet(_Out_ int*, int)')(device, ordinal);
    driver.func('int cuDeviceGetName(_Out_ char*, int, int)')(name, name.length, device[0]);
    driver.func('int cuDeviceGetAttribute(_Out_ int*, int, int)')(major, COMPUTE_CAPABILITY_MAJOR, device[0]);
    return { name: name.toString('utf8', 0, name.indexOf(0)), hasBf16: major[0]! >= FIRST_WITH_BF16 };
  });
  const half = cards.every(({ hasBf16 }) => hasBf16) ? 'bfloat16' : 'float16';
  return { cudaVersion, gpus: cards.map(({ name }) => name), half };
}
