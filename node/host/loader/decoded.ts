// Decoded images, kept between epochs in memory that the loader's threads share. Nothing is ever evicted: where not all
// fit, an epoch that evicted would lose each image before its next turn.

import { type Dimensions, type Picture, REDUCTIONS, reducedBy, wholeOf } from '../../../src/augment/picture.ts';
import type { PictureReader } from '../../../src/data/batches/batches.ts';
import { hash } from '../../../src/util/random.ts';
import { memoryLimit } from '../system/memory.ts';

const BUDGET = { bytes: 2 ** 30, fractionOfMemory: 1 / 16 };
/** With more, the budget would hold too few of them to matter. */
const MOST_IMAGES = 2 ** 16;
const SLOTS = 2 * MOST_IMAGES;
/** The table's first words. */
const COUNT = { images: 0, bytes: 1, length: 2 };
/** A slot's words: its name's two hashes, the image's full size, and for each reduction where its pixels end. */
const FIELD = { key: 0, check: 1, width: 2, height: 3, ends: 4, length: 4 + REDUCTIONS.length };
const TABLE_WORDS = COUNT.length + SLOTS * FIELD.length;

/** Its pages cost nothing until they are used. */
export function decodedMemory(
  bytes: number = Math.min(BUDGET.bytes, BUDGET.fractionOfMemory * memoryLimit()),
): SharedArrayBuffer {
  return new SharedArrayBuffer(4 * TABLE_WORDS + Math.floor(bytes));
}

class Store {
  private readonly table: Int32Array;
  private readonly pixels: Uint8Array;

  constructor(memory: SharedArrayBuffer) {
    this.table = new Int32Array(memory, 0, TABLE_WORDS);
    this.pixels = new Uint8Array(memory, 4 * TABLE_WORDS);
  }

  /** The first time that a file is asked for, it is only noted: a single pass gains nothing. */
  slotIfSeen(file: string): Int32Array | undefined {
    const { table } = this;
    if (Atomics.load(table, COUNT.images) > MOST_IMAGES) return undefined;
    const [key, check] = [hash('key', file) | 1, hash(file, 'check') | 1];
    for (let place = key >>> 1; ; place++) {
      const slot = table.subarray(COUNT.length + (place % SLOTS) * FIELD.length).subarray(0, FIELD.length);
      const held = Atomics.compareExchange(slot, FIELD.key, 0, key);
      if (held === key && Atomics.load(slot, FIELD.check) === check) return slot;
      if (held !== 0) continue;
      Atomics.store(slot, FIELD.check, check);
      Atomics.add(table, COUNT.images, 1);
      return undefined;
    }
  }

  get isFull(): boolean {
    return Atomics.load(this.table, COUNT.bytes) >= this.pixels.length;
  }

  find(slot: Int32Array, needed: Parameters<PictureReader>[1]): Picture | undefined {
    const full = { width: Atomics.load(slot, FIELD.width), height: Atomics.load(slot, FIELD.height) };
    if (full.width === 0 || full.height === 0) return undefined;
    const { reduction = 1 } = needed(full);
    const end = Atomics.load(slot, FIELD.ends + REDUCTIONS.indexOf(reduction));
    // A negative end is of an image that its decoder does not reduce.
    const { width, height } = end < 0 ? full : reducedBy(full, reduction);
    return end === 0
      ? undefined
      : { width, height, data: this.pixels.subarray(Math.abs(end) - 3 * width * height, Math.abs(end)) };
  }

  /** Without a reduction, it serves for all. */
  keep(slot: Int32Array, full: Dimensions, { data }: Picture, reduction?: number): void {
    const end = Atomics.add(this.table, COUNT.bytes, data.length) + data.length;
    if (end > this.pixels.length || end < data.length)
      return void Atomics.store(this.table, COUNT.bytes, this.pixels.length);
    this.pixels.set(data, end - data.length);
    Atomics.store(slot, FIELD.height, full.height);
    Atomics.store(slot, FIELD.width, full.width);
    for (const [level, each] of REDUCTIONS.entries()) {
      if (reduction === undefined || each === reduction)
        Atomics.store(slot, FIELD.ends + level, reduction ? end : -end);
    }
  }
}

/** It gives the pixels that `read` would. */
export function keepingDecoded(read: PictureReader, memory?: SharedArrayBuffer): PictureReader {
  if (!memory) return read;
  const store = new Store(memory);
  return async (file, needed) => {
    const slot = store.slotIfSeen(file);
    const found = slot && store.find(slot, needed);
    if (found) return found;
    if (!slot || store.isFull) return read(file, needed);
    let asked: { full: Dimensions; reduction: number } | undefined;
    const whole = await read(file, (full) => {
      const { reduction = 1 } = needed(full);
      asked = { full, reduction };
      return { ...wholeOf(reducedBy(full, reduction)), reduction };
    }).catch(() => undefined);
    // A file may be damaged below the box that is needed.
    if (!whole || (asked && whole.width !== reducedBy(asked.full, asked.reduction).width)) return read(file, needed);
    if (!whole.stored) store.keep(slot, asked?.full ?? whole, whole, asked?.reduction);
    return whole;
  };
}
