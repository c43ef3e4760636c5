// A folder's entries, to be looked up by name. A Map of millions of them would take several times the memory.

import { PICTURE_EXTENSION } from '../cells.ts';
import { compareNames, type Entry } from '../files.ts';

const folded = (name: string): string => name.normalize().toLowerCase();

/** FNV-1a, which is quicker than the hash that random choices use. */
function hash(key: string): number {
  let code = 0x811c9dc5 | 0;
  for (let at = 0; at < key.length; at++) code = Math.imul(code ^ key.charCodeAt(at), 0x01000193);
  return code;
}

/** A hash table of places among names. Of those with one key, it has the first in order of name. */
class NameTable {
  /** Pairs of a place, counted from 1, and its key's hash. */
  private readonly slots: Int32Array;

  constructor(
    count: number,
    private readonly nameAt: (place: number) => string,
    private readonly keyOf: (name: string) => string,
  ) {
    this.slots = new Int32Array(2 * Math.ceil(1.4 * count + 1));
    for (let place = 0; place < count; place++) {
      const name = nameAt(place);
      const key = keyOf(name);
      const code = hash(key);
      const slot = this.slotOf(key, code);
      const rival = this.placeIn(slot);
      if (rival !== undefined && compareNames(name, nameAt(rival)) >= 0) continue;
      this.slots[slot] = place + 1;
      this.slots[slot + 1] = code;
    }
  }

  find(key: string): number | undefined {
    return this.placeIn(this.slotOf(key, hash(key)));
  }

  private placeIn(slot: number): number | undefined {
    return this.slots[slot] === 0 ? undefined : this.slots[slot]! - 1;
  }

  /** The slot that has the key, or else the empty one where it belongs. */
  private slotOf(key: string, code: number): number {
    const { slots } = this;
    for (let slot = 2 * ((code & 0x3fffffff) % (slots.length >> 1)); ; slot = (slot + 2) % slots.length) {
      const place = this.placeIn(slot);
      if (place === undefined || (slots[slot + 1] === code && this.keyOf(this.nameAt(place)) === key)) return slot;
    }
  }
}

export class Listing {
  private readonly text: string;
  private readonly offsets: Uint32Array;
  /** Of all that is no file. */
  private readonly kinds = new Map<number, Entry['kind']>();
  private readonly exact: NameTable;
  private byName: NameTable | undefined;
  private byStem: NameTable | undefined;

  /** `prefix` is what comes before a name in its path. */
  constructor(
    readonly prefix: string,
    entries: readonly Entry[],
  ) {
    this.text = entries.map(({ name }) => name).join('');
    this.offsets = new Uint32Array(entries.length + 1);
    entries.forEach(({ name, kind }, place) => {
      this.offsets[place + 1] = this.offsets[place]! + name.length;
      if (kind !== 'file') this.kinds.set(place, kind);
    });
    this.exact = this.tableBy((name) => name);
  }

  /** The name of the entry with this very name or else, in any letter case, with it or with it and an extension. */
  find(name: string, kind: Entry['kind']): string | undefined {
    const exact = this.exact.find(name);
    const place = exact ?? this.findLoosely(folded(name));
    if (place === undefined || (this.kinds.get(place) ?? 'file') !== kind) return undefined;
    return place === exact ? name : this.nameAt(place);
  }

  private findLoosely(key: string): number | undefined {
    this.byName ??= this.tableBy(folded);
    const place = this.byName.find(key);
    if (place !== undefined) return place;
    this.byStem ??= this.tableBy((name) => folded(name.replace(PICTURE_EXTENSION, '')));
    return this.byStem.find(key);
  }

  private nameAt(place: number): string {
    return this.text.slice(this.offsets[place], this.offsets[place + 1]);
  }

  private tableBy(keyOf: (name: string) => string): NameTable {
    return new NameTable(this.offsets.length - 1, this.nameAt.bind(this), keyOf);
  }
}
