// A rank's devices for training, joined to those of the other ranks.

import type { Device, Host } from '../../../src/session/host.ts';
import { checkDivision } from '../../../src/train/distributed/division.ts';
import { divided, type TrainingPlan } from '../../../src/train/run/run.ts';
import { requireMemory } from '../../../src/train/steps/memory.ts';
import type { BackendFlags, OpenBackend } from '../backends/choose.ts';
import { openBackend } from '../backends/choose.ts';
import { replicaCount } from '../backends/devices.ts';
import { bindingFolder, installedRuntime } from '../backends/tensorflow/runtime.ts';
import { decodedMemory } from '../loader/decoded.ts';
import { openLoader } from '../loader/threads.ts';
import { memoryLimit } from '../system/memory.ts';
import { report } from '../system/report.ts';
import { requireSameData } from './agreement.ts';
import { openBackendInJob } from './backend.ts';
import type { Job } from './job.ts';
import { linkRanks } from './link.ts';
import { placeOf } from './placement.ts';

export interface Hardware extends BackendFlags {
  readonly halfExchange?: boolean;
}

/** Lets the back end sum over the ranks, if it is one that can. */
async function linkedIfAble(job: Job, hardware: Hardware, opened: OpenBackend): Promise<OpenBackend | undefined> {
  if (job.ranks.size === 1 || opened.backend.name !== 'tensorflow' || hardware.mode === 'eager') return undefined;
  const folder = bindingFolder(installedRuntime());
  const options = { folder, triesNccl: opened.isGpu, isHalf: Boolean(hardware.halfExchange) };
  const backend = await linkRanks(job, opened.backend, options);
  return { ...opened, backend, description: `${opened.description}, ranks joined by ${backend.route}` };
}

async function openDevice(
  job: Job,
  hardware: Hardware,
  training: TrainingPlan,
  open?: OpenBackend,
): Promise<Device & OpenBackend> {
  const { dataset, settings } = training;
  const { rank, size: ranks } = job.ranks;
  await requireSameData(job, dataset);
  const division = { rank, ranks, replicas: replicaCount(hardware.device), isHalf: hardware.halfExchange };
  checkDivision(division, settings);
  const own = await openBackendInJob(job, hardware, settings.precision, open);
  const linked = await linkedIfAble(job, hardware, own);
  const used = { ...division, isLinked: linked !== undefined };
  if (!own.isGpu) requireMemory(divided(training, used), memoryLimit(), report);
  return {
    ...(linked ?? own),
    division: used,
    openLoader: () => openLoader(own.workers, settings.epochs > 1 ? decodedMemory() : undefined),
  };
}

/** All that WebAssembly can address. */
const WASM_BYTES = 2 ** 32;

export interface Devices extends Pick<Host, 'openMachine'> {
  openDevice(training: TrainingPlan): Promise<Device & OpenBackend>;
}

/** What the automatic plan has timed is kept for its run, since a process opens its GPUs once. */
export function devicesOf(job: Job, hardware: Hardware): Devices {
  let timed: OpenBackend | undefined;
  return {
    // Of this rank alone: the others are waiting for its plan.
    async openMachine(precision) {
      timed = await openBackend(hardware, precision, placeOf(job, job.ranks.rank));
      return { ...timed, memory: Math.min(memoryLimit(), timed.backend.name === 'wasm' ? WASM_BYTES : Infinity) };
    },
    openDevice: (training) => openDevice(job, hardware, training, timed),
  };
}
