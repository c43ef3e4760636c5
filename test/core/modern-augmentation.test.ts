// RandAugment, TrivialAugment, erasing and the padded crop, against what test/oracle/augmentations.py stored.

import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { drawChoices, OPERATIONS, RAND_AMOUNTS, TRIVIAL_AMOUNTS } from '../../src/augment/auto-augment.ts';
import { erasedBox } from '../../src/augment/erasing.ts';
import { INTERPOLATIONS } from '../../src/augment/filters.ts';
import { applyTransform, neededBox, placesOf } from '../../src/augment/transform.ts';
import { trainingTransform } from '../../src/settings/recipes.ts';
import { drawn, expectClose, readOracle } from '../support/oracle.ts';
import { draws, expectSpreadOf, meanOf, transformed } from '../support/pictures.ts';
import { settingsOf } from '../support/recipes.ts';

const oracle = readOracle('augmentations');
const MEAN_COLOUR = [124, 116, 104];
const BLACK = [0, 0, 0];
/** Standard errors. Some hundred figures are compared, so three would fail by chance. */
const ERRORS = 4;

const noise = (height, width, low = 0, high = 256) => ({
  height,
  width,
  data: new Uint8Array(drawn('picture', [height, width, 3], low, high)),
});
const picture = noise(37, 45, 20, 230);
const digestOf = (pixels) => createHash('sha256').update(pixels).digest('hex').slice(0, 8);
const transformOf = (given) => trainingTransform(settingsOf('scratch', given));

function operated(name, amount, interpolation, fill, source = picture) {
  const copy = { ...source, data: source.data.slice() };
  OPERATIONS[name](copy, amount, { interpolation, fill });
  return digestOf(copy.data);
}

/** What training sees under each of so many keys. Unless `given` says otherwise, there is no crop or flip. */
function viewsOf(source, given, count) {
  const transform = transformOf({ size: [source.height, source.width], cropChance: 0, flip: 0, ...given });
  return Array.from({ length: count }, (_, key) => transformed(source, transform, key));
}

function expectAsOften(count, expected, what) {
  expect(Math.abs(count - expected), what).toBeLessThanOrEqual(ERRORS * Math.sqrt(count + expected));
}

test.each(Object.entries(oracle.rand))(
  "RandAugment's %s has timm's amounts, and its pixels to the bit",
  (name, rows) => {
    for (const [strength, amount, bilinear, bicubic] of rows) {
      expect(RAND_AMOUNTS[name](strength, picture)).toBeCloseTo(amount, 12);
      expect(operated(name, amount, 'bilinear', MEAN_COLOUR), `bilinear by ${amount}`).toBe(bilinear);
      expect(operated(name, amount, 'bicubic', MEAN_COLOUR), `bicubic by ${amount}`).toBe(bicubic);
    }
  },
);

test.each(Object.entries(oracle.trivial))(
  "TrivialAugment's %s has torchvision's amounts, and its pixels to the bit",
  (name, rows) => {
    // Half of 32 pixels comes to 15.999999 in torchvision, which cuts the fraction off.
    const amounts = name.startsWith('move') ? oracle.trivialAmounts[name].with(15, 16) : oracle.trivialAmounts[name];
    const ours = amounts.map((_, step) => TRIVIAL_AMOUNTS[name](step / 30, picture));
    // torchvision's are float32.
    expectClose(ours, amounts, { absolute: 2e-7 });
    for (const [amount, digest] of rows) expect(operated(name, amount, 'bilinear', BLACK), `by ${amount}`).toBe(digest);
  },
);

test.each(oracle.nearest)("%s by %d takes Pillow's nearest pixels", (name, amount, digest) => {
  expect(operated(name, amount, 'nearest', BLACK)).toBe(digest);
});

test.each(oracle.plain)("on %i×%i of levels %i to %i, %s is Pillow's", (height, width, low, high, name, digest) => {
  expect(operated(name, 1.5, 'bilinear', BLACK, noise(height, width, low, high))).toBe(digest);
});

test.each([
  ['rand', { randOperations: 3, randMagnitude: 9, randDeviation: 2 }],
  ['trivial', {}],
])('%s draws each operation as often as its library does, with amounts spread alike', (autoAugment, options) => {
  const { draws: count, amounts } = oracle[`${autoAugment}Choices`];
  const choices = draws(count, (random) => drawChoices(picture, { autoAugment, ...options }, random)).flat();
  expect(new Set(choices.map(([name]) => name))).toEqual(new Set(Object.keys(amounts)));
  for (const [name, spread] of Object.entries(amounts)) {
    const rows = choices.filter(([chosen]) => chosen === name).map(([, amount]) => [amount]);
    expectAsOften(rows.length, spread.count, name);
    expectSpreadOf(rows, spread, ERRORS, name);
  }
});

test("training with RandAugment sees the images that timm's transform makes, each as often", () => {
  const given = { randOperations: 1, randMagnitude: 7, randDeviation: 0, trainInterpolation: ['bilinear', 'bicubic'] };
  const seen = viewsOf(picture, { autoAugment: 'rand', ...given }, 6000).map(digestOf);
  expect(new Set(seen)).toEqual(new Set(Object.keys(oracle.randOutcomes)));
  for (const [digest, count] of Object.entries(oracle.randOutcomes))
    expectAsOften(seen.filter((other) => other === digest).length, count, digest);
});

test("training with TrivialAugment sees torchvision's turns and shifts, on black", () => {
  const seen = new Set(viewsOf(picture, { autoAugment: 'trivial' }, 6000).map(digestOf));
  const { rotate, moveLeft, moveUp } = oracle.trivial;
  expect([...rotate, ...moveLeft, ...moveUp].filter(([, digest]) => !seen.has(digest))).toEqual([]);
});

test("erased boxes are spread as torchvision's are", () => {
  const boxes = draws(20_000, (random) => erasedBox({ height: 40, width: 100 }, random)).filter(Boolean);
  const rows = boxes.map(({ top, left, height, width }) => [top, left, height, width]);
  expectSpreadOf(rows, oracle.erasedBoxes, ERRORS);
});

/** The pixels of `view` that differ from `before`, with their places. */
function changedPixels(view, before, width) {
  return Array.from({ length: view.length / 3 }, (_, at) => ({
    row: Math.floor(at / width),
    column: at % width,
    colour: [...view.subarray(3 * at, 3 * at + 3)],
  })).filter(({ colour }, at) => colour.some((level, channel) => level !== before[3 * at + channel]));
}

test('erasing comes last, fills one box with the mean colour by its chance, and changes no other choice', () => {
  const source = noise(10, 14);
  const others = { cropChance: 1, flip: 0.5, autoAugment: 'trivial', colorJitter: 0.3 };
  const plain = viewsOf(source, others, 1000);
  const erased = viewsOf(source, { ...others, erasing: 0.25 }, 1000)
    .map((view, key) => changedPixels(view, plain[key], source.width))
    .filter((pixels) => pixels.length > 0);
  expectAsOften(erased.length, 250);
  for (const pixels of erased) {
    const [first, last] = [pixels[0], pixels.at(-1)];
    expect(pixels.length).toBe((last.row - first.row + 1) * (last.column - first.column + 1));
    expect(new Set(pixels.map(({ colour }) => String(colour)))).toEqual(new Set([String(MEAN_COLOUR)]));
  }
});

test("erasing's noise is timm's, as far as a byte holds it, and new in each row", () => {
  const source = { height: 200, width: 200, data: new Uint8Array(200 * 200 * 3) };
  const views = viewsOf(source, { erasing: 1, erasingFill: 'noise' }, 3);
  const pixels = views.flatMap((view) => changedPixels(view, source.data, source.width));
  const colours = pixels.map(({ colour }) => colour);
  expectSpreadOf(colours, oracle.erasedNoise, ERRORS);
  expect(new Set(colours.map(String)).size / colours.length).toBeGreaterThan(0.95);
});

test.each(oracle.padded)(
  "a padded crop of $height×$width gives the images that torchvision's Resize and RandomCrop do",
  ({ height, width, size, padding, outcomes }) => {
    const crop = { trainCrop: 'padded', cropPadding: padding, cropChance: 1, cropFraction: 1, fill: [7, 7] };
    const views = viewsOf(noise(height, width), { ...crop, size: [size, size], flip: 0.5 }, 2000);
    expect(new Set(views.map(digestOf))).toEqual(new Set(outcomes));
  },
);

test("a padded crop's places in a mean image follow its pixels, and its border's are the nearest", () => {
  // Each pixel holds its own row and column.
  const data = Uint8Array.from(
    { length: 8 * 8 * 3 },
    (_, at) => [Math.floor(at / 24), Math.floor(at / 3) % 8, 0][at % 3],
  );
  const transform = transformOf({ trainCrop: 'padded', cropPadding: 3, size: [6, 6], resize: [8, 8], fill: [99, 99] });
  const borders = [];
  for (let key = 0; key < 100; key++) {
    const view = new Uint8Array(6 * 6 * 3);
    const places = placesOf(applyTransform({ width: 8, height: 8, data }, transform, key, view), [8, 8]);
    expect(places.every((place) => place >= 0 && place < 8)).toBe(true);
    for (let at = 0; at < 36; at++) {
      const place = [places[Math.floor(at / 6)], places[6 + (at % 6)]];
      borders.push(+(view[3 * at] === 99));
      if (view[3 * at] === 99) expect(place.some((line) => line === 0 || line === 7)).toBe(true);
      else expect(place).toEqual([view[3 * at], view[3 * at + 1]]);
    }
  }
  expect(meanOf(borders)).toBeGreaterThan(0.1);
});

test('with all of them on, any shape is drawn whole, from the needed box alone', () => {
  const side = fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 40 }));
  const settings = fc.record({
    size: fc.tuple(side, side),
    interpolation: fc.constantFrom(...INTERPOLATIONS),
    trainCrop: fc.constantFrom('resized', 'padded'),
    cropPadding: side,
    rotation: fc.constantFrom(0, 30),
    autoAugment: fc.constantFrom('rand', 'trivial'),
    erasingFill: fc.constantFrom('mean', 'noise'),
  });
  const property = fc.property(side, side, settings, fc.integer(), (height, width, given, key) => {
    const transform = transformOf({ ...given, erasing: 0.5, randOperations: 4 });
    const whole = noise(height, width);
    const box = neededBox(whole, transform, key);
    const isNeeded = (row, column) =>
      row >= box.top && row < box.top + box.height && column >= box.left && column < box.left + box.width;
    const data = whole.data.map((level, at) =>
      isNeeded(Math.floor(at / 3 / width), Math.floor(at / 3) % width) ? level : 0,
    );
    const used = new Uint8Array(given.size[0] * given.size[1] * 3).fill(123);
    applyTransform({ height, width, data }, transform, key, used);
    expect(digestOf(used)).toBe(digestOf(transformed(whole, transform, key)));
  });
  fc.assert(property);
});
