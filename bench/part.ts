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
}

export interface Report {
  /** Blocks of Markdown. */
  readonly paragraphs: readonly string[];
  /** The same as data, with every round's figures. */
  readonly rows?: readonly object[];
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
