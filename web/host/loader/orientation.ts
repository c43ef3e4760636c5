// EXIF orientation, where the browser does not apply it.

const ORIENTATION_TAG = 0x112;
const TAG_LENGTH = 12;

function wordAt(view: DataView, at: number): string {
  return String.fromCharCode(...[0, 1, 2, 3].map((byte) => view.getUint8(at + byte)));
}

/** Where each format's EXIF data begins. Without any, they run into the file's end, and throw. */
const FINDERS = {
  jpeg(view: DataView): number {
    let segment = 2;
    while (wordAt(view, segment + 4) !== 'Exif') segment += 2 + view.getUint16(segment + 2);
    return segment + 4;
  },
  png(view: DataView): number {
    let chunk = 8;
    while (wordAt(view, chunk + 4) !== 'eXIf') chunk += 12 + view.getUint32(chunk);
    return chunk + 8;
  },
  webp(view: DataView): number {
    let chunk = 12;
    while (wordAt(view, chunk) !== 'EXIF') chunk += 8 + 2 * Math.ceil(view.getUint32(chunk + 4, true) / 2);
    return chunk + 8;
  },
};

/** Sets the orientation to 1 in `bytes`, so that no decoder applies it, and gives what it was. */
export function takeOrientation(bytes: Uint8Array, format: keyof typeof FINDERS): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  try {
    const start = FINDERS[format](view);
    // JPEG has this prefix, and some writers of the others keep it.
    const tiff = start + (wordAt(view, start) === 'Exif' ? 6 : 0);
    const isLittle = wordAt(view, tiff).startsWith('II');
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
