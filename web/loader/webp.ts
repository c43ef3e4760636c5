// Chromium ignores a WebP's EXIF orientation, which it applies to JPEG and PNG.

const RIFF_HEADER = 12;
const ORIENTATION_TAG = 0x112;
const TAG_LENGTH = 12;

/** Sets the orientation to 1 in `bytes`, so that no browser applies it, and gives what it was. */
export function takeWebpOrientation(bytes: Uint8Array): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const wordAt = (at: number): string => String.fromCharCode(...bytes.subarray(at, at + 4));
  try {
    let chunk = RIFF_HEADER;
    while (wordAt(chunk) !== 'EXIF') chunk += 8 + 2 * Math.ceil(view.getUint32(chunk + 4, true) / 2);
    // Some writers keep JPEG's prefix.
    const tiff = chunk + 8 + (wordAt(chunk + 8) === 'Exif' ? 6 : 0);
    const isLittle = wordAt(tiff).startsWith('II');
    const tags = tiff + view.getUint32(tiff + 4, isLittle);
    for (let index = 0; index < view.getUint16(tags, isLittle); index++) {
      const tag = tags + 2 + index * TAG_LENGTH;
      if (view.getUint16(tag, isLittle) !== ORIENTATION_TAG) continue;
      const orientation = view.getUint16(tag + 8, isLittle);
      view.setUint16(tag + 8, 1, isLittle);
      return orientation >= 1 && orientation <= 8 ? orientation : 1;
    }
  } catch {
    // The file ended without one.
  }
  return 1;
}
