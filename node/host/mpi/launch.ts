// What mpirun, mpiexec or srun tells a process through its environment, before MPI has started.

export type MpiFamily = 'Open MPI' | 'MPICH';

export interface Launcher {
  /** The variables that hold this process's rank and, if it tells, the number of ranks. */
  readonly rank: string;
  readonly size?: string;
  /** What to add so that a rank may use more cores. */
  readonly unbinding: string;
}

export interface Launch {
  readonly rank: number;
  /** Undefined where only MPI knows. It may then be 1. */
  readonly size?: number;
  /** As many as there are known to be. */
  readonly leastSize: number;
  readonly launcher: Launcher;
  /** The MPI that it is most likely to serve. */
  readonly family: MpiFamily;
}

const OPEN_MPI: Launcher = {
  rank: 'OMPI_COMM_WORLD_RANK',
  size: 'OMPI_COMM_WORLD_SIZE',
  unbinding: 'mpirun --bind-to none',
};

const HYDRA: Launcher = {
  rank: 'PMI_RANK',
  size: 'PMI_SIZE',
  unbinding: 'mpiexec -bind-to none',
};

/** sbatch alone starts one process, and sets no step's count. */
const SRUN: Launcher = {
  rank: 'SLURM_PROCID',
  size: 'SLURM_STEP_NUM_TASKS',
  unbinding: 'srun a larger --cpus-per-task',
};

/** HPE Cray's mpiexec. It sets PMI_SIZE only when it serves Cray's own PMI, and has no such variable of its own. */
const PALS: Launcher = {
  rank: 'PALS_RANKID',
  unbinding: 'mpiexec --cpu-bind none',
};

export const SRUN_MPI_FIX = 'With srun, add --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH.';

/** Undefined for a process that is alone, launched or not. */
export function launchedAs(env: NodeJS.ProcessEnv = process.env): Launch | undefined {
  // Within a Slurm job the other two start their daemons with srun, and srun can speak MPICH's protocol.
  const isHydra = env.MPI_LOCALRANKID !== undefined;
  // Slurm's plug-in for Cray sets PALS's variables too.
  const launchers = isHydra ? [OPEN_MPI, HYDRA] : [OPEN_MPI, SRUN, PALS, HYDRA];
  const launcher = launchers.find(({ rank, size }) => env[rank] && (!size || env[size]));
  if (!launcher) return undefined;
  const [rank, told] = [Number(env[launcher.rank]), env[launcher.size ?? HYDRA.size!]];
  const size = told ? Number(told) : undefined;
  if (size !== undefined && !(size > 1)) return undefined;
  const family = launcher === PALS || (launcher !== OPEN_MPI && env[HYDRA.rank]) ? 'MPICH' : 'Open MPI';
  return { rank, size, leastSize: size ?? Math.max(rank + 1, Number(env.PALS_LOCAL_SIZE) || 1), launcher, family };
}

/** What an srun command may lack. It is said before MPI starts, since Open MPI then fails in words of its own. */
export function srunWarning(env: NodeJS.ProcessEnv = process.env): string | undefined {
  if (launchedAs(env)?.launcher !== SRUN || env.PMIX_RANK) return undefined;
  if (!env[HYDRA.rank]) return `srun gave the ranks no way to find each other. ${SRUN_MPI_FIX}`;
  // Slurm's PMIx plug-in ends the step by itself. A rank sees the variable, but not srun's flag of that name.
  return env.SLURM_KILL_BAD_EXIT === '1'
    ? undefined
    : 'Without PMIx, srun leaves the other ranks waiting when one dies. Set SLURM_KILL_BAD_EXIT=1 to have it end them.';
}

/** The open socket through which MPICH reaches its launcher. A child process has it only if it is handed on. */
export function launcherSocket(): number | undefined {
  return launchedAs() && process.env.PMI_FD ? Number(process.env.PMI_FD) : undefined;
}
