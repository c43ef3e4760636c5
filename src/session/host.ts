// All that differs between Node and a browser.

import type { Backend } from '../backends/backend.ts';
import type { Checkpoint, Resumable } from '../checkpoint/checkpoint.ts';
import type { OpenedWeights, WeightsChoice } from '../checkpoint/open.ts';
import type { Loader, PictureReader } from '../data/batches/batches.ts';
import type { DataOptions, Dataset } from '../data/dataset.ts';
import type { Precision } from '../graph/program.ts';
import type { Model } from '../models/model.ts';
import type { Chosen, Settings } from '../settings/settings.ts';
import type { Division } from '../train/distributed/division.ts';
import type { Ranks } from '../train/distributed/ranks.ts';
import type { LoopOptions, TrainEvent } from '../train/loop.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import type { Reporter } from '../util/messages.ts';
import type { Text } from '../util/wording.ts';
import { say } from '../util/wording.ts';
import type { Plan } from './plan.ts';
import type { DataRequest } from './request.ts';

/** Enough to open a model. Failures are `UserError`s that name the file. */
export interface FileHost {
  readonly report: Reporter;
  /** Of a file, a folder or a data set. */
  exists(name: string): boolean;
  read(file: string): Promise<Uint8Array>;
  /** Without `from`, the name may be a file's or a hub repository's. */
  openWeights(name: string, choice: WeightsChoice, from?: 'file' | 'hub'): Promise<OpenedWeights>;
}

export interface Host extends FileHost {
  readonly ranks: Ranks;
  readonly store: RunStore;
  openData(name: string, options: DataOptions): Promise<Dataset>;
  /** For a look at a few of a data set's images, before there is a loader. */
  readonly readPicture: PictureReader;
  /** A sample's encoded bytes. */
  imageBytes(file: string): Promise<Uint8Array>;
  /** The images in a folder and below it, in the order of their names. */
  findImages(folder: string): Promise<string[]>;
  /** With names that will mean the same when the run resumes. */
  lasting(data: DataRequest): DataRequest;
  /** For a batch size that nothing states, where the hardware may need a smaller one than usual. */
  fitBatch?(settings: Settings, classes: number, model: Model): Promise<number>;
  openDevice(training: TrainingPlan): Promise<Device>;
  /** This rank's device, for the automatic plan to time. By default, in the precision that is fastest there. */
  openMachine(precision?: Precision): Promise<Machine>;
  /** Whether a hub repository is cached. */
  hasWeights(id: string): Promise<boolean>;
}

/** Enough for work that is one pass over some images. */
export interface JobHost extends FileHost, Pick<Host, 'openData' | 'readPicture' | 'imageBytes' | 'lasting'> {
  /** The loader lasts as long as `work`. Without a precision, the device takes its faster one. */
  withEngine<Result>(precision: Precision | undefined, work: (engine: Engine) => Promise<Result>): Promise<Result>;
}

export interface Engine {
  readonly backend: Backend;
  readonly precision: Precision;
  readonly loader: Loader;
}

export interface Machine extends Pick<Device, 'backend' | 'workers'> {
  readonly isGpu: boolean;
  readonly precision: Precision;
  /** That a run may take, in bytes. */
  readonly memory: number;
}

export interface Device {
  readonly backend: Backend;
  /** In words. */
  readonly description: string;
  /** Why nothing better was taken. */
  readonly reason?: Text;
  /** Of each batch, among ranks and replicas. */
  readonly division?: Division;
  /** The loader's. */
  readonly workers: number;
  openLoader(): Loader & { close(): unknown };
}

export function deviceInWords({ description, reason }: Pick<Device, 'description' | 'reason'>): Text {
  return reason ? say`${description}: ${reason}` : description;
}

/** Where runs are kept. Only `Output.open` changes anything there. */
export interface RunStore {
  /** The checkpoint that `resume` names. Undefined if that is `auto`, and no run has begun. */
  find(resume: string): Promise<Checkpoint | undefined>;
  forNew(chosen: Chosen): Promise<Output>;
  forResumed(checkpoint: Resumable): Promise<Output>;
}

export interface Output extends Pick<LoopOptions, 'validateEvery'> {
  /** Without a device, the run has nothing left to do. */
  open(plan: Plan, training: TrainingPlan, device?: Device): Promise<Recorder>;
}

export interface Recorder extends Pick<LoopOptions, 'save' | 'keep' | 'saveEverySeconds'> {
  readonly folder?: string;
  /** Gets each event before the front end does. */
  note?(event: TrainEvent): Promise<void>;
  close?(failure?: unknown): Promise<void>;
}
