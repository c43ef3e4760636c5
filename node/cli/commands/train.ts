import { existsSync } from 'node:fs';
import type { Progress } from '../../../src/checkpoint/progress.ts';
import { isFinished } from '../../../src/checkpoint/progress.ts';
import { epochHeader, epochLine, outcomeInWords } from '../../../src/report/run-summary.ts';
import { readRecipe } from '../../../src/session/choose.ts';
import { dryRun, plan } from '../../../src/session/plan.ts';
import type { RunEvent } from '../../../src/session/run.ts';
import { run as runPlan } from '../../../src/session/run.ts';
import { DivergenceError } from '../../../src/train/saving.ts';
import type { ErrorCode } from '../../../src/util/errors.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, shellWord, skippedInWords } from '../../../src/util/format.ts';
import { AS_FLAGS, inWords } from '../../../src/util/wording.ts';
import { checkBackendFlags } from '../../host/backends/choose.ts';
import { replicaCount } from '../../host/backends/devices.ts';
import { fileHost } from '../../host/host.ts';
import { byFlag, requireSame } from '../../host/mpi/agreement.ts';
import type { Job } from '../../host/mpi/job.ts';
import { checkpointPath } from '../../host/run/folder.ts';
import { resuming } from '../../host/run/resumable.ts';
import type { NodeRequest } from '../../host/session.ts';
import { nodeSession } from '../../host/session.ts';
import { PACKAGE } from '../../host/system/package.ts';
import { withInterrupts } from '../terminal/interrupts.ts';
import { terminal } from '../terminal/terminal.ts';
import { TrainingProgress } from '../terminal/training-progress.ts';
import { inJob } from './in-job.ts';
import { settingsIn } from './settings.ts';

interface TrainFlags extends Omit<NodeRequest, 'data' | 'settings'> {
  readonly json?: boolean;
  readonly modelModule?: string;
}

type Started = Extract<RunEvent, { type: 'start' }>;

/** After these, the user wants to know what is left of the run. */
const CUTS_SHORT: readonly ErrorCode[] = ['not-finite', 'device', 'out-of-memory', 'file-system'];

/** Paths may differ from host to host, so the data is compared once it is open. */
async function requireSameCommand(job: Job, request: NodeRequest): Promise<void> {
  if (job.ranks.size === 1) return;
  const {
    stopAfter,
    halfExchange,
    validateEvery,
    startEpoch,
    device,
    recipe,
    settings: { ownModel: _, ...stated },
  } = request;
  const chosen = {
    ...(await readRecipe(recipe, fileHost)),
    ...stated,
    stopAfter,
    halfExchange,
    validateEvery,
    startEpoch,
  };
  const facts = {
    "Tandem's version": PACKAGE.version,
    'the number of devices': replicaCount(device),
    ...byFlag(chosen),
  };
  await requireSame(job, facts, 'Give every rank the same command, recipe file and installation.');
}

function closingLines(
  { plan: { settings }, folder = '' }: Started,
  progress: Progress,
  { modelModule }: TrainFlags,
): string[] {
  const outcome = outcomeInWords(progress, settings);
  const model = modelModule === undefined ? '' : ` --model ${shellWord(modelModule)}`;
  if (!isFinished(progress, settings))
    return [`${outcome} To continue: tandem train ${inWords(resuming(folder), AS_FLAGS)}${model}`];
  if (progress.log.length === 0) return [outcome];
  const file = checkpointPath(folder, 'best');
  if (!existsSync(file)) return [outcome, 'That was before this run took over, so it has no best.safetensors.'];
  return [outcome, `To use it: tandem predict ${shellWord(file)} IMAGE${model}`];
}

function withWhatIsLeft(error: unknown, { folder = '', plan }: Started, hasSaved: boolean): unknown {
  if (!(error instanceof UserError && CUTS_SHORT.includes(error.code))) return error;
  const last = checkpointPath(folder, 'last');
  const left =
    (hasSaved || plan.action === 'resume') && existsSync(last)
      ? `The last good checkpoint is ${last}.`
      : 'No checkpoint had been saved yet.';
  return error.and(
    error instanceof DivergenceError ? `${left} With --mode eager, the layer that fails is named.` : left,
  );
}

/** Shows a run's events after its start. */
async function follow(
  started: Started,
  events: AsyncIterable<RunEvent>,
  flags: TrainFlags,
  onSaved: () => void,
): Promise<void> {
  const {
    training,
    plan: { whyIdle },
    folder,
  } = started;
  const show = (...lines: string[]): void => terminal[flags.json ? 'note' : 'result'](lines.join('\n'));
  const progress = new TrainingProgress(training);
  let unreadable = 0;
  if (!whyIdle) {
    terminal.note('');
    show(epochHeader(training));
  }
  for await (const event of events) {
    if (event.type === 'start') continue;
    progress.show(event);
    if (event.type === 'saved') onSaved();
    if (event.type === 'unreadable') {
      unreadable++;
      terminal.warn(skippedInWords(event.problem));
    } else if (event.type === 'epoch') {
      show(epochLine(training, event));
    } else if (event.type === 'end') {
      const skipped = unreadable > 0 ? [`Skipped as unreadable: ${counted(unreadable, 'image')}.`] : [];
      if (whyIdle) show(`The run in ${folder} ${inWords(whyIdle, AS_FLAGS)}. There is nothing to do.`);
      else show('', ...skipped, ...closingLines(started, event.progress, flags));
      if (flags.json) terminal.json(event.progress.log);
    }
  }
}

export function run(data: string | undefined, flags: TrainFlags): Promise<void> {
  return inJob(async (job) => {
    checkBackendFlags(flags);
    const given = { ...flags, data, settings: settingsIn(flags) };
    await requireSameCommand(job, given);
    if (flags.halfExchange && !job.launcher) terminal.warn('--half-exchange has no effect without several ranks.');
    const { request, host } = await nodeSession(given, job);
    if (flags.dryRun) return job.ranks.rank === 0 ? dryRun(request, host) : undefined;
    const stop = new AbortController();
    const events = runPlan(await plan(request, host), host, stop);
    // Until then there is nothing to save, and Ctrl-C ends the process.
    const started = (await events.next()).value as Started;
    let hasSaved = false;
    await withInterrupts(stop, () => follow(started, events, flags, () => (hasSaved = true))).catch(
      (error: unknown) => {
        throw job.ranks.rank === 0 ? withWhatIsLeft(error, started, hasSaved) : error;
      },
    );
  });
}
