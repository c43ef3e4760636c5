// What the lines of a list say, however many they are.

import { labelText } from '../cells.ts';
import { Column } from '../column.ts';
import type { Labels } from '../labels/labels.ts';
import { Paths } from '../paths.ts';
import type { ListEntry, Listed } from './list-lines.ts';

export class ListEntries implements Iterable<ListEntry> {
  readonly paths = new Paths();
  readonly lines = new Column(Uint32Array);
  /** The names that stand for labels, as they first appear. */
  private readonly classNames: string[] = [];
  private readonly places = new Map<string, number>();
  /** An entry with a name has no labels, and `firsts` gives its place among `classNames`. */
  private readonly counts = new Column(Uint32Array);
  private readonly firsts = new Column(Float64Array);
  private readonly ofBoxes = new Column(Float64Array);

  get length(): number {
    return this.lines.length;
  }

  get classNameCount(): number {
    return this.classNames.length;
  }

  push(entry: Listed, line: number): void {
    const { count, first, ofBox } =
      'labels' in entry ? entry.labels : { count: 0, first: this.placeOf(labelText(entry.className)), ofBox: 0 };
    this.paths.push(entry.path);
    this.lines.push(line);
    this.counts.push(count);
    this.firsts.push(first);
    this.ofBoxes.push(ofBox);
  }

  labelsAt(index: number): Labels {
    return { count: this.counts.at(index), first: this.firsts.at(index), ofBox: this.ofBoxes.at(index) };
  }

  /** Undefined for an entry with numbers. */
  classNameAt(index: number): string | undefined {
    return this.counts.at(index) === 0 ? this.classNames[this.firsts.at(index)] : undefined;
  }

  *[Symbol.iterator](): Generator<ListEntry, void> {
    for (let index = 0; index < this.length; index++) {
      const [path, line, className] = [this.paths.at(index), this.lines.at(index), this.classNameAt(index)];
      yield className === undefined ? { path, line, labels: this.labelsAt(index) } : { path, line, className };
    }
  }

  private placeOf(className: string): number {
    if (!this.places.has(className)) this.places.set(className, this.classNames.push(className) - 1);
    return this.places.get(className)!;
  }
}
