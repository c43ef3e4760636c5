// A run's log files, and the further files and lines that its flags ask for.

import { z } from 'zod';
import { stepsPerEpoch } from '../../src/data/order.ts';
import { toDot } from '../../src/models/describe.ts';
import { ChainerLog, type ChainerLogRow, rowsByEpoch } from '../../src/report/chainer-log.ts';
import { decimal, percent } from '../../src/report/format.ts';
import type { LoopOptions, StepReport, TrainEvent } from '../../src/train/loop.ts';
import type { Metrics } from '../../src/train/metrics.ts';
import type { LogRow } from '../../src/train/progress.ts';
import type { Plan } from '../../src/train/run.ts';
import { toJson } from '../files.ts';
import { terminal } from '../terminal/terminal.ts';
import { HISTORY, type RunFolder } from './folder.ts';
import { epochFileName, type ReportFlags, reportFlagsSchema } from './report-flags.ts';

const argsSchema = z.object({ run: z.object({ reports: reportFlagsSchema }) });
/** JSON has null for what was not a number. */
const rowsSchema = z.array(z.record(z.string(), z.number().catch(Number.NaN)));

function scores({ loss, top1, top5 }: Metrics): string {
  return `loss ${decimal(loss)}  top-1 ${percent(top1)}${top5 === null ? '' : `  top-5 ${percent(top5)}`}`;
}

export class Reports {
  private readonly steps: number;
  private interval = { count: 0, seconds: 0 };

  private constructor(
    private readonly folder: RunFolder,
    plan: Plan,
    readonly flags: ReportFlags,
    private readonly chainerLog: ChainerLog | undefined,
  ) {
    this.steps = stepsPerEpoch(plan.dataset.train.length, plan.settings);
  }

  /** `inherited` is the log of the Chainer snapshot that the run goes on from. */
  static async open(
    folder: RunFolder,
    plan: Plan,
    given: ReportFlags,
    inherited?: readonly ChainerLogRow[],
  ): Promise<Reports> {
    const before = plan.progress.step > 0 ? await folder.read('args.json', argsSchema) : undefined;
    const flags = { ...before?.run.reports, ...reportFlagsSchema.parse(given) };
    let chainerLog: ChainerLog | undefined;
    if (flags.chainerLog) {
      const earlier = inherited ?? (await folder.read(flags.chainerLog, rowsSchema)) ?? [];
      chainerLog = new ChainerLog(plan, earlier, flags.validateEvery);
    }
    if (flags.graph) await folder.write(flags.graph, toDot(plan.settings.model, plan.spec.network));
    return new Reports(folder, plan, flags, chainerLog);
  }

  get loopOptions(): Pick<LoopOptions, 'keep' | 'validateEvery'> {
    const { keepWeights, keepState, validateEvery } = this.flags;
    return {
      validateEvery,
      keep: async (epoch, encode) => {
        if (keepWeights) await this.folder.write(epochFileName(keepWeights, epoch), encode('weights'));
        if (keepState) await this.folder.write(epochFileName(keepState, epoch), encode('state'));
      },
    };
  }

  async writeHistory(log: readonly LogRow[]): Promise<void> {
    const isShared = this.flags.chainerLog === HISTORY;
    const chainerRows = rowsByEpoch(isShared ? this.chainerLog!.rows : []);
    await this.folder.writeHistory(log.map((row) => ({ ...chainerRows.get(row.epoch), ...row })));
    await this.writeChainerLog();
  }

  async note(event: TrainEvent): Promise<void> {
    const hasNewRow = this.chainerLog?.note(event);
    if (event.type === 'epoch') await this.writeHistory(event.log);
    else if (hasNewRow) await this.writeChainerLog();
    if (event.type === 'step') await this.noteStep(event);
    if (event.type === 'validated' && event.metrics) await this.line(event.step, `validation ${scores(event.metrics)}`);
  }

  private async writeChainerLog(): Promise<void> {
    const name = this.flags.chainerLog;
    if (name && name !== HISTORY) await this.folder.write(name, toJson(this.chainerLog!.rows));
  }

  private async noteStep({ step, count, seconds, epoch }: StepReport): Promise<void> {
    const { interval, flags } = this;
    interval.count += count;
    interval.seconds += seconds;
    if (!flags.logInterval || this.placeInEpoch(step) % flags.logInterval > 0) return;
    this.interval = { count: 0, seconds: 0 };
    await this.line(step, `${scores(epoch)}  ${(interval.count / interval.seconds).toFixed(1)} images/s`);
  }

  private placeInEpoch(step: number): number {
    return ((step - 1) % this.steps) + 1;
  }

  private async line(step: number, text: string): Promise<void> {
    const line = `epoch ${Math.ceil(step / this.steps)}  step ${this.placeInEpoch(step)}/${this.steps}  ${text}`;
    terminal.note(line);
    await this.folder.log(line);
  }
}
