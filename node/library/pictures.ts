import type { Pictures } from '../../src/library/classifier.ts';
import { decodePicture, pictureReader } from '../host/loader/decode.ts';

export const PICTURES: Pictures<string | Uint8Array> = {
  kinds: "paths, or of files' bytes",
  isOne: (given) => typeof given === 'string' || given instanceof Uint8Array,
  nameOf: (given) => (typeof given === 'string' ? given : undefined),
  read: (given, needed) => (typeof given === 'string' ? pictureReader()(given, needed) : decodePicture(given, needed)),
};
