// Some cameras and scripts write a JPEG without its last two bytes, the end marker.

const MARKER = { end: 0xd9, scan: 0xda, firstRestart: 0xd0, frames: [0xc0, 0xc1, 0xc2] };
const COEFFICIENTS = 64;

/** Whether the file has no end marker, though it has begun the scans that give the last bit of every coefficient. */
function lacksOnlyEnd(bytes: Uint8Array): boolean {
  let [wanted, begun] = [Infinity, 0];
  for (let at = 2; at >= 0 && at + 1 < bytes.length; at = bytes.indexOf(0xff, at + 1)) {
    const marker = bytes[at + 1]!;
    if (marker === MARKER.end) return false;
    // These have no segment: a coded 0xff, padding, and restarts.
    if (marker === 0 || marker === 0xff || (marker & ~7) === MARKER.firstRestart) continue;
    const end = at + 2 + 256 * bytes[at + 2]! + bytes[at + 3]!;
    if (!(end <= bytes.length)) return false;
    if (MARKER.frames.includes(marker)) wanted = COEFFICIENTS * bytes[at + 9]!;
    if (marker === MARKER.scan) {
      const [first, last, bits] = bytes.subarray(end - 3, end);
      if ((bits! & 15) === 0) begun += bytes[at + 4]! * (last! - first! + 1);
    }
    at = end - 1;
  }
  return begun >= wanted;
}

/**
 * A copy with the marker, if that may be all that the JPEG lacks. Its last scan may still be cut, of which libjpeg only
 * warns: so any warning about the copy means damage.
 */
export function withEndMarker(bytes: Uint8Array): Uint8Array<ArrayBuffer> | undefined {
  if ((bytes.at(-2) === 0xff && bytes.at(-1) === MARKER.end) || !lacksOnlyEnd(bytes)) return undefined;
  const ended = new Uint8Array(bytes.length + 2);
  ended.set(bytes);
  ended.set([0xff, MARKER.end], bytes.length);
  return ended;
}
