import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { readPicture } from '../../node/loader/decode.ts';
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
    const { data, ...actual } = await readPicture(join(DATA, 'real-files/images', name));
    expect(actual).toEqual(size);
    const { shape, values } = oracle.tensors.get(`real/${name}`);
    const pixelOf = (i) => Math.floor((Math.floor(i / 3) * size.width * size.height) / shape[0]);
    expectClose(
      values.map((_, i) => data[3 * pixelOf(i) + (i % 3)]),
      values,
      ONE_LEVEL,
    );
  });
});

test('a file that is no picture says why', async () => {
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
    'folder.jpg/': '',
  });
  const reason = (name) => readPicture(join(root, name)).catch((error) => error.message);
  expect(await reason('empty.jpg')).toBe('is empty');
  expect(await reason('page.jpg')).toBe('is not a JPEG, PNG, WebP, GIF or BMP picture');
  expect(await reason('drawing.png')).toBe('is not a JPEG, PNG, WebP, GIF or BMP picture');
  expect(await reason('cut.jpg')).toMatch(/^is a damaged JPEG/);
  expect(await reason('cut.png')).toMatch(/^is a damaged PNG/);
  expect(await reason('cut.bmp')).toMatch(/^is a damaged BMP/);
  expect(await reason('huge.jpg')).toBe('has more than 268435456 pixels');
  expect(await reason('folder.jpg')).toMatch(/^is a folder/);
  expect(await reason('gone.jpg')).toBe('does not exist');
});
