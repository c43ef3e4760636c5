// Tandem's JPEG decoder against libjpeg, as sharp has it.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { pictureReader, readPicture } from '../../node/host/loader/decode.ts';
import { decodePlainJpeg } from '../../node/host/loader/jpeg.ts';
import { wholeOf } from '../../src/augment/picture.ts';
import { applyTransform, neededBox } from '../../src/augment/transform.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { describeWith } from '../support/needs.ts';
import { drawn, VALUES } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

const ours = (file, needed = wholeOf) => decodePlainJpeg(file, needed, (length) => new Uint8Array(length).fill(99));

const libjpegs = (file) =>
  sharp(file, { autoOrient: true, ignoreIcc: true, failOn: 'error' }).toColourspace('srgb').raw().toBuffer();

function noise(height, width) {
  return sharp(new Uint8Array(drawn('picture', [height, width, 3], 0, 255)), { raw: { width, height, channels: 3 } });
}

const place = fc.nat(999).map((thousandths) => thousandths / 1000);
const boxes = fc.tuple(place, place, place, place).map(([x, y, across, down]) => ({ width, height }) => {
  const [left, top] = [Math.floor(x * width), Math.floor(y * height)];
  return { left, top, width: 1 + Math.floor(across * (width - left)), height: 1 + Math.floor(down * (height - top)) };
});

function expectBox(picture, expected, needed) {
  const { left, top, width, height } = needed(picture);
  const rowsOf = (data) =>
    Buffer.concat(
      Array.from({ length: height }, (_, y) =>
        data.subarray(3 * ((top + y) * picture.width + left)).subarray(0, 3 * width),
      ),
    );
  expect(picture.data.length).toBe(expected.length);
  expect(rowsOf(picture.data).equals(rowsOf(expected))).toBe(true);
}

/** Kinds that sharp cannot write, made by test/oracle/jpegs.py. */
const KINDS = readdirSync(join(VALUES, 'jpegs')).map((name) => readFileSync(join(VALUES, 'jpegs', name)));

test("any box of any size, quality and sampling has libjpeg's pixels", async () => {
  const side = fc.integer({ min: 5, max: 70 });
  const options = fc.record({
    quality: fc.constantFrom(25, 75, 90, 100),
    chromaSubsampling: fc.constantFrom('4:2:0', '4:4:4'),
    optimiseCoding: fc.boolean(),
  });
  const property = fc.asyncProperty(
    side,
    side,
    options,
    fc.boolean(),
    boxes,
    async (height, width, jpeg, isGrey, box) => {
      const encoder = noise(height, width).toColourspace(isGrey ? 'b-w' : 'srgb');
      const file = await encoder.jpeg(jpeg).toBuffer();
      const expected = await libjpegs(file);
      for (const needed of [box, wholeOf]) expectBox(ours(file, needed), expected, needed);
    },
  );
  await fc.assert(property);
});

test('so it has with restart markers, 4:2:2 and the coarsest steps', async () => {
  for (const file of KINDS) {
    const expected = await libjpegs(file);
    expectBox(ours(file), expected, wholeOf);
    fc.assert(fc.property(boxes, (needed) => expectBox(ours(file, needed), expected, needed)));
  }
});

test('an altered file is left to libjpeg, or has its pixels', async () => {
  const changes = fc.array(fc.tuple(place, fc.nat(255)), { minLength: 1, maxLength: 3 });
  const outcomes = { decoded: 0, left: 0 };
  const property = fc.asyncProperty(fc.constantFrom(...KINDS), changes, boxes, async (sound, changed, needed) => {
    const file = Buffer.from(sound);
    for (const [at, value] of changed) file[Math.floor(at * file.length)] = value;
    const picture = ours(file, needed);
    outcomes[picture ? 'decoded' : 'left']++;
    if (picture) expectBox(picture, await libjpegs(file), needed);
  });
  await fc.assert(property, { numRuns: 5 * (fc.readConfigureGlobal().numRuns ?? 100) });
  expect(Math.min(outcomes.decoded, outcomes.left)).toBeGreaterThan(50);
});

test('a file that is cut anywhere is not decoded, even for a box that comes before the cut', () => {
  const corner = () => ({ left: 0, top: 0, width: 1, height: 1 });
  for (const file of KINDS) {
    for (let length = 0; length < file.length; length++) expect(ours(file.subarray(0, length), corner)).toBeNull();
  }
});

test('other JPEGs are left to sharp', async () => {
  const files = {
    progressive: await noise(20, 30).jpeg({ progressive: true }).toBuffer(),
    turned: await noise(20, 30).withMetadata({ orientation: 6 }).jpeg().toBuffer(),
    narrow: await noise(20, 3).jpeg().toBuffer(),
  };
  const root = scratch(files);
  for (const [name, file] of Object.entries(files)) {
    expect(ours(file)).toBeNull();
    expectBox(await readPicture(join(root, name)), await libjpegs(file), wholeOf);
  }
  expect(ours(await noise(20, 30).toColourspace('cmyk').jpeg().toBuffer())).toBeNull();
  expect(ours(await noise(20, 30).withMetadata({ orientation: 1 }).jpeg().toBuffer())).not.toBeNull();
});

test('decoding only the needed box changes no augmented image', async () => {
  const file = join(scratch({ file: await noise(60, 90).jpeg().toBuffer() }), 'file');
  const whole = await readPicture(file);
  const options = fc.record({
    trainCrop: fc.constantFrom('resized', 'fitted', 'window'),
    trainInterpolation: fc.constantFrom(null, ['lanczos', 'nearest']),
    cropChance: fc.constantFrom(1, 0.5),
    rotation: fc.constantFrom(0, 0, 20),
    zoomOut: fc.constantFrom(1, 1, 2),
    colorDistortion: fc.constantFrom(0, 1),
  });
  const resizer = fc.constantFrom('pillow', 'opencv');
  const property = fc.asyncProperty(options, resizer, fc.integer(), async (chosen, resizer, key) => {
    const augmentation = { ...DEFAULTS, ...chosen };
    const transform = { size: [20, 24], cropFraction: 0.875, interpolation: 'bicubic', resizer, augmentation };
    const part = await pictureReader()(file, (size) => neededBox(size, transform, key));
    const [actual, expected] = [part, whole].map((picture) => {
      const target = Buffer.alloc(20 * 24 * 3);
      applyTransform(picture, transform, key, target);
      return target;
    });
    expect(actual.equals(expected)).toBe(true);
  });
  await fc.assert(property);
});

describeWith(['data'], "ImageNet's own files", () => {
  test("are all decoded, to libjpeg's pixels", async () => {
    const folder = join(DATA, 'imagenet-mini/images');
    for (const name of readdirSync(folder)) {
      const file = readFileSync(join(folder, name));
      expectBox(ours(file), await libjpegs(file), wholeOf);
    }
  });
});
