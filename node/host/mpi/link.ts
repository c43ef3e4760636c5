// Lets the ranks' TensorFlow graphs sum among themselves: over NCCL between GPUs if that proves to work, else over MPI.

import type { Backend, RankLink } from '../../../src/backends/backend.ts';
import { checkSum } from '../../../src/backends/sum-check.ts';
import type { Ranks } from '../../../src/train/distributed/ranks.ts';
import { messageOf } from '../../../src/util/errors.ts';
import { loadNccl, loadSums, type Sums } from '../backends/tensorflow/sums.ts';
import { report } from '../system/report.ts';
import type { Job } from './job.ts';

export interface LinkOptions {
  /** The binding's, where the libraries are. */
  readonly folder: string;
  readonly triesNccl: boolean;
  readonly isHalf: boolean;
  /** For NCCL to join the ranks, and again for its first sum. */
  readonly patienceSeconds?: number;
}

export interface LinkedBackend extends Backend {
  readonly route: RankLink['route'];
}

const PATIENCE_SECONDS = 120;

/** Some rank's failure, known to all. */
class RouteFailed extends Error {}

/** Gives every rank's result. If the work fails on any, it throws on all. */
async function onEveryRank<Result>(ranks: Ranks, work: () => Result | Promise<Result>): Promise<Result[]> {
  const attempt = async (): Promise<{ result?: Result; failure?: string }> => ({ result: await work() });
  const all = await ranks.gather(await attempt().catch((error: unknown) => ({ failure: messageOf(error) })));
  const failures = all.flatMap(({ failure }, rank) => (failure === undefined ? [] : `on rank ${rank}, ${failure}`));
  // A rank that only waited in vain does not know the cause.
  const reason = failures.find((failure) => !failure.includes(' in time')) ?? failures[0];
  if (reason === undefined) return all.map((each) => ('result' in each ? each.result : undefined) as Result);
  throw new RouteFailed(reason.replace(/Session fail to run with error: /, '').split('\n')[0]);
}

function linked(backend: Backend, sums: Sums, ranks: RankLink): LinkedBackend {
  return {
    ...backend,
    route: ranks.route,
    compile: async (set, options) =>
      Object.assign(await backend.compile(set, { ...options, ranks }), { awaitedSeconds: sums.awaitedSeconds }),
  };
}

async function overNccl(ranks: Ranks, backend: Backend, sums: Sums, options: LinkOptions): Promise<LinkedBackend> {
  const { folder, isHalf, patienceSeconds = PATIENCE_SECONDS } = options;
  const { rank, size } = ranks;
  const [id] = await onEveryRank(ranks, () => {
    const nccl = loadNccl(folder);
    return rank === 0 ? nccl.newId() : undefined;
  });
  await onEveryRank(ranks, () =>
    sums.use(loadNccl(folder).join(id!, rank, size, backend.replicas ?? 1, patienceSeconds)),
  );
  const result = linked(backend, sums, { route: 'NCCL', isHalf });
  sums.setPatience(patienceSeconds);
  await onEveryRank(ranks, () => checkSum(result, rank, size)).finally(() => sums.setPatience(Infinity));
  return result;
}

/** `backend` is TensorFlow's, compiled. Every rank calls this, and all get the same route. */
export async function linkRanks({ ranks, world }: Job, backend: Backend, options: LinkOptions): Promise<LinkedBackend> {
  const sums = loadSums(options.folder);
  // While CUDA and MPI are still whole.
  process.once('exit', () => sums.use(null));
  if (options.triesNccl) {
    try {
      return await overNccl(ranks, backend, sums, options);
    } catch (error) {
      if (!(error instanceof RouteFailed)) throw error;
      report.warn(
        `NCCL cannot join the ranks: ${error.message.replace(/\.$/, '')}. Their gradients go through the host and ` +
          'MPI instead, which is slower. NCCL_DEBUG=WARN makes NCCL say more.',
      );
    }
  }
  sums.use(sums.mpiRoute(world!));
  const result = linked(backend, sums, { route: 'MPI', isHalf: options.isHalf });
  await ranks.inStep(() => checkSum(result, ranks.rank, ranks.size));
  return result;
}
