// The index of a split: each image's name and label, in some 35 bytes. A `Sample` is made when it is asked for.

import { Column } from './column.ts';
import type { Sample } from './dataset.ts';
import { Paths } from './paths.ts';

/** Paths, or anything else that names an image by its row. */
export type Names = Pick<Paths, 'at' | 'byteLength'>;

/** Never changes. What is selected from it or relabelled shares its names. */
export class Samples implements Iterable<Sample> {
  static readonly NONE = new Samples(new Paths(), new Int32Array());

  /** `rows` gives each sample's place among `paths`, where that is not its own. */
  constructor(
    private readonly paths: Names,
    readonly labels: Readonly<Int32Array>,
    private readonly rows?: Uint32Array,
  ) {}

  /** The parts, one after another. */
  static from(...parts: readonly Iterable<Sample>[]): Samples {
    const builder = new SamplesBuilder();
    for (const part of parts) for (const { file, label } of part) builder.add(file, label);
    return builder.build();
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
    return { file: this.paths.at(this.rowOf(index)), label };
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
    return new Samples(this.paths, labels, rows);
  }

  /** As an array's, for places that are not negative. */
  slice(start: number, end = this.length): Samples {
    const length = Math.max(0, Math.min(end, this.length) - start);
    return this.select(new Uint32Array(length).map((_, at) => start + at));
  }

  /** Goes by label and place, since making every name takes far longer. */
  where(keeps: (label: number, index: number) => boolean): Samples {
    const places = new Column(Uint32Array);
    for (let index = 0; index < this.length; index++) if (keeps(this.labels[index]!, index)) places.push(index);
    return this.select(places.toArray());
  }

  relabelled(labelFor: (label: number) => number): Samples {
    return new Samples(this.paths, this.labels.map(labelFor), this.rows);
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
