// What a part of the benchmark is given, and what it gives back.

export interface Options {
  readonly rounds: number;
  /** Of one contender's turn, where the work has no length of its own. */
  readonly seconds: number;
  readonly models?: readonly string[];
  readonly stepBatch?: number;
  readonly stepPixels?: number;
  /** These three are for whole runs. */
  readonly data?: string;
  readonly epochs?: number;
  readonly size?: number;
  readonly pictures?: string;
  readonly keep?: string;
  readonly cases?: string;
  /** Whether all models' contenders compile at once. */
  readonly together?: boolean;
  /** Whether a GPU's parts take any device, at tiny shapes. */
  readonly smoke?: boolean;
  /** The portable benchmark's: by model, the first steps' losses on the CPU that packed it. */
  readonly losses?: Readonly<Record<string, readonly number[]>>;
}

export interface Report {
  /** Blocks of Markdown. */
  readonly paragraphs: readonly string[];
  /** The same as data, with every round's figures. */
  readonly rows?: readonly object[];
  /** Something that should have run did not, or gave a wrong result. */
  readonly hasFailed?: boolean;
}

export interface Part {
  readonly title: string;
  run(options: Options): Promise<Report>;
}

/** In a script of studies/. */
export function passedOptions(): Options {
  return JSON.parse(process.argv[2]!);
}

export function notRun(reason: string): Report {
  return { paragraphs: [`Not run: ${reason.replace(/\.$/, '')}.`] };
}
