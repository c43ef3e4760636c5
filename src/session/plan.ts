// Decides between starting, resuming and refusing, and settles every setting, split and class. It writes nothing.

import type { Tensors } from '../backends/backend.ts';
import type { Progress } from '../checkpoint/progress.ts';
import { epochsDone, isFinished } from '../checkpoint/progress.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import type { DataOptions } from '../data/dataset.ts';
import { dataOptionsOf } from '../data/dataset.ts';
import type { Split } from '../data/holdout/split.ts';
import { applySplit } from '../data/holdout/split.ts';
import { withClasses } from '../data/matching.ts';
import { findModel } from '../models/registry.ts';
import { describePlan } from '../report/run-summary.ts';
import type { Settings } from '../settings/settings.ts';
import type { LoopOptions } from '../train/loop.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import { planPrograms } from '../train/run/run.ts';
import { UserError } from '../util/errors.ts';
import { counted } from '../util/format.ts';
import type { Text } from '../util/wording.ts';
import { option, say } from '../util/wording.ts';
import type { RunData } from './data.ts';
import { openRunData } from './data.ts';
import type { Host, Output } from './host.ts';
import type { Request, Start } from './request.ts';
import { AUTO, takesPlan } from './request.ts';
import { resumeRun } from './resume.ts';
import { startAnew, tellAutomaticPlan } from './start.ts';
import { openTeacher, withLastingTeacher, withUnlabelled } from './teacher.ts';

/** Where a setting's value came from, if it is not a default. */
export type Origin = 'request' | 'recipe' | 'plan' | 'weights' | 'run';

/** Plain data. */
export interface Plan extends Pick<LoopOptions, 'stopAfter' | 'validateEvery'> {
  readonly action: 'start' | 'resume';
  /** Why there is no step to take, where a request with `auto` is repeated. */
  readonly whyIdle?: Text;
  readonly settings: Settings;
  readonly origins: Readonly<Partial<Record<keyof Settings, Origin>>>;
  readonly data: Omit<RunData, 'dataset'> &
    DataOptions & { readonly train: number; readonly val: number; readonly isHeldOut: boolean; readonly split: Split };
  readonly classes: readonly string[];
  /** Where they come from, in words. */
  readonly weights: string;
  readonly progress: Progress;
}

/** A plan, with what was opened to make it. */
export interface Prepared {
  readonly plan: Plan;
  readonly training: TrainingPlan;
  readonly output: Output;
  /** `run` takes it away, so that the host's copy is freed once it is on the device. */
  state?: Tensors;
}

/** What starting and resuming each settle. */
export interface Decision extends Pick<Plan, 'action' | 'origins' | 'weights'>, Omit<RunData, 'dataset'> {
  readonly start: Start;
  readonly output: Output;
}

function whyIdle({ settings, dataset, progress }: TrainingPlan, stopAfter = Infinity): Text | undefined {
  const epochs = epochsDone(progress);
  if (isFinished(progress, settings))
    return epochs === 0 ? 'has finished' : `has finished its ${counted(epochs, 'epoch')}`;
  const awaitsValidation = progress.step === (epochs + 1) * stepsPerEpoch(dataset.train.length, settings);
  return progress.step >= stopAfter && !awaitsValidation
    ? say`has reached ${option('stopAfter', stopAfter)}`
    : undefined;
}

async function decide(given: Request, host: Host): Promise<Prepared> {
  const request = { ...given, settings: withLastingTeacher(given.settings, host) };
  const { resume, stopAfter } = request;
  const last = resume === undefined ? undefined : await host.store.find(resume);
  const { start, output, sources, ...decided } = await (last
    ? resumeRun(last, request, host)
    : startAnew(request, host));
  const { settings, dataset, progress } = start.plan;
  const { split = {}, train, val } = dataset;
  if (resume !== AUTO && stopAfter !== undefined && stopAfter <= progress.step) {
    throw new UserError(
      'invalid-option',
      say`${option('stopAfter')} counts from the run's start, and the run is at step ${progress.step}. Give a later step.`,
    );
  }
  const plan: Plan = {
    ...decided,
    whyIdle: resume === AUTO ? whyIdle(start.plan, stopAfter) : undefined,
    settings,
    data: {
      sources,
      ...dataset.options,
      train: train.length,
      val: val.length,
      isHeldOut: split.heldOut !== undefined,
      split,
    },
    classes: dataset.classes,
    progress,
    stopAfter,
    validateEvery: output.validateEvery,
  };
  return { plan, training: start.plan, state: start.state, output };
}

/** For a rank other than 0. Its own request may say where its host has the data. */
async function adopt(plan: Plan, request: Request, host: Host): Promise<Prepared> {
  const { settings, progress, classes, data: given } = plan;
  const { data = given.sources[0]!, val = given.sources[1] } = request;
  const opened = await openRunData({ data, val, ...dataOptionsOf(given), ...dataOptionsOf(request) }, host);
  const dataset = await withUnlabelled(withClasses(applySplit(opened.dataset, given.split), classes), settings, host);
  const teacher = await openTeacher({ ...settings, ownModel: request.settings.ownModel }, dataset, host);
  const model = findModel(settings.model, request.settings.ownModel);
  const output = { open: async () => ({ save: async () => {} }) };
  return { plan, training: { ...planPrograms({ settings, model, dataset, progress }), teacher }, output };
}

/** Of several ranks, the first alone reads the run's store and the first weights, and tells the others its plan. */
export async function plan(request: Request, host: Host): Promise<Prepared> {
  const own = host.ranks.rank === 0 ? await decide(request, host) : undefined;
  const [first] = await host.ranks.gather(own?.plan);
  return own ?? adopt(first!, request, host);
}

/** Tells what `plan` would decide. The automatic plan needs no download for that. */
export async function dryRun(request: Request, host: Host): Promise<void> {
  const { resume, data } = request;
  const isNew = resume === undefined || !(await host.store.find(resume));
  if (isNew && data !== undefined && takesPlan(request)) return tellAutomaticPlan({ ...request, data }, host);
  const { training, plan: decided } = await decide(request, host);
  host.report.note(describePlan(training, { isHeldOut: decided.data.isHeldOut, weights: decided.weights }).join('\n'));
}
