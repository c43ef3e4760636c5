import { z } from 'zod';
import { checkOptions } from '../../src/library/check.ts';
import type { Tell } from '../../src/library/events.ts';
import { settingsAmong, TRAIN_OPTIONS } from '../../src/library/options.ts';
import { publicMessage, runRequest, trainingRun } from '../../src/library/training.ts';
import type { TrainingRun } from '../../src/library/types.ts';
import type { Host } from '../../src/session/host.ts';
import { UserError } from '../../src/util/errors.ts';
import { MOST_WORKERS } from '../host/backends/devices.ts';
import { launchedAs } from '../host/mpi/launch.ts';
import { nodeSession } from '../host/session.ts';
import { explainFileError } from '../host/system/files.ts';
import { report, reportingTo } from '../host/system/report.ts';
import { checkHardware, HARDWARE_OPTIONS, openingDevice, warnOfSmallPool } from './hardware.ts';
import { DATA_OPTIONS } from './jobs.ts';
import { dataSchema, heldInMemory } from './memory-data.ts';
import type { TrainOptions } from './types.ts';

const path = z.string().optional();

const OPTIONS = {
  data: dataSchema.optional(),
  ...TRAIN_OPTIONS,
  ...HARDWARE_OPTIONS,
  val: dataSchema.optional(),
  ...DATA_OPTIONS,
  out: path,
  resume: path,
  startEpoch: z.number().int().min(0).optional(),
  overwrite: z.boolean().optional(),
  setAside: z.boolean().optional(),
  workers: z.number().int().min(0).max(MOST_WORKERS).optional(),
};

async function work(options: TrainOptions, tell: Tell, signal: AbortSignal): ReturnType<typeof runRequest> {
  const given = checkOptions('train', OPTIONS, options);
  if (given.resume === undefined && (given.data === undefined || given.out === undefined)) {
    throw new UserError(
      'invalid-option',
      'train needs "data", and "out" for the run\'s folder, unless it has a run to "resume".',
    );
  }
  const settings = settingsAmong(given);
  checkHardware(given);
  if ((launchedAs()?.leastSize ?? 1) > 1)
    report.warn('The library does not join an MPI job, so this rank trains alone. "tandem train" does.');
  const held = heldInMemory(given);
  const { request, host } = await nodeSession({ ...given, ...held.names, settings });
  const openDevice: Host['openDevice'] = async (training) => {
    const device = await openingDevice(given, () => host.openDevice(training));
    warnOfSmallPool(device.workers);
    return device;
  };
  const openMachine: Host['openMachine'] = (precision) => openingDevice(given, () => host.openMachine(precision));
  return runRequest(request, held.extend({ ...host, openDevice, openMachine }), tell, signal);
}

const unread = new Set<() => void>();

function reportUnread(): void {
  for (const onAbandoned of unread) onAbandoned();
}

function watchUntilExit(onAbandoned: () => void): () => void {
  if (unread.add(onAbandoned).size === 1) process.on('exit', reportUnread);
  return () => void (unread.delete(onAbandoned) && unread.size === 0 && process.off('exit', reportUnread));
}

/**
 * Trains while its events are read or its result is awaited, and writes the folder that `tandem train` would. Aborting,
 * or leaving the loop, saves the run and frees the device and the threads.
 */
export function train(options: TrainOptions): TrainingRun {
  return trainingRun(options, {
    work: (tell, signal) =>
      reportingTo(
        (message) => tell(publicMessage(message)),
        () => work(options, tell, signal),
      ).catch((error: unknown) => Promise.reject(explainFileError(error))),
    watch: watchUntilExit,
  });
}
