// The edge of the two libraries through which TensorFlow's graphs sum over ranks: native/sums.cc and nccl_route.cc.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { SUM_OPERATIONS } from '../../../../src/backends/tensorflow/sums.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { NATIVE_SOURCES, nvidiaFolder, type Runtime } from './runtime.ts';

/** For native code that calls MPI itself. Handles are numbers here, whatever the family. */
export interface MpiWorld {
  readonly rank: number;
  readonly size: number;
  readonly communicator: number | bigint;
  readonly byte: number | bigint;
  readonly noStatus: number;
}

export const SUMS_FILE = 'sums.so';
export const NCCL_FILE = 'nccl-route.so';

/** Their threads never end, so they must stay loaded. */
const LASTING = ['-fvisibility=hidden', '-pthread', '-Wl,-z,nodelete'];

/** For the compiler. */
export const SUMS_ARGUMENTS: readonly string[] = ['-O3', ...LASTING, join(NATIVE_SOURCES, 'sums.cc'), '-ldl'];

/** For the compiler. Undefined where NVIDIA's wheels did not come with this TensorFlow. */
export function ncclArguments(runtime: Runtime): string[] | undefined {
  const within = (wheel: string, ...path: string[]): string => join(nvidiaFolder(runtime, wheel), ...path);
  const headers = ['nccl', 'cuda_runtime', 'cuda_nvcc'].map((wheel) => within(wheel, 'include'));
  if (!headers.every(existsSync)) return undefined;
  const libraries = { nccl: 'libnccl.so.2', cuda_runtime: 'libcudart.so.12' };
  return [
    // TensorFlow's C++ headers must be read as its own build read them.
    ...['-O1', '-DNDEBUG', ...LASTING, ...headers.flatMap((folder) => ['-I', folder])],
    ...['nccl_route.cc', 'compute_stream.cc'].map((name) => join(NATIVE_SOURCES, name)),
    ...Object.entries(libraries).flatMap(([wheel, name]) => [
      within(wheel, 'lib', name),
      ...['-Xlinker', '-rpath', '-Xlinker', within(wheel, 'lib')],
    ]),
    '-Wl,--no-undefined',
  ];
}

/** A `Route` of native/route.h. */
export type Route = { readonly isRoute: true };

export interface Sums {
  mpiRoute(world: MpiWorld): Route;
  /** Every graph's sums take this route from now on. The one before is ended. */
  use(route: Route | null): void;
  /** A sum that takes longer fails. */
  setPatience(seconds: number): void;
  /** That graphs have waited for their sums, in all. */
  awaitedSeconds(): number;
}

/** After the binding, and after MPI. `folder` is the binding's. */
export function loadSums(folder: string): Sums {
  const library = koffi.load(join(folder, SUMS_FILE));
  const register = library.func('int RegisterSums(const char *, const char *)');
  const status: number = register(SUM_OPERATIONS.start, SUM_OPERATIONS.await);
  if (status !== 0)
    throw new UserError('not-set-up', `This TensorFlow refuses the ranks' operations (status ${status}).`);
  const newRoute = library.func('void *NewMpiRoute(int, int, uintptr_t, uintptr_t, uintptr_t)');
  return {
    mpiRoute: ({ rank, size, communicator, byte, noStatus }) => newRoute(rank, size, communicator, byte, noStatus),
    use: library.func('void UseRoute(void *)'),
    setPatience: library.func('void SetPatience(double)'),
    awaitedSeconds: library.func('double AwaitedSeconds()'),
  };
}

/** Its functions throw NCCL's reason, or CUDA's. */
export interface Nccl {
  newId(): Uint8Array;
  /** Every rank calls it, and it waits for them so many seconds. */
  join(id: Uint8Array, rank: number, ranks: number, cards: number, seconds: number): Route;
}

export function loadNccl(folder: string): Nccl {
  const file = join(folder, NCCL_FILE);
  if (!existsSync(file)) throw new Error('"tandem setup --cuda" has not built the library for it');
  const library = koffi.load(file);
  const call = (declaration: string, ...values: unknown[]): void => {
    const failure: string | null = library.func(`const char *${declaration}`)(...values);
    if (failure !== null) throw new Error(failure);
  };
  return {
    newId() {
      const id = new Uint8Array(library.func('int NcclIdBytes()')());
      call('NewNcclId(void *)', id);
      return id;
    },
    join(...values) {
      const made: Route[] = [null!];
      call('NewNcclRoute(void *, int, int, int, double, _Out_ void **)', ...values, made);
      return made[0]!;
    },
  };
}
