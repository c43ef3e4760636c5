// One run at a time, from its first weights to its end, with pauses.

import type { LogRow } from '../../../src/checkpoint/progress.ts';
import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import type { Problem } from '../../../src/data/dataset.ts';
import { Pace } from '../../../src/report/pace.ts';
import type { Prepared } from '../../../src/session/plan.ts';
import { plan } from '../../../src/session/plan.ts';
import type { Request } from '../../../src/session/request.ts';
import { type RunEvent, run } from '../../../src/session/run.ts';
import { UserError } from '../../../src/util/errors.ts';
import type { Message } from '../../../src/util/messages.ts';
import { Reporter } from '../../../src/util/messages.ts';
import { withStandIns } from '../../host/data/stand-ins.ts';
import type { Hardware } from '../../host/device.ts';
import { browserSession } from '../../host/host.ts';
import { heldData, openedData } from './data.ts';
import { checkpointBlob, findRun, holdingRun, saveCheckpoint } from './runs.ts';

/** A request, less what the worker holds itself. */
export interface PageRequest extends Pick<Request, 'recipe' | 'settings' | 'time'> {
  /** Of a run to resume. */
  readonly id?: string;
  /** Those that the settings name. */
  readonly files: readonly (File | undefined)[];
  /** The images that are known to be broken. */
  readonly unreadable: readonly string[];
}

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

export type Remark = Exclude<Message, { type: 'progress' }>;

export type News = Partial<Status> & {
  readonly isSaved?: boolean;
  readonly unreadable?: Problem;
  readonly remark?: Remark;
};

type Wish = 'go' | 'pause' | 'stop';

const QUIET_MILLISECONDS = 150;
const UNDER_WAY: News = { phase: 'training', activity: { name: 'waiting for the first step' } };

class Session {
  private wish: Wish = 'go';
  private halt = new AbortController();
  private onWish: (() => void) | undefined;
  private toldAt = 0;
  private readonly unreadable = new Set<string>();

  constructor(
    private readonly options: TrainingOptions,
    private readonly tell: (news: News) => void,
  ) {}

  ask(wish: Wish): void {
    this.wish = wish;
    if (wish !== 'go') this.halt.abort();
    this.onWish?.();
  }

  async run({ id: resumed, files, unreadable, ...request }: PageRequest): Promise<void> {
    const id = resumed ?? crypto.randomUUID();
    const { signal } = this.halt;
    await holdingRun(id, async () => {
      const { data, val } = heldData();
      const earlier = resumed === undefined ? undefined : await findRun(id);
      const { corrections } = earlier ?? openedData();
      const identity = {
        id,
        name: earlier?.name ?? openedData().root.split('/').at(-1)!,
        origin: data?.origin,
        corrections,
      };
      const broken = earlier?.unreadable ?? [];
      for (const file of earlier ? broken : unreadable) this.unreadable.add(file);
      const { host, names } = browserSession({
        data: data && {
          ...(broken.length > 0 ? { root: data.root, source: withStandIns(data.source, broken) } : data),
          corrections,
        },
        // Validation data may be open for the sake of another run.
        val: earlier?.training?.data.sources.length === 1 ? undefined : val,
        files,
        resume: earlier && new File([await checkpointBlob(id, 'last')], 'this run'),
        hardware: this.options,
        recorder: {
          saveEverySeconds: this.options.saveEverySeconds,
          save: (_, bytes) => saveCheckpoint({ ...identity, unreadable: [...this.unreadable] }, bytes),
        },
        report: new Reporter((said) =>
          said.type === 'progress' ? this.show(said.activity, said.share) : this.tell({ remark: said }),
        ),
        signal,
      });
      const prepared = await plan({ ...request, ...names }, host);
      const {
        settings,
        data: { train },
        progress: { step, log },
      } = prepared.plan;
      this.tell({ id, epochs: settings.epochs, stepsPerEpoch: stepsPerEpoch(train, settings), step, log });
      await this.follow(prepared, run(prepared, host, { signal, pause: () => this.pause() }));
    }).catch((error: unknown) => {
      // Stopping before the first step is no failure.
      if (error !== signal.reason) throw error;
    });
  }

  private async pause(): Promise<AbortSignal | undefined> {
    while (this.wish === 'pause') {
      this.tell({ phase: 'paused', activity: null });
      await new Promise<void>((resolve) => {
        this.onWish = resolve;
      });
    }
    if (this.wish === 'stop') return undefined;
    this.halt = new AbortController();
    this.tell(UNDER_WAY);
    return this.halt.signal;
  }

  private async follow({ training }: Prepared, events: AsyncIterable<RunEvent>): Promise<void> {
    const pace = new Pace(training);
    for await (const event of events) {
      if (event.type === 'start') {
        this.tell({ device: event.device?.description, ...UNDER_WAY });
        continue;
      }
      pace.note(event);
      const { imagesPerSecond, secondsLeft } = pace;
      if (event.type === 'step') {
        const { loss, top1 } = event.epoch;
        this.tell({ activity: null, step: event.step, loss, top1, imagesPerSecond, secondsLeft });
      } else if (event.type === 'validation') this.show('validating', event.done / training.dataset.val.length);
      else if (event.type === 'features')
        this.show('computing features', event.done / event.total, { imagesPerSecond, secondsLeft });
      else if (event.type === 'unreadable') {
        this.unreadable.add(event.problem.file);
        this.tell({ unreadable: event.problem });
      } else if (event.type === 'epoch') this.tell({ log: event.log, activity: null, secondsLeft });
      else if (event.type === 'saved') this.tell({ isSaved: true });
    }
  }

  private readonly show = (name: string, share: number, more?: News): void => {
    if (performance.now() - this.toldAt < QUIET_MILLISECONDS) return;
    this.toldAt = performance.now();
    this.tell({ activity: { name, share }, ...more });
  };
}

let session: Session | undefined;

/** Settles when the run has finished or been stopped, and is saved. */
export async function runTraining(
  request: PageRequest,
  options: TrainingOptions,
  tell: (news: News) => void,
): Promise<void> {
  if (session) throw new UserError('in-use', 'A run is under way. Stop it first.');
  session = new Session(options, tell);
  await session.run(request).finally(() => {
    session = undefined;
  });
}

export function askTraining(wish: Wish): void {
  session?.ask(wish);
}
