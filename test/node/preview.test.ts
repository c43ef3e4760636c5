import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { afterEach, expect, test, vi } from 'vitest';
import { createProgram } from '../../node/cli/command-line.ts';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { UnreadablePicture } from '../../src/data/batches/unreadable.ts';
import { Samples } from '../../src/data/samples.ts';
import { previewOf } from '../../src/report/preview.ts';
import { UserError } from '../../src/util/errors.ts';
import { meanOf } from '../support/pictures.ts';
import { settingsOf } from '../support/recipes.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const LAYOUT = { rows: 6, draws: 7, mostSide: 64 };
/** Each image is one grey, which its name gives. The last class is rare. */
const GREYS = [0, 100, 250];
const samples = Samples.from(
  Array.from({ length: 1002 }, (_, at) => (at < 2 ? 2 : at % 2)).map((label) => ({ file: `${GREYS[label]}`, label })),
);
const readGrey = async (file) => ({ width: 20, height: 20, data: new Uint8Array(1200).fill(Number(file)) });
const previewWith = (given, read = readGrey) =>
  previewOf(samples, settingsOf('scratch', { size: [16, 16], ...given }), LAYOUT, read);

test('a preview reads only the images that it shows, and the classes take turns', async () => {
  const read = vi.fn(readGrey);
  const { rows } = await previewWith({}, read);
  expect(read).toHaveBeenCalledTimes(6);
  expect(rows.map(({ label }) => label).sort()).toEqual([0, 0, 1, 1, 2, 2]);
});

test('an image that cannot be read is named, and another takes its row', async () => {
  const read = (file) => (file === '250' ? Promise.reject(new UnreadablePicture('is empty')) : readGrey(file));
  const { rows, unreadable } = await previewWith({}, read);
  expect(rows).toHaveLength(6);
  expect(unreadable).toEqual(Array(2).fill({ file: '250', problem: 'is empty' }));
  await expect(previewWith({}, () => Promise.reject(new TypeError('our own fault')))).rejects.toThrow('our own fault');
});

test.each([{ mixup: 1 }, { cutmix: 1 }])(
  'with %j, a draw holds its partner in the share that it states',
  async (mix) => {
    const { rows } = await previewWith({ ...mix, mixChance: 0.7 });
    for (const { label, evaluated, draws } of rows) {
      expect(meanOf([...evaluated.data])).toBe(GREYS[label]);
      for (const { data, partner = { label, share: 0 } } of draws) {
        const expected = GREYS[label] + partner.share * (GREYS[partner.label] - GREYS[label]);
        expect(Math.abs(meanOf([...data]) - expected)).toBeLessThanOrEqual(0.5);
      }
    }
    const areMixed = rows.flatMap(({ draws }) => draws.map(({ partner }) => partner !== undefined));
    expect(new Set(areMixed)).toEqual(new Set([true, false]));
  },
);

test('large views are made at their own size, and then shrunk in one proportion', async () => {
  const given = { size: [128, 64], evalSize: [256, 256], trainCrop: 'padded', cropPadding: 8, cropFraction: 1 };
  const { rows } = await previewWith({ ...given, cropMode: 'squash' }, () => readGrey('200'));
  expect(rows[0].evaluated).toMatchObject({ height: 64, width: 64 });
  for (const { height, width, data } of rows.flatMap(({ draws }) => draws)) {
    expect([height, width]).toEqual([32, 16]);
    expect(meanOf([...data])).toBeGreaterThan(200 * (120 / 128) * (56 / 64) - 1);
  }
});

afterEach(() => vi.restoreAllMocks());

/** `tandem data`, in this process. */
async function data(...args) {
  const said = { result: [], warn: [], json: [] };
  for (const name in said) vi.spyOn(terminal, name).mockImplementation((line) => said[name].push(line));
  await createProgram().parseAsync(['data', ...args], { from: 'user' });
  return said;
}

const pixelsOf = (file) => sharp(readFileSync(file)).raw().toBuffer();

test('"tandem data --preview" writes a sheet that follows the flags, whatever the classes are called', async () => {
  const files = await shapeFiles('', 1, ['cross', 'disc']);
  const root = scratch({ '<b>&\u0001/0.png': files['cross/0.png'], 'é/0.png': files['disc/0.png'], 'é/1.png': '' });
  const out = scratch();
  const sheet = async (...flags) => {
    await data(root, '--preview', join(out, 'sheet.png'), '--recipe', 'cifar', ...flags);
    return pixelsOf(join(out, 'sheet.png'));
  };
  const plain = await sheet();
  expect(plain.equals(await sheet())).toBe(true);
  expect(plain.equals(await sheet('--erasing', '1'))).toBe(false);
  expect(plain.equals(await sheet('--seed', '1'))).toBe(false);

  const { json, warn } = await data(root, '--preview', join(out, 'sheet.JPG'), '--size', '16', '--json');
  expect(json).toMatchObject([
    { train: 3, problems: expect.arrayContaining([{ file: join(root, 'é/1.png'), problem: 'is empty' }]) },
  ]);
  expect(warn.join()).toContain('1.png is empty, so it is skipped');
  expect(await sharp(join(out, 'sheet.JPG')).metadata()).toMatchObject({ format: 'jpeg' });
  expect(await sharp(join(out, 'sheet.png')).metadata()).toMatchObject({ format: 'png' });
});

test("it refuses a user's mistakes, and never writes over an image that is not a sheet", async () => {
  const files = await shapeFiles('', 1, ['cross', 'disc']);
  const root = scratch(files);
  const refuses = async (args, message) => {
    const error = await data(root, ...args).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(message);
  };
  await refuses(['--preview', join(root, 'disc/0.png')], /did not draw, and would be lost/);
  expect(readFileSync(join(root, 'disc/0.png'))).toEqual(files['disc/0.png']);
  await refuses(['--preview', join(scratch({ 'mine.jpg': 'BM' }), 'mine.jpg')], /would be lost/);
  await refuses(['--preview', join(root, 'sheet.gif')], /must name a .png or .jpg/);
  await refuses(['--preview', join(root, 'missing/sheet.png')], /missing does not exist/);
  await refuses(['--erasing', '0.5'], /--erasing is for a preview/);
  for (const file in files) writeFileSync(join(root, file), 'text');
  await refuses(['--preview', join(root, 'sheet.png')], /None of the 2 images tried can be read/);
});
