// Finds the files that a list names. Each folder is listed once, where asking after each file would take minutes.

import { UserError } from '../errors.ts';
import { PICTURE_EXTENSION } from './cells.ts';
import { compareNames, type Entry, type Files, joinPath } from './files.ts';

const folded = (name: string): string => name.normalize().toLowerCase();

class Folder {
  private readonly exact: Map<string, Entry>;
  private loose: Map<string, Entry> | undefined;

  constructor(
    readonly path: string,
    entries: readonly Entry[],
  ) {
    this.exact = new Map(entries.map((entry) => [entry.name, entry]));
  }

  /** The path of the entry with this very name or else, in any letter case, with it or with it and an extension. */
  find(name: string, kind: Entry['kind']): string | undefined {
    const entry = this.exact.get(name) ?? this.byLooseName().get(folded(name));
    return entry?.kind === kind ? joinPath(this.path, entry.name) : undefined;
  }

  private byLooseName(): Map<string, Entry> {
    if (this.loose) return this.loose;
    const entries = [...this.exact.values()].sort((a, b) => compareNames(b.name, a.name));
    const stems = entries.map((entry) => [folded(entry.name.replace(PICTURE_EXTENSION, '')), entry] as const);
    this.loose = new Map([...stems, ...entries.map((entry) => [folded(entry.name), entry] as const)]);
    return this.loose;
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
