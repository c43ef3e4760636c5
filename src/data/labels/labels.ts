// Labels as RecordIO files and lists give them: numbers, and at times several for one image.

import { UserError } from '../../util/errors.ts';
import { grouped } from '../../util/format.ts';
import type { Dataset } from '../dataset.ts';
import type { LabelSets } from '../samples.ts';

/** What matters of an image's labels. */
export interface Labels {
  readonly count: number;
  readonly first: number;
  /** The class of the first box, if the labels have the form of MXNet's for detection. Otherwise NaN. */
  readonly ofBox: number;
}

/** Detection labels are a header, which begins with its own length and a box's, then boxes: a class and corners. */
export function summariseLabels(count: number, labelAt: (index: number) => number): Labels {
  const first = labelAt(0);
  const box = count > 1 ? labelAt(1) : 0;
  const hasBoxes = Number.isInteger(first) && first >= 2 && box >= 5 && count > first && (count - first) % box === 0;
  return { count, first, ofBox: hasBoxes ? labelAt(first) : Number.NaN };
}

/** More than ImageNet-21k's. A higher label is believed only of a file with as many images. */
const MOST_CLASSES = 2 ** 15;

/** A title above the names of classes would shift them all, and shows only by the names that are left over. */
const MOST_TITLE_LINES = 3;

export interface ClassNames {
  readonly file: string;
  readonly names: readonly string[];
  /** Where its lines have numbers that do not start at 0: the names without them, in their order. */
  readonly byNumber?: ReadonlyMap<number, string>;
}

/** A file's classes, and the place among them of each image's. */
export interface Labelling extends Pick<Dataset, 'classes' | 'hasNumbers' | 'namesFile' | 'problems'> {
  readonly labels: Int32Array;
  readonly multi?: LabelSets;
}

function faultOf(label: number, most: number, named: ClassNames | undefined): string | undefined {
  if (!Number.isInteger(label)) return 'is not a whole number. Tandem learns classes, numbered from 0';
  if (label < 0) return 'is negative. Number the classes from 0, and leave out images that have none';
  if (named && label >= named.names.length) {
    const { file, names } = named;
    return `is out of range: ${file} names ${names.length} classes, from 0 to ${names.length - 1}. Correct one of them`;
  }
  if (!named && label >= most) return `would make more than ${grouped(most)} classes. Number them from 0, without gaps`;
  return undefined;
}

/** Undefined where a label is 0, or none has a line: the numbers in "2 stars" or "Boeing 737" are then part of the names. */
function byNumbersIn(
  { file, byNumber }: ClassNames,
  length: number,
  labelAt: (at: number) => number,
  placeOf: (at: number) => string,
): Labelling | undefined {
  if (!byNumber) return undefined;
  const used = new Set<number>();
  for (let at = 0; at < length; at++) used.add(labelAt(at));
  if (used.has(0) || ![...used].some((label) => byNumber.has(label))) return undefined;
  const places = new Map([...byNumber.keys()].map((number, place) => [number, place]));
  const labels = new Int32Array(length).map((_, at) => {
    const place = places.get(labelAt(at));
    if (place !== undefined) return place;
    throw new UserError('invalid-data', `${placeOf(at)}: ${file} has no class ${labelAt(at)}. Correct one of them.`);
  });
  return { labels, classes: [...byNumber.values()], namesFile: file, problems: [] };
}

/** Each image's class number, checked, and the classes. `placeOf` names an image's line or record. */
export function classNumbers(
  file: string,
  length: number,
  labelsAt: (at: number) => Labels,
  named: ClassNames | undefined,
  placeOf: (at: number) => string,
): Labelling {
  let [withBoxes, hasSeveral] = [0, false];
  for (let at = 0; at < length; at++) {
    const item = labelsAt(at);
    if (!Number.isNaN(item.ofBox)) withBoxes++;
    hasSeveral ||= item.count > 1;
  }
  const hasBoxes = 2 * withBoxes >= length;
  const own = named && !hasSeveral && byNumbersIn(named, length, (at) => labelsAt(at).first, placeOf);
  if (own) return own;
  const most = Math.max(MOST_CLASSES, length);
  let count = 0;
  const labels = new Int32Array(length).map((_, at) => {
    const item = labelsAt(at);
    const label = hasBoxes ? item.ofBox : item.first;
    if (hasBoxes && Number.isNaN(label)) {
      throw new UserError(
        'invalid-data',
        `${placeOf(at)}: the labels have no box with a class, as the others do. Correct or remove it.`,
      );
    }
    const fault = faultOf(label, most, named);
    if (fault)
      throw new UserError('invalid-data', `${placeOf(at)}: the label ${Number(label.toPrecision(7))} ${fault}.`);
    count = Math.max(count, label + 1);
    return label;
  });
  const problem = hasBoxes
    ? "has labels for object detection, so each image's class is taken to be that of its first box"
    : 'has several labels for an image, so the first is taken as its class';
  const problems = hasSeveral ? [{ file, problem }] : [];
  const spare = (named?.names.length ?? 0) - count;
  if (named && spare > 0 && spare <= MOST_TITLE_LINES && new Set(labels).size === count) {
    const counts = `names ${named.names.length} classes, but ${file} has only the labels 0 to ${count - 1}`;
    problems.push({ file: named.file, problem: `${counts}. If its first line is a title, remove that` });
  }
  return {
    labels,
    classes: named?.names ?? numberedClasses(count),
    hasNumbers: true,
    namesFile: named?.file,
    problems,
  };
}

export function numberedClasses(count: number): string[] {
  return Array.from({ length: count }, (_, label) => String(label));
}

/** Whether these different whole numbers would leave most classes empty, were they to count them. */
export function areSparse(numbers: readonly number[]): boolean {
  const areWhole = numbers.every((number) => Number.isSafeInteger(number) && number >= 0);
  return areWhole && numbers.length > 1 && numbers.some((number) => number >= 2 * numbers.length);
}

export function areNumbers(classes: readonly string[]): boolean {
  return classes.every((name, label) => name === String(label));
}
