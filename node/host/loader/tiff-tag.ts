const SHORT_TYPE = 3;
const ENTRY_BYTES = 12;

/**
 * The first value of a tag in the first directory of a TIFF, or of EXIF data, which has the same form. NaN unless it
 * is a 16-bit number. A read beyond the end is a `RangeError`.
 */
export function shortTag(tiff: Buffer, tag: number): number | undefined {
  const isLittle = tiff.toString('latin1', 0, 2) === 'II';
  const read = (at: number, bytes: number): number =>
    isLittle ? tiff.readUIntLE(at, bytes) : tiff.readUIntBE(at, bytes);
  const directory = read(4, 4);
  for (let left = read(directory, 2), at = directory + 2; left > 0; left--, at += ENTRY_BYTES) {
    if (read(at, 2) === tag) return read(at + 2, 2) === SHORT_TYPE ? read(at + 8, 2) : Number.NaN;
  }
  return undefined;
}
