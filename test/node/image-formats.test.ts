import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test, vi } from 'vitest';
import { dataHost } from '../../node/host/host.ts';
import { decodePicture, readPicture } from '../../node/host/loader/decode.ts';
import { packPicture } from '../../node/pack/picture.ts';
import { PICTURE_EXTENSION } from '../../src/data/cells.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose, VALUES } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { shapePng } from '../support/scratch.ts';

const FORMATS = join(VALUES, 'formats');
const NAMES = readdirSync(FORMATS).filter((name) => /\.(?!png)\w+$/.test(name));
const reasonFor = (bytes) =>
  decodePicture(bytes).then(
    () => 'decodes',
    (error) => error.message,
  );

test.each(NAMES)('%s decodes as in Pillow', async (name) => {
  const { width, height, data } = await readPicture(join(FORMATS, name));
  const expected = await sharp(join(FORMATS, `${name}.png`))
    .raw()
    .toBuffer({ resolveWithObject: true });
  expect(expected.info).toMatchObject({ width, height });
  expectClose(data, expected.data, { absolute: /avif|heic/.test(name) ? 2 : name.startsWith('alpha') ? 1 : 0 });
});

// Half of the other has all its pixels.
test.each(NAMES.filter((name) => name !== 'palette.tif'))(
  'half of %s is damaged, and nothing is printed',
  async (name) => {
    const log = vi.spyOn(console, 'log');
    const bytes = readFileSync(join(FORMATS, name));
    expect(await reasonFor(bytes.subarray(0, bytes.length >> 1))).toMatch(/^is a damaged/);
    expect(log).not.toHaveBeenCalled();
  },
);

test.each([
  ['uint16', [0, 100, 4095]],
  ['int16', [-1000, 0, 3000]],
  ['int32', [-5, 0, 70000]],
  ['float32', [-0.5, 0.25, 300]],
  ['rgb-float32', [0.25, 0.5, 2]],
])('a TIFF of %s keeps its values', async (kind, values) => {
  expect([...(await readPicture(join(FORMATS, `values/${kind}.tif`))).stored.values]).toEqual(values);
});

test('a PGM and a PNG of 16 bits keep their values, and show their high bytes', async () => {
  const values = [255, 256, 65_279];
  const pgm = Buffer.concat([Buffer.from('P5 3 1 65535\n'), Buffer.from(Uint16Array.from(values).buffer).swap16()]);
  const raw = { width: 1, height: 1, channels: 3 };
  const png = await sharp(Uint16Array.from(values), { raw }).toColourspace('rgb16').png().toBuffer();
  for (const { stored, data } of [await decodePicture(pgm), await decodePicture(png)]) {
    expect([...stored.values]).toEqual(values);
    expect([...new Set(data)]).toEqual([0, 1, 254]);
  }
});

test('bands that are no colours are not taken for them, nor for alpha', async () => {
  expect(await reasonFor(readFileSync(join(FORMATS, 'values/infrared.tif')))).toMatch(/^has 4 bands/);
  expect(await reasonFor(readFileSync(join(FORMATS, 'values/13-bands.tif')))).toMatch(/^has 13 bands/);
});

test('a PPM is measured before room is made for it', async () => {
  expect(await reasonFor(Buffer.from('P6 60000 60000 255\n'))).toMatch(/^has more than/);
  expect(await reasonFor(Buffer.from('P6 0 5 255\n'))).toBe('is a damaged PPM (its header is broken)');
});

test.each([false, true])('a JPEG may lack its end marker, and no more (progressive: %s)', async (progressive) => {
  const whole = await sharp(await shapePng())
    .resize(16, 16)
    .jpeg({ progressive })
    .toBuffer();
  const expected = await decodePicture(whole);
  for (const lost of [1, 2]) expect(await decodePicture(whole.subarray(0, -lost))).toEqual(expected);
  for (let length = 3; length < whole.length - 2; length++)
    expect(await reasonFor(whole.subarray(0, length)), `${length}`).toMatch(/^is a damaged JPEG/);
});

test('a pack shrinks no image that would lose values by it, and names each so that it is read', async () => {
  const options = { shortSide: 4, quality: 90 };
  expect(await packPicture(join(FORMATS, 'lzw.tif'), options)).toMatchObject({ isResized: true });
  expect(await packPicture(join(FORMATS, 'alpha.tif'), options)).toMatchObject({ isResized: false });
  for (const name of NAMES)
    expect(`.${(await packPicture(join(FORMATS, name), { shortSide: null })).extension}`).toMatch(PICTURE_EXTENSION);
});

describeWith(['data'], 'the cases', () => {
  test.each(['picture.avif', 'heic-named.jpg'])('%s is known by its content', async (name) => {
    expect(await readPicture(join(DATA, '../cases/heic-avif', name))).toMatchObject({ width: 29, height: 100 });
  });

  test.each([
    ['tiff', 9],
    ['ppm', 9],
    ['heic-avif', 12],
    ['jpeg-no-end-marker', 18],
  ])('%s has %i images, which are all read', async (name, count) => {
    const { train, problems } = await dataHost.openData(join(DATA, '../cases', name, 'data'), {});
    expect([train.length, problems]).toEqual([count, []]);
    for (const { file } of train) expect(new Set((await readPicture(file)).data).size, file).toBeGreaterThan(20);
  });
});
