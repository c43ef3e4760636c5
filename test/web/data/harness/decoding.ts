// The tests that every browser's decoding must pass.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { readPicture } from '../../../../node/host/loader/decode.ts';
import { describeWith } from '../../../support/needs.ts';
import { VALUES } from '../../../support/oracle.ts';
import { DATA } from '../../../support/paths.ts';
import { scratch, shapePng } from '../../../support/scratch.ts';

/** `evaluate` runs a function in the harness. `leavesOut` tells from a file's bytes that this browser cannot decode it. */
export function testDecoding(evaluate, leavesOut) {
  const decode = (file) =>
    evaluate(
      (text) =>
        worker
          .decode(new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]))
          .catch((error) => error.message),
      readFileSync(file, 'base64'),
    );

  /** The mean difference from Node, in levels of 255, of each image in a folder. */
  async function differences(folder) {
    const found = {};
    for (const name of readdirSync(folder)) {
      if (leavesOut?.(readFileSync(join(folder, name)))) {
        expect.soft(await decode(join(folder, name)), name).toMatch(/needs the canvas.*exemptedDomains/);
        continue;
      }
      const [actual, { width, height, data }] = [
        await decode(join(folder, name)),
        await readPicture(join(folder, name)),
      ];
      expect.soft([actual.width, actual.height], name).toEqual([width, height]);
      const pixels = Buffer.from(actual.data, 'base64');
      found[name] = data.reduce((sum, value, i) => sum + Math.abs(value - pixels[i]), 0) / data.length;
    }
    return found;
  }

  async function expectAlike(folder) {
    const found = Object.entries(await differences(folder));
    expect(found.length).toBeGreaterThan(0);
    expect(found.filter(([, difference]) => !(difference <= 2))).toEqual([]);
  }

  describeWith(['data'], 'real files', () => {
    test('each decodes as in Node', () => expectAlike(join(DATA, 'real-files/images')));
  });

  test('profiles, alpha and odd depths decode as in Node', () => expectAlike(join(VALUES, 'pictures')));

  test('every orientation of a JPEG, a PNG and a WebP is applied as in Node', async () => {
    const wide = sharp(await shapePng('triangle')).resize(47, 32);
    const files = {};
    for (const format of ['jpeg', 'png', 'webp']) {
      for (let orientation = 1; orientation <= 8; orientation++) {
        files[`${orientation}.${format}`] = await wide
          .clone()
          .withMetadata({ orientation })
          .toFormat(format)
          .toBuffer();
      }
    }
    await expectAlike(scratch(files));
  });

  test('a progressive JPEG, a GIF, and PNGs of few bits or interlaced decode as in Node', async () => {
    const odd = sharp(await shapePng('triangle')).resize(47, 32);
    const files = {
      'progressive.jpg': odd.clone().jpeg({ progressive: true }),
      'still.gif': odd.clone().gif(),
      'four-colours.png': odd.clone().png({ palette: true, colours: 4 }),
      'interlaced.png': odd.clone().png({ progressive: true }),
    };
    for (const name in files) files[name] = await files[name].toBuffer();
    await expectAlike(scratch(files));
  });

  test('Netpbm, AVIF and a JPEG without its end marker decode as in Node, and TIFF and HEIC are named', async () => {
    const names = ['binary.ppm', 'plain.pgm', 'photo.avif'];
    const files = Object.fromEntries(names.map((name) => [name, readFileSync(join(VALUES, 'formats', name))]));
    const jpeg = await sharp(await shapePng())
      .jpeg()
      .toBuffer();
    await expectAlike(scratch({ ...files, 'open.jpg': jpeg.subarray(0, -2) }));
    expect(await decode(join(VALUES, 'formats/lzw.tif'))).toMatch(/^is a TIFF, which Tandem reads in Node/);
    expect(await decode(join(VALUES, 'formats/alpha.heic'))).toMatch(/^is a HEIC, which Tandem reads in Node/);
  });

  test('16 bits and transparency are kept', async () => {
    const raw = { width: 1, height: 1, channels: 4 };
    const root = scratch({
      deep: await sharp(Uint16Array.of(7441, 2, 300, 65535), { raw })
        .toColourspace('rgb16')
        .png()
        .toBuffer(),
      faint: await sharp(Uint8Array.of(255, 255, 255, 51), { raw })
        .png()
        .toBuffer(),
    });
    expect((await decode(join(root, 'deep'))).first).toEqual([7441, 2, 300, 65535]);
    expect((await decode(join(root, 'faint'))).first).toEqual([255, 255, 255, 51]);
  });

  test('an image of several bands decodes as in Node', async () => {
    const large = await sharp(await shapePng())
      .resize(2100, 2000, { kernel: 'nearest' })
      .ensureAlpha(0.5)
      .png({ compressionLevel: 1 })
      .toBuffer();
    await expectAlike(scratch({ 'large.png': large }));
  });

  test('a file that is no image is refused in the words of Node', async () => {
    const png = await shapePng();
    const [jpeg, webp, gif] = await Promise.all(
      ['jpeg', 'webp', 'gif'].map((to) => sharp(png).toFormat(to).toBuffer()),
    );
    const progressive = await sharp(png).jpeg({ progressive: true }).toBuffer();
    const huge = Buffer.from(jpeg);
    huge.writeUInt32BE(0x50005000, huge.indexOf(Buffer.of(0xff, 0xc0)) + 5);
    const root = scratch({
      'empty.jpg': '',
      'page.jpg': '<html>',
      'drawing.png': '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>',
      'cut.jpg': jpeg.subarray(0, -200),
      'cut-progressive.jpg': progressive.subarray(0, -200),
      'cut.png': png.subarray(0, 900),
      'cut.webp': webp.subarray(0, -100),
      'cut.gif': gif.subarray(0, -900),
      'cut.bmp': Buffer.from('BM\0\0\0\0\0\0\0\0'),
      'huge.jpg': huge,
    });
    const withoutDetail = (reason) => (typeof reason === 'string' ? reason.split(' (')[0] : 'decodes');
    for (const name of readdirSync(root).filter((each) => !leavesOut?.(readFileSync(join(root, each))))) {
      const expected = await readPicture(join(root, name)).catch((error) => error.message);
      expect.soft(withoutDetail(await decode(join(root, name))), name).toBe(withoutDetail(expected));
    }
  });
}
