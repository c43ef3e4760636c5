// Finds the folder that a list's paths start from.

import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';
import { type Entry, entriesIfAny, type Files, joinPath, listVisible } from '../files.ts';
import { Paths } from '../paths.ts';
import type { Names } from '../samples.ts';
import { areSeries, bestNamed, isMaskName, isNamed, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import { Finder } from './finder.ts';

/** So many lines, spread over the list, are tried in each folder that its paths may start from. */
const PROBES = 50;
/** More folders than this are classes, and not where a list's images may lie. */
const MOST_FOLDERS = 12;
const ABSOLUTE = /^(\/|[a-z]:\/|[a-z\d]+:\/\/)/i;

export interface Probes {
  readonly length: number;
  at(place: number): string | undefined;
}

export interface Location {
  /** One, or one for each part of a folder that was split for its size. */
  readonly finders: readonly Finder[];
  /** What the paths begin with on the machine that listed them. */
  readonly foreign: string;
}

/** A list's images as the disk has them. */
export interface Found extends Names {
  has(place: number): boolean;
}

/** Looks for the images of one list, or of one of its splits. */
export class Locator {
  /** Of the folders that paths usually start from, the root first. */
  private readonly finders: readonly Finder[];
  /** The names of the others that they may start from. */
  private readonly unusual: readonly string[];

  private constructor(
    private readonly files: Files,
    private readonly root: string,
    name: string,
    folders: readonly Entry[],
    otherRoots: readonly string[],
  ) {
    // Caffe's paths start from the folder for the list's split.
    const words = [TRAIN_NAMES, VAL_NAMES].find((names) => isNamed({ name }, names)) ?? [];
    const own = words.filter((word) => isNamed({ name }, [word]));
    const usual = [[...own, ...words], ['images']].flatMap((names) => bestNamed(folders, names));
    // Splits often number their images alike, so one's list is not looked for in the other's folder.
    const rivalWords = words === VAL_NAMES ? TRAIN_NAMES : VAL_NAMES;
    const inOrder = usual.toSorted((a, b) => Number(isNamed(a, rivalWords)) - Number(isNamed(b, rivalWords)));
    const roots = [root, ...inOrder.map((folder) => joinPath(root, folder.name)), ...otherRoots];
    this.finders = roots.map((each) => new Finder(files, each));
    const others = folders.filter((folder) => !isNamed(folder, [...TRAIN_NAMES, ...VAL_NAMES]));
    const more = [
      ...usual,
      ...(words === VAL_NAMES ? [] : bestNamed(folders, TRAIN_NAMES)),
      ...(others.length <= MOST_FOLDERS ? others : []),
    ];
    this.unusual = [...new Set(more.map((folder) => folder.name))].filter((each) => !isMaskName(each));
  }

  /** `name` is the list's or the split's. */
  static async open(files: Files, root: string, name: string, otherRoots: readonly string[]): Promise<Locator> {
    return new Locator(files, root, name, await listVisible(files, root, ({ kind }) => kind === 'folder'), otherRoots);
  }

  async locate(paths: Probes): Promise<Location | undefined> {
    const stride = Math.ceil(paths.length / PROBES);
    // The second round is for a large list of which only a few images are here.
    const usual = (await firstWith(this.finders, paths, stride, '')) ?? (await firstWith(this.finders, paths, 1, ''));
    if (usual) return this.withOtherParts(usual, this.finders, '');
    const all = [this.finders[0]!, ...(await this.unusualFinders())];
    for (const foreign of ['', ...foreignStarts(paths, stride)]) {
      const finder = await firstWith(all, paths, stride, foreign);
      if (finder) return this.withOtherParts(finder, all, foreign);
    }
    return undefined;
  }

  noneThere(list: string, example: string): UserError {
    return new UserError('invalid-data', [
      `None of the images in ${list} is there, such as ${joinPath(this.root, example)}. `,
      {
        usually: say`Give ${option('root')} the folder that its paths start from, or put the list in that folder.`,
        page: 'Put the list in the folder that its paths start from, and choose that.',
      },
    ]);
  }

  private withOtherParts(finder: Finder, all: readonly Finder[], foreign: string): Location {
    const isPart = (other: Finder): boolean =>
      other.root !== finder.root &&
      ![other.root, finder.root].includes(this.root) &&
      areSeries([other.root, finder.root]);
    return { finders: [finder, ...all.filter(isPart)], foreign };
  }

  /** With those within them: an archive unpacks as train/train, and a split may keep its images in train/images. */
  private async unusualFinders(): Promise<Finder[]> {
    const roots: string[] = [];
    for (const name of this.unusual) {
      const folder = joinPath(this.root, name);
      const inner = await entriesIfAny(this.files, folder, (entry) => [name, 'images'].includes(entry.name));
      roots.push(folder, ...inner.map((entry) => joinPath(folder, entry.name)));
    }
    return roots.map((root) => new Finder(this.files, root));
  }
}

/** What paths from another machine all begin with, the shortest first. */
function* foreignStarts(paths: Probes, stride: number): Generator<string, void> {
  const first = paths.at(0) ?? '';
  if (!ABSOLUTE.test(first)) return;
  for (let end = first.indexOf('/'); end >= 0; end = first.indexOf('/', end + 1)) {
    const start = first.slice(0, end + 1);
    for (let at = 0; at < paths.length; at += stride) if (!paths.at(at)!.startsWith(start)) return;
    yield start;
  }
}

const without = (foreign: string, path: string): string =>
  path.startsWith(foreign) ? path.slice(foreign.length) : path;

/** The first of `finders` that has any of the images. */
async function firstWith(
  finders: readonly Finder[],
  paths: Probes,
  stride: number,
  foreign: string,
): Promise<Finder | undefined> {
  for (const finder of finders) {
    for (let at = 0; at < paths.length; at += stride)
      if (await finder.find(without(foreign, paths.at(at)!), 'file')) return finder;
  }
  return undefined;
}

export async function findAt({ finders, foreign }: Location, listed: Paths): Promise<Found> {
  const paths = foreign === '' ? listed : new Paths();
  if (paths !== listed) for (let at = 0; at < listed.length; at++) paths.push(without(foreign, listed.at(at)));
  const parts = await Promise.all(finders.map((finder) => finder.findAll(paths)));
  if (parts.length === 1) return parts[0]!;
  return {
    byteLength: parts.reduce((sum, { byteLength }) => sum + byteLength, 0),
    has: (place) => parts.some((part) => part.has(place)),
    at: (place) => parts.find((part) => part.has(place))!.at(place),
  };
}
