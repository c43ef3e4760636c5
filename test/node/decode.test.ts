import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { pictureReader, readPicture } from '../../node/host/loader/decode.ts';
import { squashedTo } from '../../src/augment/transform.ts';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose, readOracle, VALUES } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { scratch, shapePng } from '../support/scratch.ts';

const oracle = readOracle('pictures');
/** Blending with alpha, and narrowing 16 bits, may round the other way. */
const ONE_LEVEL = { absolute: 1 };

test.each(readdirSync(join(VALUES, 'pictures')))('%s decodes as in Pillow', async (name) => {
  const { height, width, data } = await readPicture(join(VALUES, 'pictures', name));
  const { shape, values } = oracle.tensors.get(`drawn/${name}`);
  expect([height, width, 3]).toEqual(shape);
  expectClose(data, values, ONE_LEVEL);
});

describeWith(['data'], 'real files', () => {
  test.each(Object.entries(oracle.real))('%s decodes as in Pillow', async (name, size) => {
    const { data, width, height } = await readPicture(join(DATA, 'real-files/images', name));
    expect({ width, height }).toEqual(size);
    const { shape, values } = oracle.tensors.get(`real/${name}`);
    const pixelOf = (i) => Math.floor((Math.floor(i / 3) * size.width * size.height) / shape[0]);
    expectClose(
      values.map((_, i) => data[3 * pixelOf(i) + (i % 3)]),
      values,
      ONE_LEVEL,
    );
  });
});

test('a file that is no image says why', async () => {
  const png = await shapePng();
  const jpeg = await sharp(png).jpeg().toBuffer();
  const huge = Buffer.from(jpeg);
  huge.writeUInt32BE(0x50005000, huge.indexOf(Buffer.of(0xff, 0xc0)) + 5);
  const root = scratch({
    'empty.jpg': '',
    'page.jpg': '<html>',
    'drawing.png': '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>',
    'cut.jpg': jpeg.subarray(0, -200),
    'cut.png': png.subarray(0, 900),
    'cut.bmp': Buffer.from('BM\0\0\0\0\0\0\0\0'),
    'huge.jpg': huge,
    'thin.png': await sharp({ create: { width: 65_536, height: 1, channels: 3, background: 'red' } })
      .png()
      .toBuffer(),
    'folder.jpg/': '',
  });
  const reason = (name) => readPicture(join(root, name)).catch((error) => error.message);
  expect(await reason('empty.jpg')).toBe('is empty');
  expect(await reason('page.jpg')).toBe('is not a JPEG, PNG, WebP, GIF, BMP, TIFF, PPM, PGM, AVIF or HEIC image');
  expect(await reason('drawing.png')).toBe('is not a JPEG, PNG, WebP, GIF, BMP, TIFF, PPM, PGM, AVIF or HEIC image');
  expect(await reason('cut.jpg')).toMatch(/^is a damaged JPEG/);
  expect(await reason('cut.png')).toMatch(/^is a damaged PNG/);
  expect(await reason('cut.bmp')).toMatch(/^is a damaged BMP/);
  expect(await reason('huge.jpg')).toBe('has more than 268,435,456 pixels, or 65,535 on a side');
  expect(await reason('thin.png')).toBe(await reason('huge.jpg'));
  expect(await reason('folder.jpg')).toMatch(/^is a folder/);
  expect(await reason('gone.jpg')).toBe('does not exist');
});

test('a fault in the program is not taken for an unreadable image', async () => {
  const file = join(
    scratch({
      'a.jpg': await sharp(await shapePng())
        .jpeg()
        .toBuffer(),
    }),
    'a.jpg',
  );
  const transform = { ...squashedTo([4, 4]), augmentation: { trainCrop: 'resized' } };
  const loading = makeBatch({ transform, items: [{ file, label: 0, key: 0 }], size: 1 }, pictureReader());
  await expect(loading).rejects.toThrow(TypeError);
});

test.each(['png', 'jpeg'])('a %s of one pixel fills the input, in training and in evaluation', async (format) => {
  const dot = sharp({ create: { width: 1, height: 1, channels: 3, background: '#646464' } }).toFormat(format);
  const items = [{ file: join(scratch({ dot: await dot.toBuffer() }), 'dot'), label: 0, key: 0 }];
  for (const augmentation of [undefined, DEFAULTS]) {
    const transform = { ...DEFAULTS, size: [8, 6], augmentation };
    const { pixels } = await makeBatch({ transform, items, size: 1 }, pictureReader());
    expect(new Set(pixels)).toEqual(new Set([100]));
  }
});

describeWith(['thorough'], "a phone's 200 megapixels", () => {
  test('are read with one copy in memory', async () => {
    const [width, height, file] = [16_320, 12_240, join(scratch(), 'large.jpg')];
    const grey = sharp({ create: { width, height, channels: 3, background: '#646464' } });
    await grey.jpeg({ optimiseCoding: false }).toFile(file);
    const before = process.memoryUsage.rss();
    const request = { transform: { ...DEFAULTS, size: [8, 6] }, items: [{ file, label: 0, key: 0 }], size: 1 };
    expect(new Set((await makeBatch(request, pictureReader())).pixels)).toEqual(new Set([100]));
    expect(1024 * process.resourceUsage().maxRSS - before).toBeLessThan(1.5 * 3 * width * height);
  });
});
