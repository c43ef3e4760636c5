import type { Precision } from '../../../src/graph/program.ts';
import { type BackendFlags, type OpenBackend, openBackend } from '../backends/choose.ts';
import { replicaCount } from '../backends/devices.ts';
import { cardIds } from '../backends/tensorflow/cuda.ts';
import { report } from '../system/report.ts';
import { requireSame } from './agreement.ts';
import type { Job } from './job.ts';
import { bindingWarning, placeOf, sharingWarning } from './placement.ts';

/** Opens this rank's devices, unless they are `open`, and says how the job could be placed better. */
export async function openBackendInJob(
  job: Job,
  flags: BackendFlags,
  precision: Precision,
  open?: OpenBackend,
): Promise<OpenBackend> {
  const opened = open ?? (await openBackend(flags, precision, placeOf(job, job.ranks.rank)));
  const { backend, isGpu } = opened;
  // The other ranks are silent, so one that had to take its CPU would not be heard of.
  const device = `${backend.name}${flags.mode === 'eager' ? ' (eager)' : ''} on ${isGpu ? 'a GPU' : 'the CPU'}`;
  await requireSame(job, { 'their device': device }, 'Run "tandem doctor" on each host.');

  const replicas = replicaCount(flags.device);
  const warning = bindingWarning(job, isGpu ? replicas : 0);
  if (warning) report.warn(warning);
  const mayShare = job.ranks.size > 1 && isGpu && backend.name === 'tensorflow';
  const sharing = mayShare && sharingWarning(job, await job.ranks.gather(cardIds(replicas)));
  if (sharing) report.warn(sharing);
  return opened;
}
