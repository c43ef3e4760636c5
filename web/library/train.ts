import { z } from 'zod';
import { checkOptions } from '../../src/library/check.ts';
import type { Tell } from '../../src/library/events.ts';
import { settingsAmong, TRAIN_OPTIONS } from '../../src/library/options.ts';
import { publicMessage, runRequest, trainingRun } from '../../src/library/training.ts';
import type { TrainingRun } from '../../src/library/types.ts';
import type { Recorder } from '../../src/session/host.ts';
import { Reporter } from '../../src/util/messages.ts';
import { snapshotSource } from '../host/data/snapshot.ts';
import { browserSession } from '../host/host.ts';
import { asFile, blobSchema, dataSchema, withData } from './files.ts';
import { chooseBackend, HARDWARE_OPTIONS } from './hardware.ts';
import type { TrainOptions } from './types.ts';

/** As the command does by default. */
const SAVE_EVERY_SECONDS = 600;
/** A page does not exit, so a run that waits this long to be read is taken to be forgotten. */
const UNREAD_MILLISECONDS = 3000;

const OPTIONS = {
  data: dataSchema,
  ...TRAIN_OPTIONS,
  ...HARDWARE_OPTIONS,
  val: dataSchema.optional(),
  save: z.custom<TrainOptions['save']>((value) => typeof value === 'function', 'expected a function'),
  resume: blobSchema.optional(),
  init: blobSchema.optional(),
  meanImage: blobSchema.optional(),
  teacher: blobSchema.optional(),
  unlabelled: z.array(blobSchema).optional(),
};

async function work(options: TrainOptions, tell: Tell, signal: AbortSignal): ReturnType<typeof runRequest> {
  const given = checkOptions('train', OPTIONS, options);
  const [resume, init, meanImage] = (['resume', 'init', 'meanImage'] as const).map(
    (name) => given[name] && asFile(given[name], `The blob in "${name}"`),
  );
  // A resumed run has its first weights and its mean image, whatever their files are now called.
  const named = resume ? {} : { init: init?.name, meanImage: meanImage?.name };
  // These two are needed again when a run resumes, so their names do not depend on their files'.
  const teacher = given.teacher && new File([given.teacher], '"teacher"');
  const unlabelled =
    given.unlabelled && snapshotSource([{ id: '', name: 'images', pictures: given.unlabelled }], '"unlabelled"');
  const taught = { teacher: teacher?.name, unlabelled: unlabelled?.root };
  const settings = settingsAmong({ ...given, init: undefined, meanImage: undefined, ...named, ...taught });
  const report = new Reporter((message) => tell(publicMessage(message)));
  const hardware = { backend: await chooseBackend(given.backend, report.warn), tune: given.tune };
  const recorder: Recorder = {
    saveEverySeconds: SAVE_EVERY_SECONDS,
    save: async (name, bytes) => void (await given.save(name, new Blob([bytes as Uint8Array<ArrayBuffer>]))),
  };
  return withData(given.data, report.progress, (data) =>
    withData(given.val, report.progress, (val) => {
      const { host, names } = browserSession({
        data,
        val,
        unlabelled,
        files: [init, meanImage, teacher],
        resume,
        hardware,
        recorder,
        report,
        signal,
      });
      const { recipe, stopAfter, time, dryRun } = given;
      return runRequest({ ...names, recipe, stopAfter, time, dryRun, settings }, host, tell, signal);
    }),
  );
}

/**
 * Trains while its events are read or its result is awaited, and gives its checkpoints to `save`. Aborting, or leaving
 * the loop, saves the run and frees the device and the workers.
 */
export function train(options: TrainOptions): TrainingRun {
  return trainingRun(options, {
    work: (tell, signal) => work(options, tell, signal),
    watch: (onAbandoned) => clearTimeout.bind(globalThis, setTimeout(onAbandoned, UNREAD_MILLISECONDS)),
  });
}
