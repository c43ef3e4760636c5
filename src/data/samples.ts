// The index of a split: each image's name and label, in some 35 bytes. A `Sample` is made when it is asked for.

import { Column } from './column.ts';
import type { Sample } from './dataset.ts';
import { type Parts, Paths, partsOf, type StoredPaths } from './paths.ts';

/** Paths, or anything else that names an image by its row. */
export type Names = Pick<Paths, 'at' | 'byteLength'> & Partial<Pick<Paths, 'partsAt'>>;

/** The `label` of an image of multi-label data that is of no class. */
export const NO_LABEL = -1;
/** That of an image whose classes a teacher gives. */
export const UNLABELLED = -2;

/** Each sample's classes, in ascending order. */
export interface LabelSets {
  readonly classCount: number;
  readonly sets: readonly (readonly number[])[];
}

/** `Samples` as plain data, which a structured clone keeps. */
export interface StoredSamples {
  readonly paths: StoredPaths;
  readonly labels: Readonly<Int32Array>;
  readonly multi?: LabelSets;
}

/** Never changes. What is selected from it or relabelled shares its names. */
export class Samples implements Iterable<Sample> {
  static readonly NONE = new Samples(new Paths(), new Int32Array());

  /** `rows` gives each sample's place among `paths`, where that is not its own. */
  constructor(
    private readonly paths: Names,
    readonly labels: Readonly<Int32Array>,
    private readonly rows?: Uint32Array,
    readonly multi?: LabelSets,
  ) {}

  /** The parts, one after another, each sample with its `label` alone. */
  static from(...parts: readonly Iterable<Sample>[]): Samples {
    const builder = new SamplesBuilder();
    for (const part of parts) for (const { file, label } of part) builder.add(file, label);
    return builder.build();
  }

  static restore({ paths, labels, multi }: StoredSamples): Samples {
    return new Samples(Paths.restore(paths), labels, undefined, multi);
  }

  stored(): StoredSamples {
    const paths = new Paths();
    for (let index = 0; index < this.length; index++) paths.pushParts(this.partsAt(index));
    return { paths: paths.stored(), labels: this.labels, multi: this.multi };
  }

  get length(): number {
    return this.labels.length;
  }

  /** With all the names that it shares. */
  get byteLength(): number {
    return this.paths.byteLength + this.labels.byteLength + (this.rows?.byteLength ?? 0);
  }

  at(index: number): Sample {
    const label = this.labels[index];
    if (label === undefined) throw new RangeError(`There is no sample ${index} among ${this.length}.`);
    const file = this.paths.at(this.rowOf(index));
    return this.multi ? { file, label, labels: this.multi.sets[index] } : { file, label };
  }

  /** A sample's folder and name. That is several times quicker than joining them and cutting them apart again. */
  partsAt(index: number): Parts {
    const row = this.rowOf(index);
    return this.paths.partsAt?.(row) ?? partsOf(this.paths.at(row));
  }

  *[Symbol.iterator](): Generator<Sample, void> {
    for (let index = 0; index < this.length; index++) yield this.at(index);
  }

  /** The samples at these places, in their order. */
  select(places: ArrayLike<number>): Samples {
    const [labels, rows] = [new Int32Array(places.length), new Uint32Array(places.length)];
    for (let at = 0; at < places.length; at++) {
      labels[at] = this.labels[places[at]!]!;
      rows[at] = this.rowOf(places[at]!);
    }
    const { multi } = this;
    const selected = multi && { ...multi, sets: Array.from(places, (place) => multi.sets[place]!) };
    return new Samples(this.paths, labels, rows, selected);
  }

  /** As an array's, for places that are not negative. */
  slice(start: number, end = this.length): Samples {
    const length = Math.max(0, Math.min(end, this.length) - start);
    return this.select(new Uint32Array(length).map((_, at) => start + at));
  }

  /** Goes by label and place, since making every name takes far longer. */
  where(keeps: (label: number, index: number) => boolean): Samples {
    const { labels } = this;
    const places = new Uint32Array(labels.length);
    let count = 0;
    for (let index = 0; index < labels.length; index++) if (keeps(labels[index]!, index)) places[count++] = index;
    return this.select(places.subarray(0, count));
  }

  withUnlabelled(files: readonly string[]): Samples {
    const { paths, labels } = Samples.from(
      this,
      files.map((file) => ({ file, label: UNLABELLED })),
    );
    const { multi } = this;
    return new Samples(paths, labels, undefined, multi && { ...multi, sets: [...multi.sets, ...files.map(() => [])] });
  }

  /** With `classCount`, they are multi-label, whatever they were. */
  relabelled(labelFor: (label: number) => number, classCount?: number): Samples {
    const labels = this.labels.map((label) => (label < 0 ? label : labelFor(label)));
    if (classCount === undefined) return new Samples(this.paths, labels, this.rows);
    const sets = this.multi?.sets.map((set) => set.map(labelFor).sort((a, b) => a - b));
    return new Samples(this.paths, labels, this.rows, { classCount, sets: sets ?? Array.from(labels, (one) => [one]) });
  }

  private rowOf(index: number): number {
    return this.rows ? this.rows[index]! : index;
  }
}

export class SamplesBuilder {
  private readonly paths = new Paths();
  private readonly labels = new Column(Int32Array);

  get length(): number {
    return this.labels.length;
  }

  add(file: string, label: number): void {
    this.paths.push(file);
    this.labels.push(label);
  }

  build(): Samples {
    return new Samples(this.paths, this.labels.toArray());
  }
}
