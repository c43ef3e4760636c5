// A run's checkpoints, as the loop saves them.

import type { Tensors } from '../backends/backend.ts';
import type { LogRow, Progress } from '../checkpoint/progress.ts';
import { bestRow, NO_TOTALS } from '../checkpoint/progress.ts';
import type { Settings } from '../settings/settings.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import type { LoopOptions, TrainEvent } from './loop.ts';
import { asAveraged, keepsAverage } from './programs/average.ts';
import { linearHead } from './run/probe.ts';
import type { Run } from './run/run.ts';
import { checkpointOf, savedNames } from './run/run.ts';
import { dividedBy } from './task/calibration.ts';
import type { Findings } from './validation.ts';

export class DivergenceError extends UserError {
  constructor(what: string, step: number, { lr }: Settings) {
    super(
      'not-finite',
      say`${what} no longer finite at step ${step}, so the run stopped. Train again with a lower ${option('lr')} than ${lr}.`,
    );
  }
}

/** A step can spoil the weights while its own loss is still finite, and they must not replace a good checkpoint. */
async function readFiniteState(run: Run, step: number): Promise<Tensors> {
  const state = await run.compiled.readState(savedNames(run, step));
  for (const [name, values] of Object.entries(state)) {
    let sum = 0;
    for (let i = 0; i < values.length; i++) sum += values[i]!;
    if (!Number.isFinite(sum)) throw new DivergenceError(`The values of ${name} are`, step, run.settings);
  }
  return state;
}

export async function* saveLast(
  run: Run,
  { save, sources }: LoopOptions,
  progress: Progress,
  bytes?: Uint8Array,
): AsyncGenerator<TrainEvent, void> {
  if (run.division.rank === 0) {
    await save('last', bytes ?? checkpointOf(run, await readFiniteState(run, progress.step), { progress, sources }));
  }
  yield { type: 'saved', step: progress.step };
}

/** The temperature goes into the last layer, so that whatever runs the weights is calibrated. Epoch 0's has it already. */
function weightsOf(run: Run, state: Tensors, row: LogRow): Tensors {
  const kept = keepsAverage(row) ? asAveraged(state) : state;
  const { temperature, epoch } = row;
  if (temperature === undefined || epoch === 0) return kept;
  const head = Object.values(linearHead(run.spec.network)).map((name) => [name, dividedBy(kept[name]!, temperature)]);
  return { ...kept, ...Object.fromEntries(head) };
}

/** Logs the row and saves. `last` comes last: a crash before it then repeats this epoch, rather than losing its other files. */
export async function* closeEpoch(
  run: Run,
  options: LoopOptions,
  progress: Progress,
  row: LogRow,
  findings?: Findings,
): AsyncGenerator<TrainEvent, void> {
  Object.assign(progress, { log: [...progress.log, row], totals: NO_TOTALS, seconds: 0 });
  const isBest = bestRow(progress.log) === row;
  const encoded: { weights?: Uint8Array; state?: Uint8Array } = {};
  if (run.division.rank === 0) {
    const state = await readFiniteState(run, progress.step);
    const encode = (content: 'weights' | 'state'): Uint8Array => {
      encoded[content] ??=
        content === 'state'
          ? checkpointOf(run, state, { progress, sources: options.sources }, row.epoch === 0 ? findings : undefined)
          : checkpointOf(run, weightsOf(run, state, row), undefined, findings);
      return encoded[content];
    };
    if (isBest) await options.save('best', encode('weights'));
    if (row.epoch > 0) await options.keep?.(row.epoch, encode);
    encode('state');
  }
  yield* saveLast(run, options, progress, encoded.state);
  yield { type: 'epoch', log: progress.log, isBest };
}
