// A list of images and their labels as a data set: Chainer's, Caffe's, Paddle's, im2rec's or Kaggle's.

import { UserError } from '../../util/errors.ts';
import { MOST_CLASSES } from '../../util/limits.ts';
import { option, say } from '../../util/wording.ts';
import { excerpt, PICTURE_NAME, type Row, rowsIn } from '../cells.ts';
import { Column } from '../column.ts';
import type { Dataset, Problem } from '../dataset.ts';
import { compareNames, type Files, joinPath, listVisible, splitPath } from '../files.ts';
import { readClassNames, tooManyClasses } from '../labels/class-names.ts';
import { knownValidationSynset } from '../labels/imagenet.ts';
import { classNumbers, type Labelling } from '../labels/labels.ts';
import { asSynsets, misnumbering } from '../labels/numbering.ts';
import type { Paths } from '../paths.ts';
import { Samples } from '../samples.ts';
import { bestNamed, isNamed, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import { devkitEntries, withoutDevkitIds } from './devkit.ts';
import { Finder, type FoundPaths } from './finder.ts';
import { LineProblems } from './line-problems.ts';
import { ListEntries } from './list-entries.ts';
import { columnReader, type Listed, parseListLine } from './list-lines.ts';

const FORM = "an image's path and its label, such as cats/1.jpg 0";
/** So many lines, spread over the list, are tried in each folder that its paths may start from. */
const PROBES = 50;
/** Lines above a header may pass for entries, as "Survey 2024" does. */
const MOST_TITLES = 3;

function parseList(path: string, rows: Iterable<Row>, leftOut: LineProblems): ListEntries {
  const entries = new ListEntries();
  const known: Listed[] = [];
  const fault = ({ text }: Row): string => `${excerpt(text)} is not ${FORM}`;
  let firstOdd: Row | undefined;
  let byColumns: ReturnType<typeof columnReader>;
  for (const row of rows) {
    const { text, number } = row;
    const listed = text.startsWith('# ') ? undefined : byColumns ? byColumns(row) : parseListLine(text);
    if (listed) {
      entries.push(listed, number);
      if (entries.classNameCount > MOST_CLASSES) throw tooManyClasses(path);
      if (knownValidationSynset(listed.path)) known.push(listed);
      continue;
    }
    if (!byColumns && !PICTURE_NAME.test(text) && entries.length <= MOST_TITLES) {
      byColumns = columnReader(row.whole);
      if (byColumns || entries.length === 0) continue;
    }
    if (text.startsWith('#')) continue;
    firstOdd ??= row;
    leftOut.add(number, () => fault(row));
  }
  if (entries.length > leftOut.count) return withoutDevkitIds(path, entries, known);
  const cause = firstOdd
    ? `${path}, line ${firstOdd.number}: ${fault(firstOdd)}`
    : `${path} lists no images. Each line should be ${FORM}`;
  throw new UserError(
    'invalid-data',
    `${cause}. A table with other columns needs a header that names these two "path" and "label".`,
  );
}

/** In a function of its own, so that the file's bytes are freed once they are parsed. */
async function readEntries(files: Files, path: string, leftOut: LineProblems): Promise<ListEntries> {
  const bytes = await files.read(path);
  return devkitEntries(path, rowsIn(bytes, path)) ?? parseList(path, rowsIn(bytes, path), leftOut);
}

/** Paths start from the root or, as in Caffe's lists, from its folder for the list's split, or from its `images`. */
async function likelyRoots(files: Files, root: string, list: string): Promise<string[]> {
  const folders = await listVisible(files, root, ({ kind }) => kind === 'folder');
  const words = [TRAIN_NAMES, VAL_NAMES].find((names) => isNamed(splitPath(list), names)) ?? [];
  const own = words.filter((word) => isNamed(splitPath(list), [word]));
  const below = [[...own, ...words], ['images']].flatMap((names) => bestNamed(folders, names));
  return [root, ...below.map(({ name }) => joinPath(root, name))];
}

/** For the first of `roots` that has any of the images. */
async function chooseFinder(files: Files, roots: readonly string[], list: string, paths: Paths): Promise<Finder> {
  const finders = roots.map((root) => new Finder(files, root));
  // The second round is for a large list of which only a few images are here.
  for (const stride of [Math.ceil(paths.length / PROBES), 1]) {
    for (const finder of finders) {
      for (let at = 0; at < paths.length; at += stride) if (await finder.find(paths.at(at), 'file')) return finder;
    }
  }
  throw new UserError('invalid-data', [
    `None of the images in ${list} is there, such as ${joinPath(roots[0]!, paths.at(0))}. `,
    {
      usually: say`Give ${option('root')} the folder that its paths start from, or put the list in that folder.`,
      page: 'Put the list in the folder that its paths start from, and choose that.',
    },
  ]);
}

/** "Cat" beside "cat" is a slip more often than not, but "A" beside "a" may be meant. */
function lookAlikes(file: string, classes: readonly string[]): Problem[] {
  const seen = new Map<string, string>();
  return classes.flatMap((name) => {
    const key = name
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\s._-]/g, '');
    const other = seen.get(key);
    seen.set(key, name);
    return other === undefined ? [] : { file, problem: `has both ${other} and ${name}, which count as two classes` };
  });
}

/** Of the entries at `places`. */
async function labelsOf(files: Files, path: string, entries: ListEntries, places: Uint32Array): Promise<Labelling> {
  const worded = places.find((place) => entries.classNameAt(place) !== undefined);
  if (worded === undefined) {
    const named = await readClassNames(files, path);
    const placeOf = (at: number): string => `${path}, line ${entries.lines.at(places[at]!)}`;
    return classNumbers(path, places.length, (at) => entries.labelsAt(places[at]!), named, placeOf);
  }
  const names = new Set<string>();
  for (const place of places) {
    const name = entries.classNameAt(place);
    if (name === undefined) {
      throw new UserError(
        'invalid-data',
        `${path}, line ${entries.lines.at(worded)}: the label ${excerpt(entries.classNameAt(worded)!)} is not a number, ` +
          `but that of line ${entries.lines.at(place)} is. Give every image a number, or every image a name.`,
      );
    }
    names.add(name);
  }
  const classes = [...names].sort(compareNames);
  const numbers = new Map(classes.map((name, label) => [name, label]));
  const labels = new Int32Array(places.length).map((_, at) => numbers.get(entries.classNameAt(places[at]!)!)!);
  return { labels, classes, problems: lookAlikes(path, classes) };
}

/** The places of the entries whose labels count. */
function labelledPlaces(entries: ListEntries, found: FoundPaths, root: string, leftOut: LineProblems): Uint32Array {
  const places = new Column(Uint32Array);
  for (let at = 0; at < entries.length; at++) {
    if (!found.has(at))
      leftOut.add(entries.lines.at(at), () => `${joinPath(root, entries.paths.at(at))} does not exist`);
    // A missing image's class still counts, but a title such as "Survey 2024" has none.
    if (found.has(at) || PICTURE_NAME.test(entries.paths.at(at))) places.push(at);
  }
  return places.view();
}

/** Relative paths start from `root`, which is the list's own folder unless given, or else from one of `otherRoots`. */
export async function readList(
  files: Files,
  path: string,
  root = splitPath(path).folder,
  otherRoots: readonly string[] = [],
): Promise<Dataset> {
  const leftOut = new LineProblems(path);
  const entries = await readEntries(files, path, leftOut);
  const roots = [...(await likelyRoots(files, root, path)), ...otherRoots];
  const finder = await chooseFinder(files, roots, path, entries.paths);
  const found = await finder.findAll(entries.paths);
  const labelled = labelledPlaces(entries, found, finder.root, leftOut);
  const { labels, classes, ...labelling } = await labelsOf(files, path, entries, labelled);
  const train = new Samples(found, labels, labelled).where((_, at) => found.has(labelled[at]!));
  const problems = leftOut.list();
  const doubt = labelling.namesFile && misnumbering(train, classes);
  if (doubt) problems.unshift({ file: path, problem: `${doubt} in ${labelling.namesFile}. Correct one of them` });
  return {
    ...labelling,
    layout: `images listed in ${splitPath(path).name}`,
    root: path,
    classes: asSynsets(classes, train),
    hasList: true,
    train,
    val: Samples.NONE,
    problems: [...labelling.problems, ...problems],
  };
}
