// How ranks begin one run. Rank 0 alone reads the run's folder and the first weights, and tells the others the rest.

import type { Tensors } from '../../../src/backends/backend.ts';
import type { Progress } from '../../../src/checkpoint/progress.ts';
import { withClasses } from '../../../src/data/matching.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import { checkDivision } from '../../../src/train/distributed/division.ts';
import { type LoopOptions, train } from '../../../src/train/loop.ts';
import { divided, type Plan, planPrograms, type Run, startRun } from '../../../src/train/run/run.ts';
import { settingsIn } from '../../cli/arguments/flags.ts';
import { withInterrupts } from '../../cli/terminal/interrupts.ts';
import { type BackendFlags, type OpenBackend, showCompiling } from '../backends/choose.ts';
import { replicaCount } from '../backends/devices.ts';
import { bindingFolder, installedRuntime } from '../backends/tensorflow/runtime.ts';
import { withLoader } from '../loader/threads.ts';
import { readRecipe } from '../run/choose-settings.ts';
import { type DataFlags, openRunData } from '../run/data.ts';
import type { PreparedRun, RunFlags } from '../run/prepare.ts';
import { PACKAGE } from '../system/package.ts';
import { byFlag, requireSame, requireSameData } from './agreement.ts';
import { openBackendInJob } from './backend.ts';
import type { Job } from './job.ts';
import { linkRanks } from './link.ts';

export interface TeamFlags extends RunFlags, BackendFlags {
  readonly stopAfter?: number;
  readonly halfExchange?: boolean;
}

/** What the loop does together, and so must be told alike on all ranks. */
type SharedOptions = Pick<LoopOptions, 'stopAfter' | 'halfExchange' | 'validateEvery'>;

interface Briefing {
  readonly settings: Settings;
  readonly progress: Progress;
  readonly classes: readonly string[];
  /** For a rank whose command does not name the data. */
  readonly data: DataFlags & { readonly name: string };
  readonly options: SharedOptions;
}

/** Paths may differ from host to host, so the data is compared once it is open. */
export async function requireSameCommand(job: Job, flags: TeamFlags): Promise<void> {
  if (job.ranks.size === 1) return;
  const { stopAfter, halfExchange, validateEvery, startEpoch } = flags;
  const chosen = {
    ...(await readRecipe(flags)),
    ...settingsIn(flags),
    stopAfter,
    halfExchange,
    validateEvery,
    startEpoch,
  };
  const facts = {
    "Tandem's version": PACKAGE.version,
    'the number of devices': replicaCount(flags.device),
    ...byFlag(chosen),
  };
  await requireSame(job, facts, 'Give every rank the same command, recipe file and installation.');
}

/** Rank 0's word to the others. Without a run, they leave. */
export async function brief(
  { ranks }: Job,
  prepared?: Pick<PreparedRun, 'plan' | 'sources'>,
  options: SharedOptions = {},
): Promise<void> {
  const briefing: Briefing | undefined = prepared && {
    settings: prepared.plan.settings,
    progress: prepared.plan.progress,
    classes: prepared.plan.dataset.classes,
    data: { name: prepared.sources[0]!, val: prepared.sources[1], ...prepared.plan.dataset.options },
    options,
  };
  await ranks.gather(briefing);
}

async function broadcastState({ ranks }: Job, own: Tensors): Promise<Tensors> {
  const [lengths] = await ranks.gather(Object.entries(own).map(([name, { length }]) => [name, length] as const));
  const state = Object.fromEntries(lengths!.map(([name, length]) => [name, own[name] ?? new Float32Array(length)]));
  await ranks.broadcast(Object.values(state));
  return state;
}

/** Lets the back end sum over the ranks, if it is one that can. */
async function linkedIfAble(job: Job, flags: TeamFlags, opened: OpenBackend): Promise<OpenBackend | undefined> {
  if (job.ranks.size === 1 || opened.backend.name !== 'tensorflow' || flags.mode === 'eager') return undefined;
  const folder = bindingFolder(installedRuntime());
  const options = { folder, triesNccl: opened.isGpu, isHalf: Boolean(flags.halfExchange) };
  const backend = await linkRanks(job, opened.backend, options);
  return { ...opened, backend, description: `${opened.description}, ranks joined by ${backend.route}` };
}

/** Divides the batches among the job's ranks and devices, and starts each from rank 0's `state`. */
export async function startTogether(
  job: Job,
  flags: TeamFlags,
  whole: Plan,
  state: Tensors = {},
): Promise<{ run: Run; opened: OpenBackend }> {
  const { rank, size: ranks } = job.ranks;
  await requireSameData(job, whole.dataset);
  const division = { rank, ranks, replicas: replicaCount(flags.device) };
  checkDivision(division, whole.settings);
  const own = await openBackendInJob(job, flags, whole.settings.precision);
  const linked = await linkedIfAble(job, flags, own);
  const opened = linked ?? own;
  const plan = divided(whole, { ...division, isLinked: linked !== undefined });
  const run = await startRun(opened.backend, plan, await broadcastState(job, state), showCompiling);
  return { run, opened };
}

/** All that a rank other than 0 does. It writes nothing. */
export async function assist(job: Job, data: string | undefined, flags: TeamFlags): Promise<void> {
  const { ranks } = job;
  const [briefing] = await ranks.gather<Briefing | undefined>(undefined);
  if (!briefing) return;
  const { settings, progress, classes, data: given, options } = briefing;
  const { val = given.val, root = given.root, index = given.index } = flags;
  const dataset = withClasses((await openRunData(data ?? given.name, { val, root, index }, settings)).dataset, classes);
  const { run, opened } = await startTogether(job, flags, planPrograms(settings, dataset, progress));
  await withInterrupts((signal) =>
    withLoader(opened.workers, async (loader) => {
      for await (const _ of train(run, { ...options, loader, ranks, signal, sources: [], save: async () => {} }));
    }),
  ).finally(() => run.compiled.dispose());
}
