import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openDataset, validationList } from '../../node/host/data/datasets.ts';
import { diskFiles } from '../../node/host/system/files.ts';
import { fingerprint, obstaclesToTraining } from '../../src/data/dataset.ts';
import { readDataset } from '../../src/data/formats.ts';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import { labelledAs, withValidation } from '../../src/data/matching.ts';
import { someProblems } from '../../src/data/problems.ts';
import { UserError } from '../../src/util/errors.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { scratch, shapePng } from '../support/scratch.ts';

const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, '']));
const [NFC, NFD] = ['cr\u00e8me b', 'cre\u0300me b'];
const open = (files) => readDataset(diskFiles, scratch(files));

/** A data set in few words: samples as "path label", and problems by their files. */
function outline({ root, classes, train, val, problems }) {
  const lines = (samples) => [...samples].map(({ file, label }) => `${relative(root, file)} ${label}`);
  return { classes, train: lines(train), val: lines(val), problems: problems.map(({ file }) => relative(root, file)) };
}

describe('class folders', () => {
  test('are sorted as torchvision sorts them, and read through sub-folders', async () => {
    expect(outline(await open(empty('b c/2.JPG', 'b c/more/1.webp', 'a/1.png', 'Z/1.jpeg')))).toEqual({
      classes: ['Z', 'a', 'b c'],
      train: ['Z/1.jpeg 0', 'a/1.png 1', 'b c/2.JPG 2', 'b c/more/1.webp 2'],
      val: [],
      problems: [],
    });
  });

  test.each([
    [['train', 'val', 'test'], 'val'],
    [['Train', 'Validation'], 'Validation'],
    [['train', 'test'], 'test'],
    [['train', 'eval'], 'eval'],
    [['seg_train', 'seg_test'], 'seg_test'],
  ])('in %j validate on %s', async (splits, chosen) => {
    const dataset = await open(empty(...splits.flatMap((split) => [`${split}/a/1.jpg`, `${split}/b/1.jpg`])));
    expect(outline(dataset)).toMatchObject({ val: [`${chosen}/a/1.jpg 0`, `${chosen}/b/1.jpg 1`], problems: [] });
    expect(dataset.train).toHaveLength(2);
  });

  test('may have a class named "train"', async () => {
    expect((await open(empty('bus/1.jpg', 'train/1.jpg', 'train/steam/2.jpg'))).classes).toEqual(['bus', 'train']);
  });

  test('leave out an unlabelled test folder, and say so', async () => {
    const dataset = await open(empty('train/a/1.jpg', 'train/b/1.jpg', 'test/1.jpg'));
    expect(outline(dataset)).toMatchObject({ classes: ['a', 'b'], val: [], problems: ['test'] });
  });

  test('leave out a test folder with one unknown class, and a stray folder beside train', async () => {
    const dataset = await open(empty('train/a/1.jpg', 'train/b/1.jpg', 'test/unknown/1.jpg', 'notes/1.jpg'));
    expect(outline(dataset)).toMatchObject({ classes: ['a', 'b'], val: [], problems: ['notes', 'test'] });
  });

  test('lose the classes of a validation split that another replaces', async () => {
    const dataset = await open(empty('train/b/1.jpg', 'train/c/1.jpg', 'val/a/1.jpg', 'val/b/1.jpg'));
    const { classes, val } = withValidation(dataset, await open(empty('c/9.jpg')));
    expect([classes, [...val.labels]]).toEqual([['b', 'c'], [1]]);
  });

  test('report a folder or a file that cannot be opened, and go on', async () => {
    const list = (path) =>
      path.endsWith('lost+found') ? Promise.reject(new UserError('invalid-data', 'denied')) : diskFiles.list(path);
    const read = () => Promise.reject(new UserError('invalid-data', 'denied'));
    const dataset = await readDataset({ list, read }, scratch(empty('a/1.jpg', 'a/bare', 'b/1.jpg', 'lost+found/')));
    expect(outline(dataset)).toMatchObject({ classes: ['a', 'b'], problems: ['a/bare', 'lost+found'] });
    for (const { problem } of dataset.problems) expect(problem).toBe('cannot be opened, so it is left out');
  });

  test('keep their labels when validation lacks a class', async () => {
    const dataset = await open(empty('train/a/1.jpg', 'train/b/1.jpg', 'val/b/1.jpg'));
    expect(outline(dataset)).toMatchObject({ val: ['val/b/1.jpg 1'], problems: ['val'] });
    expect(obstaclesToTraining(dataset)).toEqual([]);
  });

  test('cannot train with a class in validation alone, or with one class', async () => {
    const [unknown] = obstaclesToTraining(
      await open(empty('train/a/1.jpg', 'train/b/1.jpg', 'val/a/1.jpg', 'val/B/1.jpg')),
    );
    expect(unknown.problem).toMatch(/no training images of B/);
    expect(obstaclesToTraining(await open(empty('a/1.jpg')))[0].problem).toMatch(/one class only \(a\)/);
  });

  test('match a name across Unicode forms', async () => {
    const dataset = await open(
      empty('train/cre\u0300me/1.jpg', 'train/寿司/1.jpg', 'val/cr\u00e8me/1.jpg', 'val/寿司/1.jpg'),
    );
    expect(dataset.classes).toEqual(['cr\u00e8me', '寿司']);
    expect(outline(dataset).train[0]).toBe('train/cre\u0300me/1.jpg 0');
  });

  test('make one class of both forms side by side, and sort other scripts as Python does', async () => {
    const dataset = await open(
      empty('🐱/1.jpg', '\uff71/1.jpg', `${NFC}/${NFC}.jpg`, `${NFD}/${NFD}.jpg`, `${NFD}/${NFC}.jpg`),
    );
    expect(dataset.classes).toEqual([NFC, '\uff71', '🐱']);
    expect(outline(dataset).train.slice(0, 3)).toEqual([
      `${NFD}/${NFD}.jpg 0`,
      `${NFD}/${NFC}.jpg 0`,
      `${NFC}/${NFC}.jpg 0`,
    ]);
  });

  test("match a checkpoint's classes in the other form, and suggest one that is nearly named", async () => {
    const dataset = await open(empty(`${NFC}/1.jpg`, 'dogs/1.jpg'));
    expect([...labelledAs(dataset, ['dogs', NFD], 'f').labels]).toEqual([1, 0]);
    expect(() => labelledAs(dataset, ['dog', NFD], 'f')).toThrow('dogs. Did you mean "dog"?');
  });

  test.runIf(process.platform === 'linux')('leave out what has a name that is not UTF-8, and say why', async () => {
    const root = scratch(empty('a/1.jpg', 'b/1.jpg', 'b/\ufffd.jpg'));
    for (const name of ['caf\xe9.jpg', 'caf\xe9.txt'])
      writeFileSync(Buffer.concat([Buffer.from(`${root}/a/`), Buffer.from(name, 'latin1')]), '');
    const { train, problems } = await readDataset(diskFiles, root);
    expect(train).toHaveLength(3);
    expect(problems.map(({ problem }) => problem)).toEqual(Array(2).fill(expect.stringMatching(/not UTF-8.*Rename/)));
  });

  test("do not follow links into each other, and tell of a link that is a class's second name", async () => {
    const root = scratch(empty('a/1.jpg', 'b/1.jpg'));
    const links = { 'a/other': '../b', 'b/other': '../a', 'b/self': 'self', c: 'a' };
    for (const [link, target] of Object.entries(links)) symlinkSync(target, join(root, link));
    const dataset = await readDataset(diskFiles, root);
    expect(outline(dataset).train).toEqual(['a/1.jpg 0', 'b/1.jpg 1', 'c/1.jpg 2']);
    expect(someProblems(dataset.problems, { most: 4, command: 'tandem data' })).toEqual([
      expect.stringContaining('/a is the same folder as c'),
      expect.stringContaining("/a/other is another class's folder"),
      expect.stringContaining("/b/other is another class's folder"),
      expect.stringContaining('/b/self is a link that leads back to itself'),
      '1 more problem.',
    ]);
  });

  test('pass over clutter in silence, and report what else they leave out', async () => {
    const clutter = {
      ...empty('.git/x.jpg', '__MACOSX/a/._1.jpg', 'a/.DS_Store', 'a/._1.jpg', 'a/Thumbs.db', 'a/Icon\r', 'README.md'),
      ...empty('runs/first/args.json', 'runs/first/training.log', 'runs/first/loss.png'),
    };
    const root = scratch({
      ...clutter,
      ...empty('a/1.jpg', 'a/notes.txt', 'c/', 'stray.jpg'),
      'b/no-extension': await shapePng(),
    });
    symlinkSync(join(root, 'a'), join(root, 'a/loop'));
    symlinkSync(root, join(root, 'a/up'));
    symlinkSync(join(root, 'gone'), join(root, 'b/dangling.jpg'));
    symlinkSync(join(root, 'a/1.jpg'), join(root, 'b/linked.jpg'));
    expect(outline(await readDataset(diskFiles, root))).toEqual({
      classes: ['a', 'b'],
      train: ['a/1.jpg 0', 'b/linked.jpg 1', 'b/no-extension 1'],
      val: [],
      problems: ['a/loop', 'a/notes.txt', 'a/up', 'b/dangling.jpg', 'c', 'stray.jpg'],
    });
  });

  test('that are not there get a message with the fix', async () => {
    await expect(open(empty('1.jpg'))).rejects.toThrow(/no class folders with images. Put each class/);
    await expect(readDataset(diskFiles, join(scratch(), 'gone'))).rejects.toThrow(/gone does not exist/);
  });

  test("are labelled by a checkpoint's names, not by their own order", async () => {
    const dataset = await open(empty('goldfish/1.jpg', 'n01440764/1.jpg'));
    expect([...labelledAs(dataset, IMAGENET_CLASSES, 'f').labels]).toEqual([1, 0]);
    expect(() => labelledAs(dataset, ['goldfish', 'cat'], 'f')).toThrow('classes that f does not: n01440764');
  });

  test('list their validation images from their own folder, or from --root', async () => {
    const dataset = await open(empty('train/a/1.jpg', 'val/a/2.jpg', 'val/a/deep/3.jpg'));
    expect(await validationList(dataset)).toBe('val/a/2.jpg\nval/a/deep/3.jpg\n');
    expect(await validationList({ ...dataset, options: { root: join(dataset.root, 'val/a') } })).toBe(
      '2.jpg\ndeep/3.jpg\n',
    );
  });

  test('keep their fingerprint when moved, and not when changed', async () => {
    const of = async (...paths) => fingerprint(await open(empty(...paths)));
    const original = await of('a/1.jpg', 'a/2.jpg', 'b/3.jpg');
    expect(await of('a/1.jpg', 'a/2.jpg', 'b/3.jpg')).toBe(original);
    expect(await of('a/1.jpg', 'b/2.jpg', 'b/3.jpg')).not.toBe(original);
    expect(await of('a/1.jpg', 'a/4.jpg', 'b/3.jpg')).not.toBe(original);
  });
});

describe('a list', () => {
  const listed = async (root, ...lines) => {
    writeFileSync(join(root, 'lists/all.txt'), lines.join('\n'));
    const { classes, train } = await openDataset(join(root, 'lists/all.txt'));
    return { classes, files: [...train].map(({ file }) => relative(root, file)) };
  };

  test.each([
    [NFC, NFD],
    [NFD, NFC],
    [NFD, NFD],
  ])('finds its images in either Unicode form, by any kind of path (%#)', async (typed, onDisk) => {
    const files = [`lists/${onDisk}/${onDisk}.jpg`, `${onDisk}/1.jpg`, `${onDisk}/2.jpg`];
    const root = scratch(empty(...files));
    const lines = [`${typed}/${typed}.jpg,${NFC}`, `../${typed}/1.jpg,${NFD}`, `${root}/${typed}/2.jpg,other`];
    expect(await listed(root, 'path,label', ...lines)).toEqual({ classes: [NFC, 'other'], files });
  });

  test('tells apart two files that differ only in their form', async () => {
    const files = [`lists/${NFD}.jpg`, `lists/${NFC}.jpg`];
    expect((await listed(scratch(empty(...files)), `${NFD}.jpg 0`, `${NFC}.jpg 1`)).files).toEqual(files);
  });
});

describe("Food-101's layout", () => {
  const pictures = empty(
    ...['cheesecake', 'cheese_plate'].flatMap((name) => [1, 2, 3].map((id) => `images/${name}/${id}.jpg`)),
  );
  const lists = {
    'meta/classes.txt': 'cheesecake\ncheese_plate\n',
    'meta/train.txt': 'cheesecake/1\ncheese_plate/2\n',
    'meta/test.txt': 'cheese_plate/1\n',
  };
  const read = async (changes) => outline(await open({ ...pictures, ...lists, ...changes }));
  const clean = {
    classes: ['cheesecake', 'cheese_plate'],
    train: ['images/cheesecake/1.jpg 0', 'images/cheese_plate/2.jpg 1'],
    val: ['images/cheese_plate/1.jpg 1'],
    problems: [],
  };

  test('takes its order and its splits from meta/ alone', async () => expect(await read({})).toEqual(clean));

  test.each([
    ['meta/train.txt', '\uFEFFcheesecake/1\r\n\r\n  cheese_plate/2  \r\n'],
    ['meta/train.txt', 'path\ncheesecake/1\ncheese_plate/2'],
    ['meta/train.txt', 'Cheesecake\\1.JPG\rimages/cheese_plate/2.jpg\r'],
    ['meta/train.txt', '"cheesecake/1";;\n;;\ncheese_plate/2,\n'],
    ['meta/classes.txt', '\uFEFFclass\r\nCheesecake\r\n\r\nCHEESE_PLATE'],
  ])('reads %s typed as %j', async (name, text) => expect(await read({ [name]: text })).toEqual(clean));

  test('reports a missing image, and one in both splits, which is not trained on', async () => {
    const dataset = await open({
      ...pictures,
      ...lists,
      'meta/train.txt': 'cheesecake/1\ncheesecake/9\ncheese_plate/1\ncheese_plate/2',
    });
    expect(outline(dataset).train).toEqual(clean.train);
    expect(dataset.problems.map(({ problem }) => problem)).toEqual([
      expect.stringMatching(/^line 2: cheesecake\/9 is not an image/),
      expect.stringMatching(/^line 3: cheese_plate\/1 is already in test.txt/),
    ]);
  });

  test.each([
    [{ 'meta/classes.txt': 'cheesecake\ncheesecake' }, /classes.txt, line 2: cheesecake is listed twice/],
    [{ 'meta/classes.txt': 'cheesecake\nramen' }, /classes.txt, line 2: there is no folder .*ramen/],
    [{ 'meta/classes.txt': '\n' }, /classes.txt is empty/],
    [{ 'meta/test.txt': '' }, /test.txt names no image/],
    [{ 'meta/test.txt': Buffer.from('cr\xc3\xa8me\xff/1', 'latin1') }, /test.txt is not UTF-8/],
  ])('refuses a bad list (%#)', async (changes, message) => {
    await expect(read(changes)).rejects.toThrow(message);
  });

  test('names a missing list', async () => {
    await expect(open({ ...pictures, 'meta/': '' })).rejects.toThrow(/meta has no classes.txt/);
  });
});

describeWith(['data'], 'real data', () => {
  test('Food-101 has the splits of its JSON lists', async () => {
    const dataset = await readDataset(diskFiles, join(DATA, 'food-101-mini'));
    for (const [split, name] of [
      ['train', 'train'],
      ['val', 'test'],
    ]) {
      const listed = Object.entries(JSON.parse(readFileSync(join(DATA, `food-101-mini/meta/${name}.json`), 'utf8')));
      const lines = listed.flatMap(([dish, ids]) =>
        ids.map((id) => `images/${id}.jpg ${dataset.classes.indexOf(dish)}`),
      );
      expect(outline(dataset)[split].sort()).toEqual(lines.sort());
    }
    expect([dataset.train.length, dataset.val.length, dataset.problems]).toEqual([600, 250, []]);
  });

  test("ImageNet's classes are in the usual order", () => {
    expect(IMAGENET_CLASSES).toEqual(readFileSync(join(DATA, 'imagenet-mini/synsets.txt'), 'utf8').match(/^n\d+/gm));
  });
});
