// Finds the files that a list names. Each folder is listed once, where asking after each file would take minutes.

import { UserError } from '../../util/errors.ts';
import { type Entry, type Files, joinPath, rootOf } from '../files.ts';
import { type Parts, Paths, partsOf } from '../paths.ts';
import { Listing } from './listing.ts';

/** Those that the disk lists meanwhile. */
const FOLDERS_AHEAD = 8;
const NOTHING = new Listing('', []);

const [MISSING, AS_LISTED, FIRST_RESPELLED] = [0, 1, 2];

/** A list's paths as the disk has them. Only a name that is spelled otherwise there is kept a second time. */
export class FoundPaths {
  /** Each listed prefix's own. */
  readonly prefixes = new Map<string, string>();
  private readonly states: Uint32Array;
  private readonly respelled = new Paths();

  constructor(private readonly listed: Paths) {
    this.states = new Uint32Array(listed.length);
  }

  get byteLength(): number {
    return this.listed.byteLength + this.states.byteLength + this.respelled.byteLength;
  }

  add(place: number, otherName?: string): void {
    this.states[place] = otherName === undefined ? AS_LISTED : FIRST_RESPELLED + this.respelled.length;
    if (otherName !== undefined) this.respelled.push(otherName);
  }

  has(place: number): boolean {
    return this.states[place] !== MISSING;
  }

  at(place: number): string {
    const [prefix, name] = this.partsAt(place);
    return prefix + name;
  }

  partsAt(place: number): Parts {
    const [prefix, name] = this.listed.partsAt(place);
    const state = this.states[place]!;
    return [this.prefixes.get(prefix)!, state === AS_LISTED ? name : this.respelled.at(state - FIRST_RESPELLED)];
  }
}

export class Finder {
  private readonly listings = new Map<string, Promise<Listing>>();

  constructor(
    private readonly files: Files,
    readonly root: string,
  ) {}

  /** Goes folder by folder, since hopping among them as a shuffled list does keeps the processor waiting for memory. */
  async findAll(paths: Paths): Promise<FoundPaths> {
    const found = new FoundPaths(paths);
    let current: { prefix: string; listing: Listing } | undefined;
    for (const { places, parts, following } of paths.byFolder(FOLDERS_AHEAD)) {
      // A failure is met when its turn comes.
      for (const prefix of following) this.list(prefix).catch(() => {});
      for (let at = 0; at < places.length; at++) {
        const [prefix, name] = parts[at]!;
        if (current?.prefix !== prefix) {
          // A folder has one turn, unless there are more than `Paths` can number.
          if (current && !paths.hasUnnumberedFolders) this.listings.delete(current.prefix);
          current = { prefix, listing: await this.list(prefix) };
          found.prefixes.set(prefix, current.listing.prefix);
        }
        const onDisk = current.listing.find(name, 'file');
        if (onDisk !== undefined) found.add(places[at]!, onDisk === name ? undefined : onDisk);
      }
    }
    return found;
  }

  /** `prefix` is absolute, or starts from the root. A folder that is not there is empty. */
  private list(prefix: string): Promise<Listing> {
    if (!this.listings.has(prefix)) this.listings.set(prefix, this.open(prefix));
    return this.listings.get(prefix)!;
  }

  async find(path: string, kind: Entry['kind']): Promise<string | undefined> {
    const [prefix, name] = partsOf(path);
    const listing = await this.list(prefix);
    const found = listing.find(name, kind);
    return found && listing.prefix + found;
  }

  private async open(prefix: string): Promise<Listing> {
    const start = rootOf(prefix);
    const names = prefix
      .slice(start.length)
      .split('/')
      .filter((name) => name !== '' && name !== '.');
    const folder = start + names.join('/');
    const hasOwnName = names.length > 0 && names.at(-1) !== '..';
    // Outside the root, the folders on the way may be large or closed, so they are listed only if the path fails as it is.
    const isOutside = start !== '' || names.includes('..');
    const asListed = isOutside || !hasOwnName ? await this.listingAt(joinPath(this.root, folder)) : undefined;
    if (asListed || !hasOwnName) return asListed ?? NOTHING;
    const found = await this.find(folder, 'folder');
    return (found && (await this.listingAt(found))) || NOTHING;
  }

  private async listingAt(path: string): Promise<Listing | undefined> {
    try {
      return new Listing(partsOf(joinPath(path, 'name'))[0], await this.files.list(path));
    } catch (error) {
      if (error instanceof UserError) return undefined;
      throw error;
    }
  }
}
