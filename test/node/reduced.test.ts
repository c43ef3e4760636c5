// Large JPEGs decoded at a reduced scale, and images kept between epochs.

import { join } from 'node:path';
import fc from 'fast-check';
import sharp from 'sharp';
import { expect, test, vi } from 'vitest';
import { decodePicture, pictureReader } from '../../node/host/loader/decode.ts';
import { decodedMemory, keepingDecoded } from '../../node/host/loader/decoded.ts';
import { reducedBy, wholeOf } from '../../src/augment/picture.ts';
import { neededBox, squashedTo } from '../../src/augment/transform.ts';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { resolveSettings, trainingTransform } from '../../src/settings/recipes.ts';
import { describeWith } from '../support/needs.ts';
import { drawn } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

const noise = (height, width, name = 'noise') =>
  sharp(new Uint8Array(drawn(name, [height, width, 3], 0, 255)), { raw: { width, height, channels: 3 } });
const wholeAt = (reduction) => (size) => ({ ...wholeOf(reducedBy(size, reduction)), reduction });
const meanDistance = (a, b) => a.reduce((sum, level, at) => sum + Math.abs(level - b[at]), 0) / a.length;
const training = (settings) =>
  trainingTransform(resolveSettings({ size: [16, 16], reducedDecode: true, ...settings }, 99));

async function pixelsOf(files, transform, key = 0, read = pictureReader()) {
  const items = files.map((file) => ({ file, label: 0, key }));
  return (await makeBatch({ transform, items, size: items.length }, read)).pixels;
}

test("a reduced grey image is the means of libjpeg's squares, in every orientation", async () => {
  const cases = fc.tuple(
    fc.constantFrom(2, 4, 8),
    fc.integer({ min: 1, max: 8 }),
    fc.integer({ min: 1, max: 5 }),
    fc.integer({ min: 1, max: 5 }),
  );
  const property = fc.asyncProperty(cases, async ([reduction, orientation, down, across]) => {
    const file = await noise(8 * down, 8 * across)
      .toColourspace('b-w')
      .withMetadata({ orientation })
      .jpeg()
      .toBuffer();
    const { data, info } = await sharp(file, { autoOrient: true, ignoreIcc: true })
      .toColourspace('srgb')
      .raw()
      .toBuffer({ resolveWithObject: true });
    const { width, height } = reducedBy(info, reduction);
    const sums = new Float64Array(3 * width * height);
    for (const [at, level] of data.entries()) {
      const [x, y] = [Math.floor(at / 3) % info.width, Math.floor(at / 3 / info.width)];
      sums[3 * (Math.floor(y / reduction) * width + Math.floor(x / reduction)) + (at % 3)] += level / reduction ** 2;
    }
    expect(await decodePicture(file, wholeAt(reduction))).toEqual({
      width,
      height,
      data: Uint8Array.from(sums, Math.round),
    });
  });
  await fc.assert(property, { numRuns: 60 });
});

test('a crop of a reduced image has the pixels that the whole one gives it', async () => {
  const kinds = fc.record({
    height: fc.integer({ min: 70, max: 400 }),
    width: fc.integer({ min: 70, max: 400 }),
    key: fc.nat(),
    chromaSubsampling: fc.constantFrom('4:2:0', '4:4:4'),
  });
  const property = fc.asyncProperty(kinds, async ({ height, width, key, chromaSubsampling }) => {
    const file = await noise(height, width).jpeg({ chromaSubsampling }).toBuffer();
    const whole = (_, needed) => decodePicture(file, (size) => wholeAt(needed(size).reduction)(size));
    const part = (_, needed) => decodePicture(file, needed, (length) => new Uint8Array(length).fill(99));
    expect(await pixelsOf(['file'], training(), key, part)).toEqual(await pixelsOf(['file'], training(), key, whole));
  });
  await fc.assert(property, { numRuns: 40 });
});

test.each([
  [[3024, 4032], {}, 4],
  [[895, 4032], {}, 1],
  [[896, 4032], {}, 2],
  [[6000, 8000], {}, 8],
  [[3024, 4032], { reducedDecode: false }, 1],
  [[3024, 4032], { resizer: 'opencv' }, 1],
])('for 224 pixels, an image of %j with %j is reduced by %i', ([height, width], changes, reduction) => {
  const transform = { ...squashedTo([224, 224]), reducedDecode: true, ...changes };
  expect(neededBox({ width, height }, transform, 0).reduction).toBe(reduction);
});

describeWith(['data'], 'a photograph', () => {
  test('looks to the network as it does at full size, within two levels', async () => {
    const original = join(DATA, 'real-files/images/exif-6-can-opener.JPEG');
    const large = await sharp(original)
      .resize(2016, 1512, { fit: 'fill' })
      .withMetadata({ orientation: 6 })
      .jpeg({ quality: 92 })
      .toBuffer();
    const files = [join(scratch({ 'large.jpg': large }), 'large.jpg')];
    const [full, reduced] = await Promise.all(
      [false, true].map((reducedDecode) => pixelsOf(files, { ...squashedTo([112, 112]), reducedDecode })),
    );
    expect(meanDistance(full, reduced)).toBeGreaterThan(0);
    expect(meanDistance(full, reduced)).toBeLessThan(2);
  });
});

test.each([
  ['all fit', 2 ** 22, 0],
  ['none does', 100, 4],
])('kept images give the same batches where %s', async (_, bytes, reads) => {
  const contents = {
    'small.jpg': await noise(30, 40).jpeg().toBuffer(),
    'large.jpg': await noise(300, 400).jpeg().toBuffer(),
    'progressive.jpg': await noise(300, 400, 'other').jpeg({ progressive: true }).toBuffer(),
    'other.png': await noise(200, 90).png().toBuffer(),
  };
  const folder = scratch(contents);
  const files = Object.keys(contents).map((name) => join(folder, name));
  const [read, memory] = [vi.fn(pictureReader()), decodedMemory(bytes)];
  // As two threads would.
  const readers = [keepingDecoded(read, memory), keepingDecoded(read, memory)];
  for (let epoch = 0; epoch < 24; epoch++) {
    read.mockClear();
    expect(await pixelsOf(files, training(), epoch % 8, readers[epoch % 2])).toEqual(
      await pixelsOf(files, training(), epoch % 8),
    );
  }
  expect(read).toHaveBeenCalledTimes(reads);
});
