// Finds the files that a list names. Each folder is listed once, where asking after each file would take minutes.

import { UserError } from '../errors.ts';
import { PICTURE_EXTENSION } from './cells.ts';
import { compareNames, type Entry, type Files, joinPath } from './files.ts';

const folded = (name: string): string => name.normalize().toLowerCase();

/** Of entries with one key, the first in order of name is kept, whatever order they were listed in. */
function byLooseName(entries: Iterable<Entry>, keyOf: (name: string) => string): Map<string, Entry> {
  const found = new Map<string, Entry>();
  for (const entry of entries) {
    const key = keyOf(entry.name);
    const rival = found.get(key);
    if (!rival || compareNames(entry.name, rival.name) < 0) found.set(key, entry);
  }
  return found;
}

class Folder {
  private readonly exact: Map<string, Entry>;
  private byName: Map<string, Entry> | undefined;
  private byStem: Map<string, Entry> | undefined;

  constructor(
    readonly path: string,
    entries: readonly Entry[],
  ) {
    this.exact = new Map(entries.map((entry) => [entry.name, entry]));
  }

  /** The path of the entry with this very name or else, in any letter case, with it or with it and an extension. */
  find(name: string, kind: Entry['kind']): string | undefined {
    const entry = this.exact.get(name) ?? this.findLoosely(folded(name));
    return entry?.kind === kind ? joinPath(this.path, entry.name) : undefined;
  }

  private findLoosely(key: string): Entry | undefined {
    this.byName ??= byLooseName(this.exact.values(), folded);
    if (this.byName.has(key)) return this.byName.get(key);
    this.byStem ??= byLooseName(this.exact.values(), (name) => folded(name.replace(PICTURE_EXTENSION, '')));
    return this.byStem.get(key);
  }
}

export class Finder {
  private readonly folders = new Map<string, Folder | undefined>();

  constructor(
    private readonly files: Files,
    readonly root: string,
  ) {}

  /** `path` is absolute, or starts from the root. */
  async find(path: string): Promise<string | undefined> {
    return this.entry(path, 'file');
  }

  private async entry(path: string, kind: Entry['kind']): Promise<string | undefined> {
    const cut = path.lastIndexOf('/') + 1;
    const prefix = path.slice(0, cut);
    if (!this.folders.has(prefix)) this.folders.set(prefix, await this.open(prefix));
    return this.folders.get(prefix)?.find(path.slice(cut), kind);
  }

  private async open(prefix: string): Promise<Folder | undefined> {
    const names = prefix.split('/').filter((name) => name !== '' && name !== '.');
    const isAbsolute = prefix.startsWith('/');
    const below = names.join('/');
    const path = isAbsolute
      ? `/${below}`
      : names.length === 0 || names.includes('..')
        ? joinPath(this.root, below)
        : await this.entry(below, 'folder');
    try {
      return path === undefined ? undefined : new Folder(path, await this.files.list(path));
    } catch (error) {
      if (error instanceof UserError) return undefined;
      throw error;
    }
  }
}
