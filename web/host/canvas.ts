// Against fingerprinting, Firefox's resistFingerprinting gives a page random stripes in place of a canvas's pixels.

const SIDE = 8;
/** Milder protections, such as Brave's, change a few values by a level or two. That does training no harm. */
const MOST_NOISE = 8;

export const HOW_TO_ALLOW_CANVAS =
  "In Firefox, add this site's host name to privacy.resistFingerprinting.exemptedDomains in about:config, and reload";

export function isCanvasReadable(): boolean {
  const context = new OffscreenCanvas(SIDE, SIDE).getContext('2d', { willReadFrequently: true })!;
  const drawn = new Uint8ClampedArray(4 * SIDE * SIDE).map((_, at) => (at % 4 === 3 ? 255 : at));
  context.putImageData(new ImageData(drawn, SIDE), 0, 0);
  return context.getImageData(0, 0, SIDE, SIDE).data.every((value, at) => Math.abs(value - drawn[at]!) <= MOST_NOISE);
}
