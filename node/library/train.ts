import { z } from 'zod';
import { eventsOf, followRun, type Tell } from '../../src/library/events.ts';
import { checkOptions, TRAIN_OPTIONS } from '../../src/library/options.ts';
import { withModel } from '../../src/library/own-model.ts';
import type { TrainingEvent } from '../../src/library/types.ts';
import { UserError } from '../../src/util/errors.ts';
import { MOST_WORKERS } from '../cli/arguments/flags.ts';
import { terminal } from '../cli/terminal/terminal.ts';
import { epochHeader } from '../cli/terminal/training-report.ts';
import { deviceInWords, type OpenBackend } from '../host/backends/choose.ts';
import { withLoader } from '../host/loader/threads.ts';
import { startTogether, type TeamFlags } from '../host/mpi/distributed.ts';
import { NO_JOB } from '../host/mpi/job.ts';
import { launchedAs } from '../host/mpi/launch.ts';
import { beginInFolder } from '../host/run/begin.ts';
import { prepareRun } from '../host/run/prepare.ts';
import { closingAfter, type Recording, record, savingOptions } from '../host/run/recording.ts';
import { explainFileError } from '../host/system/files.ts';
import { checkHardware, HARDWARE_OPTIONS, openingDevice, warnOfSmallPool } from './hardware.ts';
import type { TrainOptions } from './types.ts';

const path = z.string().optional();

const OPTIONS = {
  data: path,
  ...TRAIN_OPTIONS,
  ...HARDWARE_OPTIONS,
  val: path,
  root: path,
  out: path,
  resume: path,
  overwrite: z.boolean().optional(),
  setAside: z.boolean().optional(),
  workers: z.number().int().min(0).max(MOST_WORKERS).optional(),
};

interface Begun extends Recording {
  readonly opened: OpenBackend;
  readonly sources: readonly string[];
}

async function begin(data: string | undefined, flags: TeamFlags, signal: AbortSignal): Promise<Begun> {
  checkHardware(flags);
  if ((launchedAs()?.leastSize ?? 1) > 1)
    terminal.warn('The library does not join an MPI job, so this rank trains alone. "tandem train" does.');
  const { state, ...prepared } = await prepareRun(data, flags);
  signal.throwIfAborted();
  const started = await openingDevice(flags, () => startTogether(NO_JOB, flags, prepared.plan, state));
  // Compiling is slow, and what follows may delete an earlier run.
  if (signal.aborted) started.run.compiled.dispose();
  signal.throwIfAborted();
  warnOfSmallPool(started.opened.workers);
  return { ...started, ...(await beginInFolder(NO_JOB, prepared, started)), sources: prepared.sources };
}

function follow(begun: Begun, tell: Tell, signal: AbortSignal): Promise<void> {
  const { run, opened, folder, sources } = begun;
  const audience = { device: deviceInWords(opened), tell, record: record.bind(null, begun) };
  return closingAfter(begun, async () => {
    await folder.log(epochHeader(run));
    await withLoader(opened.workers, (loader) =>
      followRun(run, { ...savingOptions(begun), sources, signal, loader }, audience),
    );
  });
}

/**
 * Trains while its events are read, and writes the folder that `tandem train` would. Aborting, or leaving the loop,
 * saves the run and frees the device and the threads.
 */
export async function* train(options: TrainOptions): AsyncIterableIterator<TrainingEvent> {
  const { data, model, signal, ...given } = checkOptions('train', OPTIONS, options);
  if (given.resume === undefined && (data === undefined || given.out === undefined)) {
    throw new UserError('train needs "data", and "out" for the run\'s folder, unless it has a run to "resume".');
  }
  const flags = { ...given, mode: 'compiled' } as const;
  yield* eventsOf(signal, (tell, halt) =>
    terminal
      .diverted(tell, async () => {
        await follow(await withModel(model, (chosen) => begin(data, { ...flags, ...chosen }, halt)), tell, halt);
      })
      .catch((error: unknown) => Promise.reject(explainFileError(error))),
  );
}
