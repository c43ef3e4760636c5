// The scripts' image operations, against Pillow, OpenCV, ChainerCV and MXNet. Bounds are in levels of 255.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { drawCanvas, randomCanvas, turnedSize } from '../../src/augment/canvas.ts';
import { DISTORTIONS, distortColours, ENHANCEMENTS } from '../../src/augment/colour.ts';
import { randomView } from '../../src/augment/crops.ts';
import { INTERPOLATIONS, RESIZERS } from '../../src/augment/filters.ts';
import { preprocessingOf, trainingTransform } from '../../src/settings/recipes.ts';
import { SCRIPT_RECIPES } from '../../src/settings/script-recipes.ts';
import { drawn, expectClose } from '../support/oracle.ts';
import { draws, expectSpreadOf, meanOf, transformed } from '../support/pictures.ts';
import { scripts, settingsOf } from '../support/recipes.ts';

const { noise, colours, spreads } = scripts;
const WIDE = { width: 500, height: 300 };

function changed(change, amount) {
  const pixels = colours.data.slice();
  change(pixels, amount);
  return pixels;
}

const boxOf = ({ rows, columns }) => [rows.start, columns.start, rows.length, columns.length];
const expectSpread = (spread, draw) => expectSpreadOf(draws(spread.count, draw), spread);

test.each(scripts.resized)("$interpolation to $height×$width is $resizer's", ({ height, width, data, ...filter }) => {
  const actual = transformed(noise, { size: [height, width], cropFraction: 1, cropMode: 'squash', ...filter });
  // OpenCV does not round between its two passes.
  expectClose(actual, data, { absolute: filter.resizer === 'opencv' && filter.interpolation !== 'nearest' ? 1 : 0 });
});

test.each(scripts.turned)("a turn of $degrees° is Pillow's", ({ degrees, expands, grey, data, width, height }) => {
  const frame = { ...(expands ? turnedSize(noise, degrees) : noise), left: 0, top: 0 };
  expect([frame.width, frame.height]).toEqual([width, height]);
  // Pillow rounds down.
  expectClose(drawCanvas(noise, { ...frame, degrees, frame, grey }, frame).data, data, { absolute: 1 });
});

test('a zoomed-out image lies whole on its canvas, and any box of that is drawn alike', () => {
  const canvas = { width: 30, height: 20, degrees: 0, grey: 7, frame: { ...noise, left: 4, top: 5 } };
  expect(drawCanvas(noise, canvas, canvas.frame).data).toEqual(noise.data);
  const corner = drawCanvas(noise, canvas, { left: 3, top: 4, width: 2, height: 2 });
  expect([...corner.data]).toEqual([...Array(9).fill(7), ...noise.data.subarray(0, 3)]);
});

test.each(scripts.enhanced)("$name by $amount is Pillow's to the bit", ({ name, amount, data }) => {
  expect(changed(ENHANCEMENTS[name], amount)).toEqual(data);
});

test.each(scripts.distorted)("SSD's $name by $amount is ChainerCV's", ({ name, amount, data }) => {
  // ChainerCV keeps hue in steps of 2°, and half a step moves a pure colour by 4.25 levels. Each rounding adds one.
  expectClose(changed(DISTORTIONS[name], amount), data, { absolute: /hue|saturation/.test(name) ? 6 : 0 });
});

test.each(['gluon', 'food101'])("%s's crops are spread as the script's are", (name) => {
  const settings = settingsOf(name, { cropChance: 1 });
  expectSpread(spreads[name], (random) => boxOf(randomView(WIDE, settings, settings, random)));
});

test("food101's canvases and colours are spread as the script's are", () => {
  const settings = settingsOf('food101', { rotation: 0 });
  expectSpread(spreads.zoomOut, (random) => {
    const { frame = { top: 0, left: 0 }, height, width } = randomCanvas(WIDE, settings, random) ?? WIDE;
    return [frame.top, frame.left, height, width];
  });
  expectSpread(spreads.distortion, (random) => {
    const pixel = Uint8Array.of(200, 120, 60);
    distortColours(pixel, random);
    return pixel;
  });
});

test('food101 crops half of its images, and turns them by every whole angle on every grey', () => {
  const settings = settingsOf('food101');
  const isWhole = draws(4000, (random) => +(randomView(WIDE, settings, settings, random).columns.length === 500));
  expect(meanOf(isWhole)).toBeCloseTo(0.5, 1.3);
  const canvases = draws(4000, (random) => randomCanvas(WIDE, settings, random)).filter(Boolean);
  expect(new Set(canvases.map(({ degrees }) => degrees)).size).toBe(181);
  expect(new Set(canvases.map(({ grey }) => grey)).size).toBe(256);
});

test("paddle's crop keeps its shape on an image that no 8% of would fit", () => {
  const settings = settingsOf('paddle');
  const boxes = draws(4000, (random) => boxOf(randomView({ width: 4000, height: 200 }, settings, settings, random)));
  expect(Math.min(...boxes.map(([, , height]) => height))).toBeGreaterThanOrEqual(199);
  // A shape drawn evenly from 3/4 to 4/3, at any place.
  expect(meanOf(boxes.map(([, , height, width]) => width / height))).toBeCloseTo(25 / 24, 1.7);
  expect(meanOf(boxes.map(([, left, , width]) => left / (4000 - width)))).toBeCloseTo(0.5, 1.5);
});

test("chainermn's window is the stored pixels, at every offset, and evaluation's is at the centre", () => {
  const picture = { width: 256, height: 256, data: new Uint8Array(drawn('picture', [256, 256, 3], 0, 256)) };
  const settings = settingsOf('chainermn');
  const views = draws(2000, (random) => randomView(picture, settings, settings, random));
  expect(new Set(views.map(({ rows }) => rows.offset)).size).toBe(256 - 227 + 1);
  const row = (top) => picture.data.subarray((top * 256 + 14) * 3, (top * 256 + 14 + 227) * 3);
  const centre = Buffer.concat(Array.from({ length: 227 }, (_, at) => row(14 + at)));
  expect(centre.equals(transformed(picture, preprocessingOf(settings)))).toBe(true);
});

test.each(Object.entries(scripts.evaluated))("%s evaluates on the script's pixels", (name, { data }) => {
  expectClose(transformed(noise, preprocessingOf(settingsOf(name, { size: [7, 7] }))), data, { absolute: 1 });
});

test('no filter or crop reads outside an image of any shape', () => {
  const side = fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 120 }));
  const given = fc.record({
    size: fc.tuple(side, side),
    resizer: fc.constantFrom(...RESIZERS),
    interpolation: fc.constantFrom(...INTERPOLATIONS),
  });
  const plain = { resize: null, fill: [200, 200], colorJitter: 0, colorDistortion: 0 };
  const recipe = fc.constantFrom(...Object.keys(SCRIPT_RECIPES));
  const property = fc.property(side, side, recipe, given, fc.integer(), (height, width, name, chosen, key) => {
    const picture = { height, width, data: new Uint8Array(height * width * 3).fill(200) };
    const settings = settingsOf(name, { ...chosen, ...plain });
    for (const transform of [preprocessingOf(settings), trainingTransform(settings)]) {
      expect(new Set(transformed(picture, transform, key))).toEqual(new Set([200]));
    }
  });
  fc.assert(property, { numRuns: 300 });
});

test.each([
  { rotation: 30 },
  { zoomOut: 2 },
  { colorJitter: 0.4 },
  { colorDistortion: 1 },
  { autoAugment: 'rand' },
  { autoAugment: 'trivial' },
  { erasing: 1 },
  { erasing: 1, erasingFill: 'noise' },
  { trainCrop: 'padded' },
  { trainInterpolation: ['nearest'] },
])('%j changes what training sees, by the key alone, and leaves the image as it was', (given) => {
  const picture = { ...colours, data: Buffer.from(colours.data) };
  const views = (extra) =>
    [1, 2, 3, 4].map((key) =>
      transformed(picture, trainingTransform(settingsOf('scratch', { size: [8, 8], ...extra })), key),
    );
  expect(views(given)).not.toEqual(views({}));
  expect(views(given)).toEqual(views(given));
  expect(picture.data.equals(colours.data)).toBe(true);
});

test('a long thin image is turned without a canvas of its length squared', () => {
  const picture = { height: 2, width: 200_000, data: new Uint8Array(1_200_000).fill(200) };
  const settings = settingsOf('food101', { size: [8, 8], fill: [200, 200], colorDistortion: 0 });
  expect(new Set(transformed(picture, trainingTransform(settings), 1))).toEqual(new Set([200]));
});
