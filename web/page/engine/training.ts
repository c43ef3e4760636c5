// One run at a time, from its first weights to its end, with pauses.

import type { Tensors } from '../../../src/backends/backend.ts';
import type { Checkpoint } from '../../../src/checkpoint/checkpoint.ts';
import type { LogRow } from '../../../src/checkpoint/progress.ts';
import type { Loader } from '../../../src/data/batches/batches.ts';
import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import { fingerprint, type Problem, splitForRun } from '../../../src/data/dataset.ts';
import { withClasses } from '../../../src/data/matching.ts';
import type { Precision } from '../../../src/graph/program.ts';
import { Pace } from '../../../src/report/pace.ts';
import type { Recipe } from '../../../src/settings/settings.ts';
import { train } from '../../../src/train/loop.ts';
import { type Plan, planResumed, type Run, startRun } from '../../../src/train/run/run.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted } from '../../../src/util/format.ts';
import { type Hardware, openBackend } from '../../host/device.ts';
import { openedData, withLoader } from './data.ts';
import { type NewRun, planNew } from './plan.ts';
import { checkpointBlob, findRun, holdingRun, type RunIdentity, readCheckpoint, saveCheckpoint } from './runs.ts';

export type Start =
  | NewRun
  /** A run to resume, whose precision may change with the hardware. */
  | ({ readonly id: string } & Pick<Recipe, 'precision'>);

export interface TrainingOptions extends Hardware {
  readonly saveEverySeconds: number;
}

/** Where a run stands. Each message has the fields that have changed. */
export interface Status {
  readonly phase: 'preparing' | 'training' | 'paused';
  /** What is going on other than steps, and its share done if that is known. */
  readonly activity: { readonly name: string; readonly share?: number } | null;
  readonly id: string;
  readonly device: string;
  readonly epochs: number;
  readonly stepsPerEpoch: number;
  readonly step: number;
  readonly log: readonly LogRow[];
  /** The epoch's means so far. */
  readonly loss: number;
  readonly top1: number;
  readonly imagesPerSecond: number;
  readonly secondsLeft: number | null;
}

export type News = Partial<Status> & { readonly isSaved?: boolean; readonly unreadable?: Problem };

type Wish = 'go' | 'pause' | 'stop';

const QUIET_MILLISECONDS = 150;

class Session {
  private wish: Wish = 'go';
  private halt = new AbortController();
  private onWish: (() => void) | undefined;
  private toldAt = 0;

  constructor(
    private readonly options: TrainingOptions,
    private readonly tell: (news: News) => void,
  ) {}

  ask(wish: Wish): void {
    this.wish = wish;
    if (wish !== 'go') this.halt.abort();
    this.onWish?.();
  }

  async run(start: Start): Promise<void> {
    const data = openedData();
    const id = 'id' in start ? start.id : crypto.randomUUID();
    await holdingRun(id, async () => {
      const { plan, state } = await ('id' in start
        ? this.planResumed(id, start.precision)
        : planNew(data.dataset, start, { onProgress: this.show, signal: this.halt.signal }));
      const name = 'id' in start ? (await findRun(id)).name : data.origin.root.split('/').at(-1)!;
      const { settings, dataset, progress } = plan;
      const backend = await openBackend(this.options);
      const extent = { epochs: settings.epochs, stepsPerEpoch: stepsPerEpoch(dataset.train.length, settings) };
      this.tell({ id, device: backend.device, ...extent, step: progress.step, log: progress.log });
      const run = await startRun(backend, plan, state, this.show);
      try {
        await withLoader(data.source, (loader) => this.trainWithPauses(run, loader, { id, name, origin: data.origin }));
      } finally {
        run.compiled.dispose();
      }
    }).catch((error: unknown) => {
      // Stopping during a download is no failure.
      if (error !== this.halt.signal.reason) throw error;
    });
  }

  private async planResumed(id: string, precision?: Precision): Promise<{ plan: Plan; state: Tensors }> {
    const checkpoint: Checkpoint = await readCheckpoint(await checkpointBlob(id, 'last'), 'this run');
    const training = checkpoint.training!;
    const dataset = splitForRun(openedData().dataset, training.settings);
    if (fingerprint(withClasses(dataset, checkpoint.classes!)) !== training.data.fingerprint) {
      throw new UserError(
        `The pictures in ${dataset.root} are not the ones that this run began with. It had ` +
          `${counted(training.data.train + training.data.val, 'picture')} in ${training.data.sources.join(' and ')}. ` +
          'Choose those under Data, or fine-tune from this run instead.',
      );
    }
    return planResumed({ ...training.settings, ...(precision && { precision }) }, dataset, { ...checkpoint, training });
  }

  private async trainWithPauses(first: Run, loader: Loader, identity: RunIdentity): Promise<void> {
    for (let run: Run | null = first; run && this.wish !== 'stop'; ) {
      if (this.wish === 'go') run = await this.trainUntilHalted(run, loader, identity);
      else {
        this.tell({ phase: 'paused', activity: null });
        await new Promise<void>((resolve) => {
          this.onWish = resolve;
        });
      }
    }
  }

  /** Gives the run as it then stands, or null if it has finished. */
  private async trainUntilHalted(run: Run, loader: Loader, identity: RunIdentity): Promise<Run | null> {
    this.halt = new AbortController();
    const pace = new Pace(run);
    const events = train(run, {
      loader,
      signal: this.halt.signal,
      sources: [run.dataset.root],
      saveEverySeconds: this.options.saveEverySeconds,
      save: (_, bytes) => saveCheckpoint(identity, bytes),
    });
    this.tell({ phase: 'training', activity: { name: 'waiting for the first step' } });
    for await (const event of events) {
      pace.note(event);
      const { imagesPerSecond, secondsLeft } = pace;
      if (event.type === 'step') {
        const { loss, top1 } = event.epoch;
        this.tell({ activity: null, step: event.step, loss, top1, imagesPerSecond, secondsLeft });
      } else if (event.type === 'validation') this.show('validating', event.done / run.dataset.val.length);
      else if (event.type === 'features') this.show('computing features', event.done / event.total);
      else if (event.type === 'unreadable') this.tell({ unreadable: event.problem });
      else if (event.type === 'epoch') this.tell({ log: event.log, activity: null });
      else if (event.type === 'saved') this.tell({ isSaved: true });
      else if (event.type === 'end' && !event.isFinished) return { ...run, progress: event.progress };
    }
    return null;
  }

  private readonly show = (name: string, share: number): void => {
    if (performance.now() - this.toldAt < QUIET_MILLISECONDS) return;
    this.toldAt = performance.now();
    this.tell({ activity: { name, share } });
  };
}

let session: Session | undefined;

/** Settles when the run has finished or been stopped, and is saved. */
export async function runTraining(start: Start, options: TrainingOptions, tell: (news: News) => void): Promise<void> {
  if (session) throw new UserError('A run is under way. Stop it first.');
  session = new Session(options, tell);
  await session.run(start).finally(() => {
    session = undefined;
  });
}

export function askTraining(wish: Wish): void {
  session?.ask(wish);
}
