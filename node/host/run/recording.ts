// From the loop to a run's files, for the command and the library alike.

import type { LoopOptions, TrainEvent } from '../../../src/train/loop.ts';
import type { Run } from '../../../src/train/run/run.ts';
import { skippedInWords } from '../../../src/util/format.ts';
import { epochLine } from '../../cli/terminal/training-report.ts';
import type { RunFolder } from './folder.ts';
import type { Reports } from './reports.ts';

export interface Recording {
  readonly run: Run;
  readonly folder: RunFolder;
  readonly reports: Reports;
}

export function savingOptions({ folder, reports }: Recording): Pick<LoopOptions, 'save'> & Reports['loopOptions'] {
  return { ...reports.loopOptions, save: folder.saveCheckpoint.bind(folder) };
}

function lineFor(run: Run, event: TrainEvent): string | undefined {
  if (event.type === 'epoch') return epochLine(run, event.log.at(-1)!, event.isBest && run.dataset.val.length > 0);
  return event.type === 'unreadable' ? skippedInWords(event.problem) : undefined;
}

/** Gives the line that an epoch, or a skipped picture, has added to training.log. */
export async function record({ run, folder, reports }: Recording, event: TrainEvent): Promise<string | undefined> {
  await reports.note(event);
  if (event.type === 'end' && event.progress.log.length === 0) await reports.writeHistory([]);
  const line = lineFor(run, event);
  if (line) await folder.log(line);
  return line;
}

/** Logs a failure of `work`, and frees the device and the folder in any case. */
export async function closingAfter({ run, folder }: Recording, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    // A full disk must not hide the first error.
    await folder.log(String(error)).catch(() => {});
    throw error;
  } finally {
    run.compiled.dispose();
    await folder.close();
  }
}
