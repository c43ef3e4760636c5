// Paths by the million: each folder once, and the names in them as UTF-8.

import { Column } from './column.ts';

/** The names lie in pages, so that no buffer is large or is copied to grow. */
const NAMES_PER_PAGE = 4096;
/** What a Uint16Array can number. A path in any further folder is kept whole. */
const MOST_FOLDERS = 2 ** 16;

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** The prefix is nothing, or the folder and a slash. */
export type Parts = readonly [prefix: string, name: string];

export function partsOf(path: string): Parts {
  const cut = path.lastIndexOf('/') + 1;
  return [path.slice(0, cut), path.slice(cut)];
}

interface Page {
  readonly bytes: Uint8Array;
  /** Name `i` is from `offsets[i]` to `offsets[i + 1]`. */
  readonly offsets: Uint32Array;
  readonly folders: Uint16Array;
  readonly isAscii: boolean;
}

function pageOf(names: readonly string[], folders: Uint16Array): Page {
  const text = names.join('');
  const bytes = encoder.encode(text);
  const isAscii = bytes.length === text.length;
  const offsets = new Uint32Array(names.length + 1);
  names.forEach((name, at) => {
    offsets[at + 1] = offsets[at]! + (isAscii ? name : encoder.encode(name)).length;
  });
  return { bytes, offsets, folders, isAscii };
}

/** A counting sort. Each folder's places end at its one of `ends`. */
function sortedByFolder(pages: readonly Page[], folderCount: number): { order: Uint32Array; ends: Uint32Array } {
  const next = new Uint32Array(folderCount + 1);
  for (const { folders } of pages) for (let at = 0; at < folders.length; at++) next[folders[at]! + 1]!++;
  for (let folder = 1; folder <= folderCount; folder++) next[folder]! += next[folder - 1]!;
  const order = new Uint32Array(next[folderCount]!);
  let place = 0;
  for (const { folders } of pages) for (let at = 0; at < folders.length; at++) order[next[folders[at]!]!++] = place++;
  return { order, ends: next };
}

/** They lie scattered, so they are fetched in short loops, where the waits for memory overlap, and decoded together. */
function namesAt(pages: readonly Page[], places: Uint32Array): string[] {
  const [starts, offsets] = [new Uint32Array(places.length), new Uint32Array(places.length + 1)];
  for (let at = 0; at < places.length; at++) {
    const within = pages[Math.floor(places[at]! / NAMES_PER_PAGE)]!.offsets;
    starts[at] = within[places[at]! % NAMES_PER_PAGE]!;
    offsets[at + 1] = offsets[at]! + within[(places[at]! % NAMES_PER_PAGE) + 1]! - starts[at]!;
  }
  const gathered = new Uint8Array(offsets[places.length]!);
  for (let at = 0; at < places.length; at++) {
    const { bytes } = pages[Math.floor(places[at]! / NAMES_PER_PAGE)]!;
    for (let from = starts[at]!, to = offsets[at]!, end = offsets[at + 1]!; to < end; ) gathered[to++] = bytes[from++]!;
  }
  const text = decoder.decode(gathered);
  const names: string[] = [];
  for (let at = 0; at < places.length; at++) {
    const [start, end] = [offsets[at], offsets[at + 1]];
    names.push(
      text.length === gathered.length ? text.slice(start, end) : decoder.decode(gathered.subarray(start, end)),
    );
  }
  return names;
}

/** `Paths` as plain data, which a structured clone keeps. */
export interface StoredPaths {
  readonly pages: readonly Page[];
  readonly folders: readonly string[];
  /** Those that fill no page. */
  readonly rest: readonly string[];
}

/** A list that only grows. */
export class Paths {
  length = 0;
  private readonly pages: Page[] = [];
  private readonly folders = [''];
  private readonly folderNumbers = new Map([['', 0]]);
  /** The page that is being filled. */
  private open = { names: [] as string[], folders: new Column(Uint16Array) };

  /** Going through the names in order, a page is decoded at once. */
  private decoded: { readonly page: Page; readonly text: string } | undefined;
  private latestPage: Page | undefined;

  static restore({ pages, folders, rest }: StoredPaths): Paths {
    const paths = new Paths();
    for (const folder of folders) paths.numberOf(folder);
    for (const page of pages) paths.pages.push(page);
    paths.length = pages.length * NAMES_PER_PAGE;
    for (const path of rest) paths.push(path);
    return paths;
  }

  stored(): StoredPaths {
    const { pages, folders } = this;
    return { pages, folders, rest: this.open.names.map((_, at) => this.at(pages.length * NAMES_PER_PAGE + at)) };
  }

  get hasUnnumberedFolders(): boolean {
    return this.folders.length === MOST_FOLDERS;
  }

  push(path: string): void {
    this.pushParts(partsOf(path));
  }

  pushParts([prefix, name]: Parts): void {
    const folder = this.numberOf(prefix);
    const { names, folders } = this.open;
    names.push(folder === 0 ? prefix + name : name);
    folders.push(folder);
    if (++this.length % NAMES_PER_PAGE > 0) return;
    this.pages.push(pageOf(names, folders.toArray()));
    this.open = { names: [], folders: new Column(Uint16Array) };
  }

  at(index: number): string {
    const [prefix, name] = this.partsAt(index);
    return prefix + name;
  }

  /** Paths in one folder get the very same string as their prefix, which a Map finds without reading it. */
  partsAt(index: number): Parts {
    const [page, place] = [this.pages[Math.floor(index / NAMES_PER_PAGE)], index % NAMES_PER_PAGE];
    const folder = page ? page.folders[place]! : this.open.folders.at(place);
    const name = page ? this.nameIn(page, place) : this.open.names[place]!;
    return folder === 0 ? partsOf(name) : [this.folders[folder]!, name];
  }

  /** Every path once, folder by folder, a page's worth at a time, with the prefixes of the next `ahead` folders. */
  *byFolder(ahead = 0): Generator<{ places: Uint32Array; parts: Parts[]; following: string[] }, void> {
    const pages = [...this.pages, pageOf(this.open.names, this.open.folders.view())];
    const { order, ends } = sortedByFolder(pages, this.folders.length);
    for (let [folder, start] = [0, 0]; start < order.length; ) {
      while (ends[folder] === start) folder++;
      const places = order.subarray(start, Math.min(ends[folder]!, start + NAMES_PER_PAGE));
      const prefix = this.folders[folder]!;
      const parts = namesAt(pages, places).map((name): Parts => (folder === 0 ? partsOf(name) : [prefix, name]));
      yield { places, parts, following: this.folders.slice(folder + 1, folder + 1 + ahead) };
      start += places.length;
    }
  }

  /** Text on the heap is counted at two bytes a character, which is the most that it takes. */
  get byteLength(): number {
    const text = [...this.folders, ...this.open.names].reduce((sum, { length }) => sum + 2 * length, 0);
    return this.pages.reduce(
      (sum, page) => sum + page.bytes.length + page.offsets.byteLength + page.folders.byteLength,
      text,
    );
  }

  private nameIn(page: Page, place: number): string {
    const [start, end] = [page.offsets[place], page.offsets[place + 1]];
    if (page === this.latestPage && page !== this.decoded?.page && page.isAscii)
      this.decoded = { page, text: decoder.decode(page.bytes) };
    this.latestPage = page;
    return page === this.decoded?.page
      ? this.decoded.text.slice(start, end)
      : decoder.decode(page.bytes.subarray(start, end));
  }

  private numberOf(folder: string): number {
    const known = this.folderNumbers.get(folder);
    if (known !== undefined || this.folders.length === MOST_FOLDERS) return known ?? 0;
    // A slice would keep alive all the text that it was cut from.
    const copy = decoder.decode(encoder.encode(folder));
    this.folderNumbers.set(copy, this.folders.length);
    return this.folders.push(copy) - 1;
  }
}
