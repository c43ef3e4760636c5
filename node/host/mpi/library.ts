// The edge of the MPI library. Its two families agree on the functions, but not on what a handle is.

import { existsSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import koffi from 'koffi';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import type { MpiWorld } from '../backends/tensorflow/sums.ts';
import type { MpiFamily } from './launch.ts';

type Library = ReturnType<typeof koffi.load>;
type Handles = Readonly<Record<'world' | 'byte' | 'float' | 'sum', unknown>>;

/** All of it on `MPI_COMM_WORLD`. An error within MPI ends the job, as is MPI's default. */
export interface Mpi {
  readonly rank: number;
  readonly size: number;
  readonly world: MpiWorld;
  /** Starts to fill `all` with each rank's `own`. Gives a function that tells whether it is done, and moves it along. */
  startAllGather(own: Uint8Array, all: Uint8Array): () => boolean;
  /** `all` has a block for each rank, and this rank's is filled. */
  allGather(all: ArrayBufferView): void;
  /** Block i of `sent` goes to rank i, and block i of `received` comes from it. */
  allToAll(sent: ArrayBufferView, received: ArrayBufferView): void;
  allReduce(values: Float32Array): void;
  broadcast(values: ArrayBufferView): void;
  finalize(): void;
}

const FILE_NAMES: Record<MpiFamily, readonly string[]> = {
  'Open MPI': ['libmpi.so.40', 'libmpi.40.dylib'],
  MPICH: ['libmpich.so.12', 'libmpi.so.12', 'libmpi.12.dylib'],
};
const THREAD_SERIALIZED = 2;

/** Open MPI's handles are the addresses of symbols. */
function openMpiAbi(library: Library): { handle: string; handles: Handles; inPlace: number; noStatus: number } {
  const at = (name: string): unknown => library.symbol(`ompi_mpi_${name}`);
  const handles = { world: at('comm_world'), byte: at('byte'), float: at('float'), sum: at('op_sum') };
  return { handle: 'void *', handles, inPlace: 1, noStatus: 0 };
}

/** Intel MPI, MVAPICH and Cray's MPI keep to these numbers too. */
const MPICH_ABI: ReturnType<typeof openMpiAbi> = {
  handle: 'int',
  handles: { world: 0x44000000, byte: 0x4c00010d, float: 0x4c00040a, sum: 0x58000003 },
  inPlace: -1,
  noStatus: 1,
};

/** An MPI outside the system's folders, as conda's is, keeps its library beside its launcher. */
function launcherLibraryFolders(): string[] {
  const launchers = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'mpiexec'));
  return launchers.filter(existsSync).map((launcher) => join(realpathSync(launcher), '../../lib'));
}

function loadLibrary(likely: MpiFamily): Library {
  const named = process.env.TANDEM_MPI_LIBRARY;
  const folders = launcherLibraryFolders();
  const families = new Set([likely, ...(Object.keys(FILE_NAMES) as MpiFamily[])]);
  const usual = [...families].flatMap((family) => [
    ...folders.flatMap((folder) => FILE_NAMES[family].map((name) => join(folder, name))).filter(existsSync),
    ...FILE_NAMES[family],
  ]);
  const failures: string[] = [];
  for (const file of named ? [named] : usual) {
    try {
      // Open MPI's plug-ins look for its symbols among the global ones.
      return koffi.load(file, { global: true });
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new UserError(
    'distributed',
    `This process is one of several ranks, but no MPI library loads (${failures[0]}). Install Open MPI or MPICH, ` +
      "load its module, or give the library's path in TANDEM_MPI_LIBRARY.",
  );
}

export function startMpi(likely: MpiFamily): Mpi {
  const library = loadLibrary(likely);
  // This may be asked before MPI starts. The room is MPICH's MPI_MAX_LIBRARY_VERSION_STRING.
  const version = Buffer.alloc(8192);
  library.func('int MPI_Get_library_version(void *, void *)')(version, new Int32Array(1));
  const { handle, handles, inPlace, noStatus } = version.includes('Open MPI') ? openMpiAbi(library) : MPICH_ABI;
  const { world, byte, float, sum } = handles;
  const declare = (name: string, parameters: string): ((...values: unknown[]) => void) =>
    library.func(`int MPI_${name}(${parameters.replaceAll('handle', handle)})`);

  // The sums' thread calls MPI too, but only while this one is within a run.
  const provided = new Int32Array(1);
  declare('Init_thread', 'void *, void *, int, void *')(null, null, THREAD_SERIALIZED, provided);
  if (provided[0]! < THREAD_SERIALIZED) {
    throw new UserError(
      'distributed',
      'This MPI library was built without threads. Name another in TANDEM_MPI_LIBRARY.',
    );
  }
  const ask = (what: 'rank' | 'size'): number => {
    const answer = new Int32Array(1);
    declare(`Comm_${what}`, 'handle, void *')(world, answer);
    return answer[0]!;
  };
  const [rank, size] = [ask('rank'), ask('size')];
  const asNumber = (value: unknown): number | bigint => (typeof value === 'number' ? value : koffi.address(value));
  const startAllGather = declare('Iallgather', 'void *, int, handle, void *, int, handle, handle, void *');
  const test = declare('Test', 'void *, void *, intptr_t');
  const allGather = declare('Allgather', 'intptr_t, int, handle, void *, int, handle, handle');
  const allToAll = declare('Alltoall', 'void *, int, handle, void *, int, handle, handle');
  const allReduce = declare('Allreduce', 'intptr_t, void *, int, handle, handle, handle');
  const broadcast = declare('Bcast', 'void *, int, handle, int, handle');
  return {
    rank,
    size,
    world: { rank, size, communicator: asNumber(world), byte: asNumber(byte), noStatus },
    startAllGather(own, all) {
      const [request, isDone] = [Buffer.alloc(8), new Int32Array(1)];
      startAllGather(own, own.length, byte, all, own.length, byte, world, request);
      return () => {
        test(request, isDone, noStatus);
        return isDone[0] !== 0;
      };
    },
    allGather: (all) => allGather(inPlace, 0, byte, all, all.byteLength / size, byte, world),
    allToAll: (sent, received) =>
      allToAll(sent, sent.byteLength / size, byte, received, sent.byteLength / size, byte, world),
    allReduce: (values) => allReduce(inPlace, values, values.length, float, sum, world),
    broadcast: (values) => broadcast(values, values.byteLength, byte, 0, world),
    finalize: declare('Finalize', ''),
  };
}
