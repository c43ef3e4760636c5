// Distillation's teacher. It sees the same view of each image as the student, as Beyer et al. advise in "A good teacher is
// patient and consistent".

import type { Backend, CompileOptions } from '../../backends/backend.ts';
import type { Batch, BatchRequest, Loader } from '../../data/batches/batches.ts';
import { UNLABELLED } from '../../data/samples.ts';
import { oneAtATime } from '../../util/turns.ts';
import { intoCalls } from '../distributed/division.ts';
import { type Evaluator, requireFinite } from '../evaluate.ts';
import { rowAt } from '../metrics.ts';
import { batchInputs, type StepBatch } from '../programs/programs.ts';
import { dividedBy } from '../task/calibration.ts';
import type { Task } from '../task/task.ts';

export interface Teacher {
  readonly source: string;
  /** For each of the student's classes, its place among the teacher's. */
  readonly columns: readonly number[];
  /** The student's, with the teacher's thresholds. */
  readonly task: Task;
  compile(backend: Backend, batchSize: number, onProgress?: CompileOptions['onProgress']): Promise<Evaluator>;
}

export interface Teaching extends Teacher {
  readonly evaluator: Evaluator;
}

/** The same crops and colours, at the teacher's size and in whole batches of its own. */
function requestFor({ preprocessing, batchSize }: Evaluator, request: BatchRequest): BatchRequest {
  const { size, resize, background, valueRange } = preprocessing;
  const transform = { ...request.transform, size, resize, background, valueRange };
  return { ...request, transform, size: Math.ceil(request.size / batchSize) * batchSize };
}

async function logitsOf(
  { evaluator: { compiled, batchSize }, source }: Teaching,
  view: Batch,
): Promise<Float32Array[]> {
  const rows: Float32Array[] = [];
  for (const call of intoCalls(view, Infinity, view.weights.length / batchSize)) {
    const logits = requireFinite(
      (await compiled.run('evaluate', batchInputs({ ...call, targets: undefined }))).logits!,
      source,
    );
    for (let place = 0; place < batchSize; place++) rows.push(rowAt(logits, place, call));
  }
  return rows;
}

/** Its batches have the teacher's probabilities, and its answers for the images without a label. */
export function taughtBy(teaching: Teaching, temperature: number, loader: Loader): Loader {
  const { columns, task, evaluator } = teaching;
  const inTurn = oneAtATime();
  async function load(request: BatchRequest): Promise<Batch & StepBatch> {
    const own = requestFor(evaluator, request);
    const isSame = own.size === request.size && JSON.stringify(own.transform) === JSON.stringify(request.transform);
    const [batch, view = batch] = await Promise.all([loader.load(request), isSame ? undefined : loader.load(own)]);
    const rows = await inTurn(() => logitsOf(teaching, view));
    const soft = new Float32Array(request.size * columns.length);
    for (const [place, label] of batch.labels.entries()) {
      const logits = Float32Array.from(columns, (column) => rows[place]![column]!);
      rowAt(soft, place, batch).set(task.probabilities(dividedBy(logits, temperature)));
      if (label !== UNLABELLED) continue;
      const guesses = task.topClasses(logits);
      batch.labels[place] = guesses[0]!.index;
      for (const { index, isPresent } of guesses) if (isPresent) rowAt(batch.targets!, place, batch)[index] = 1;
    }
    return { ...batch, soft };
  }
  // The teacher shares the device with the steps, and work that is done ahead is lost when a run stops.
  return { capacity: Math.min(1, loader.capacity), load };
}
