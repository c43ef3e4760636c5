// Data sets of ImageNet's size, in little room: every picture is the same small one.

import { appendFileSync, linkSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import { Random } from '../../src/util/random.ts';

const PICTURES = 1_281_167;
const PER_WRITE = 2 ** 16;

const labelOf = (picture: number): number => picture % IMAGENET_CLASSES.length;

function pathOf(picture: number): string {
  const synset = IMAGENET_CLASSES[labelOf(picture)]!;
  return `${synset}/${synset}_${10_000 + Math.floor(picture / IMAGENET_CLASSES.length)}.JPEG`;
}

function writeInPieces(file: string, count: number, piece: (index: number) => Uint8Array | string): void {
  writeFileSync(file, '');
  for (let first = 0; first < count; first += PER_WRITE) {
    const pieces = Array.from({ length: Math.min(PER_WRITE, count - first) }, (_, at) => piece(first + at));
    appendFileSync(file, typeof pieces[0] === 'string' ? pieces.join('') : Buffer.concat(pieces as Uint8Array[]));
  }
}

/** Class folders. Each class is one file under many names, since a file can have only so many hard links. */
export function writeFolders(folder: string, picture: Uint8Array): void {
  for (const [label, synset] of IMAGENET_CLASSES.entries()) {
    mkdirSync(join(folder, synset), { recursive: true });
    const first = join(folder, pathOf(label));
    writeFileSync(first, picture);
    for (let at = label + IMAGENET_CLASSES.length; at < PICTURES; at += IMAGENET_CLASSES.length) {
      linkSync(first, `${folder}/${pathOf(at)}`);
    }
  }
}

/** A shuffled list of what is in `pictures`, which it reaches through `times` symbolic links beside it. */
export function writeList(folder: string, pictures: string, times: number): void {
  mkdirSync(folder);
  for (let copy = 0; copy < times; copy++) symlinkSync(pictures, join(folder, `part${copy}`));
  const order = new Random(0).permutation(times * PICTURES);
  writeInPieces(join(folder, 'train.txt'), order.length, (line) => {
    const picture = order[line]! % PICTURES;
    return `part${Math.floor(order[line]! / PICTURES)}/${pathOf(picture)} ${labelOf(picture)}\n`;
  });
}

/** A RecordIO file and its index. */
export function writeRecords(folder: string, picture: Uint8Array, times: number): void {
  mkdirSync(folder);
  const blank = Buffer.alloc(32 + 4 * Math.ceil(picture.length / 4));
  blank.writeUInt32LE(0xced7230a);
  blank.writeUInt32LE(24 + picture.length, 4);
  blank.set(picture, 32);
  writeInPieces(join(folder, 'train.rec'), times * PICTURES, (id) => {
    const record = Buffer.from(blank);
    record.writeFloatLE(labelOf(id), 12);
    record.writeUInt32LE(id, 16);
    return record;
  });
  writeInPieces(join(folder, 'train.idx'), times * PICTURES, (id) => `${id}\t${id * blank.length}\n`);
}
