// A run's log files, and the further files and lines that its options ask for.

import { channel } from 'node:diagnostics_channel';
import type { LogRow } from '../../../src/checkpoint/progress.ts';
import { ChainerLog, rowsByEpoch } from '../../../src/compat/chainer-log.ts';
import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import { toDot } from '../../../src/models/describe.ts';
import { epochLine, exchangeTime, outcomeInWords } from '../../../src/report/run-summary.ts';
import { TensorBoardLog } from '../../../src/report/tensorboard-log.ts';
import type { StepReport, TrainEvent } from '../../../src/train/loop.ts';
import type { TrainingPlan } from '../../../src/train/run/run.ts';
import type { Metrics } from '../../../src/train/task/task.ts';
import { decimal, percent, skippedInWords } from '../../../src/util/format.ts';
import { toJson } from '../system/files.ts';
import { report } from '../system/report.ts';
import { EpochCheckpoints } from './epoch-checkpoints.ts';
import { EVENTS, HISTORY } from './file-names.ts';
import { type RunFolder, readHistory } from './folder.ts';
import type { OutputOptions } from './output-options.ts';
import type { PreviousRun } from './previous-run.ts';

/** `npm run bench` listens here for a run's first step. */
const OBSERVERS = channel('tandem:train');

function scores({ loss, top1, top5 }: Metrics): string {
  return `loss ${decimal(loss)}  top-1 ${percent(top1)}${top5 === null ? '' : `  top-5 ${percent(top5)}`}`;
}

export class RunLogs {
  readonly kept: EpochCheckpoints;
  private readonly flags: OutputOptions;
  private readonly steps: number;
  private readonly chainerLog: ChainerLog | undefined;
  private readonly tensorBoard: TensorBoardLog;
  private interval = { count: 0, seconds: 0 };

  constructor(
    private readonly folder: RunFolder,
    private readonly plan: TrainingPlan,
    { reports, chainerLog = [], events, keptSince }: PreviousRun,
  ) {
    this.flags = reports;
    this.kept = new EpochCheckpoints(folder, reports, plan.progress, keptSince);
    this.steps = stepsPerEpoch(plan.dataset.train.length, plan.settings);
    this.chainerLog = reports.chainerLog ? new ChainerLog(plan, chainerLog, reports.validateEvery) : undefined;
    this.tensorBoard = new TensorBoardLog(plan, events);
  }

  /** Writes what is known before the first step. */
  async begin(): Promise<void> {
    const { settings, spec, progress } = this.plan;
    if (this.flags.graph) await this.folder.write(this.flags.graph, toDot(settings.model, spec.network));
    await this.folder.rewriteInPlace(EVENTS, Buffer.concat(this.tensorBoard.opening));
    // A resumed run's checkpoint may be a moment ahead of its other files.
    const isDrawn = (await readHistory(this.folder.writesTo))?.length === progress.log.length;
    if (progress.log.length > 0) await this.closeEpoch(progress.log, isDrawn);
  }

  private async writeHistory(log: readonly LogRow[]): Promise<void> {
    const isShared = this.flags.chainerLog === HISTORY;
    const chainerRows = rowsByEpoch(isShared ? this.chainerLog!.rows : []);
    await this.folder.refresh(HISTORY, toJson(log.map((row) => ({ ...chainerRows.get(row.epoch), ...row }))));
    await this.writeChainerLog();
  }

  async note(event: TrainEvent): Promise<void> {
    OBSERVERS.publish(event);
    for (const record of this.tensorBoard.note(event)) await this.folder.append(EVENTS, record);
    const hasNewRow = this.chainerLog?.note(event);
    if (event.type === 'epoch') await this.closeEpoch(event.log);
    else if (hasNewRow) await this.writeChainerLog();
    if (event.type === 'step') await this.noteStep(event);
    if (event.type === 'epoch') await this.folder.log(epochLine(this.plan, event));
    if (event.type === 'unreadable') await this.folder.log(skippedInWords(event.problem));
    if (event.type === 'end' && event.progress.log.length === 0) await this.writeHistory([]);
    if (event.type === 'end') await this.folder.log(outcomeInWords(event.progress, this.plan.settings));
    if (event.type === 'validated' && event.metrics) await this.line(event.step, `validation ${scores(event.metrics)}`);
    if (event.type === 'validated' && event.metrics?.average)
      await this.line(event.step, `EMA validation ${scores(event.metrics.average)}`);
  }

  /** The curves come before the history, which therefore shows whether they are up to date. */
  private async closeEpoch(log: readonly LogRow[], isDrawn = false): Promise<void> {
    await this.kept.dropOld(log);
    if (!isDrawn) await this.folder.drawCurves(log);
    await this.writeHistory(log);
  }

  private async writeChainerLog(): Promise<void> {
    const name = this.flags.chainerLog;
    if (name && name !== HISTORY) await this.folder.refresh(name, toJson(this.chainerLog!.rows));
  }

  private async noteStep({ step, count, seconds, exchanged, epoch }: StepReport): Promise<void> {
    const { interval, flags } = this;
    interval.count += count;
    interval.seconds += seconds;
    if (!flags.logInterval || this.placeInEpoch(step) % flags.logInterval > 0) return;
    this.interval = { count: 0, seconds: 0 };
    const exchange = exchanged > 0 ? `  ${exchangeTime(exchanged)}` : '';
    await this.line(step, `${scores(epoch)}  ${(interval.count / interval.seconds).toFixed(1)} images/s${exchange}`);
  }

  private placeInEpoch(step: number): number {
    return ((step - 1) % this.steps) + 1;
  }

  private async line(step: number, text: string): Promise<void> {
    const line = `epoch ${Math.ceil(step / this.steps)}  step ${this.placeInEpoch(step)}/${this.steps}  ${text}`;
    report.note(line);
    await this.folder.log(line);
  }
}
