// Food-101's own layout. Both splits share `images/<class>/`; only the lists in `meta/` separate them.

import { UserError } from '../../util/errors.ts';
import { PICTURE_EXTENSION, readRows, unquoted } from '../cells.ts';
import type { Dataset, Problem, Sample } from '../dataset.ts';
import { type Entry, type Files, findEntry, type Line, listVisible } from '../files.ts';
import { LineProblems } from '../lists/line-problems.ts';
import { Samples } from '../samples.ts';

/** What a line and a file have in common however the line was typed: `<class>/<number>`. */
function keyOf(path: string): string {
  return path.normalize().replace(PICTURE_EXTENSION, '').toLowerCase();
}

async function readList(files: Files, path: string): Promise<Line[]> {
  const rows = await readRows(files, path);
  return Array.from(rows, ({ text, number }) => ({ text: unquoted(text), number })).filter(({ text }) => text !== '');
}

/** Each class's name, in the list's order, with its folder's. Labels are line numbers, so the list is never sorted. */
async function readClasses(files: Files, list: string, images: string): Promise<{ name: string; folder: string }[]> {
  const entries = await listVisible(files, images);
  const folders = new Map(entries.filter(({ kind }) => kind === 'folder').map(({ name }) => [keyOf(name), name]));
  const classes = new Map<string, { name: string; folder: string }>();
  for (const [index, { text, number }] of (await readList(files, list)).entries()) {
    const folder = folders.get(keyOf(text));
    if (index === 0 && !folder && /^(class|label|name|categor)\w*$/i.test(text)) continue;
    if (classes.has(keyOf(text)))
      throw new UserError('invalid-data', `${list}, line ${number}: ${text} is listed twice. Remove one.`);
    if (!folder) {
      throw new UserError(
        'invalid-data',
        `${list}, line ${number}: there is no folder ${images}/${text}. Add it, or remove the line.`,
      );
    }
    classes.set(keyOf(text), { name: folder.normalize(), folder });
  }
  if (classes.size === 0)
    throw new UserError('invalid-data', `${list} is empty. Each line should name a folder in ${images}.`);
  return [...classes.values()];
}

/** Null if the folder does not have this layout. */
export async function readFood101(files: Files, root: string, entries: readonly Entry[]): Promise<Dataset | null> {
  const meta = findEntry(entries, 'folder', 'meta')?.name;
  const images = findEntry(entries, 'folder', 'images')?.name;
  if (!meta || !images) return null;
  const lists = await listVisible(files, `${root}/${meta}`);
  const listPath = (name: string): string => {
    const entry = findEntry(lists, 'file', name);
    if (entry) return `${root}/${meta}/${entry.name}`;
    throw new UserError(
      'invalid-data',
      `${root}/${meta} has no ${name}. Food-101's layout needs classes.txt, train.txt and test.txt there.`,
    );
  };

  const classes = await readClasses(files, listPath('classes.txt'), `${root}/${images}`);
  const pictures = new Map<string, Sample>();
  for (const [label, { folder }] of classes.entries()) {
    for (const { name } of await listVisible(files, `${root}/${images}/${folder}`)) {
      pictures.set(keyOf(`${folder}/${name}`), { file: `${root}/${images}/${folder}/${name}`, label });
    }
  }

  const problems: Problem[][] = [];
  const listedIn = new Map<Sample, string>();
  const readSplit = async (name: string): Promise<Samples> => {
    const file = listPath(name);
    const samples: Sample[] = [];
    const leftOut = new LineProblems(file);
    for (const { text, number } of await readList(files, file)) {
      const parts = text.split(/[/\\]/);
      const isHeader = parts.length === 1 && number === 1;
      if (isHeader) continue;
      const sample = pictures.get(keyOf(parts.slice(-2).join('/')));
      const earlier = sample && listedIn.get(sample);
      if (sample && !earlier) {
        listedIn.set(sample, name);
        samples.push(sample);
      } else {
        const reason = earlier ? `is already in ${earlier}` : `is not an image of a listed class in ${images}/`;
        leftOut.add(number, () => `${text} ${reason}`);
      }
    }
    problems.push(leftOut.list());
    if (samples.length > 0) return Samples.from(samples);
    throw new UserError(
      'invalid-data',
      `${file} names no image in ${root}/${images}. Each line should read <class>/<file name>.`,
    );
  };
  // The test split is read first, so that an image in both is never trained on.
  const val = await readSplit('test.txt');
  const train = await readSplit('train.txt');
  const names = classes.map(({ name }) => name);
  return { layout: "Food-101's layout", root, classes: names, train, val, isTest: true, problems: problems.flat() };
}
