import { describe, expect, test } from 'vitest';
import { readDataFile, readDataset } from '../../src/data/formats.ts';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import { numberedClasses } from '../../src/data/labels/labels.ts';
import { labelledAs, withClasses, withValidation } from '../../src/data/matching.ts';
import { memoryFiles } from '../support/memory-files.ts';

const empty = (paths) => Object.fromEntries(paths.split(' ').map((path) => [path, '']));
const IMAGES = empty('a.jpg b.jpg c.jpg d.jpg');
const folder = (files, options) => readDataset(memoryFiles(files), 'data', options);
const table = (text, options, more) =>
  readDataFile(memoryFiles({ ...IMAGES, 'x.csv': text, ...more }), 'data/x.csv', options);

/** "path class" for training, then for validation or the test. */
function outline({ classes, train, val, isTest }) {
  const words = (samples) => Array.from(samples, ({ file, label }) => `${file.slice(5)} ${classes[label]}`).join(', ');
  return words(train) + (val.length > 0 ? ` | ${isTest ? 'test' : 'val'}: ${words(val)}` : '');
}

describe('a table', () => {
  test.each(
    Object.entries({
      'with titles of its own': 'Tier;Foto\ncat;a.jpg\ndog;b.jpg',
      'of JSON lines': '{"file_name":"a.jpg","label":["cat"]}\n{"label":"dog","file_name":"b.jpg","x":null}',
      'of tabs, with an untitled index': '\timage\tlabel\n0\ta.jpg\tcat\n1\tb.jpg\tdog',
      'with a note of several lines': 'image,note,label\na.jpg,"one,\n""two""",cat\nb.jpg,5" wide,dog',
      'with masks': 'mask_path,image_path,label\nc.jpg,a.jpg,cat\nd.jpg,b.jpg,dog',
      'with its header twice': 'image,label\na.jpg,cat\nimage,label\nb.jpg,dog',
      "with another machine's paths": 'image,label\nC:\\Users\\me\\a.jpg,cat\nC:\\Users\\me\\b.jpg,dog',
      'in UTF-16': Buffer.from('\ufeffimage\tlabel\r\na.jpg\tcat\r\nb.jpg\tdog', 'utf16le'),
    }),
  )('%s is read', async (_, text) => {
    const dataset = await table(text);
    expect([outline(dataset), dataset.problems]).toEqual(['a.jpg cat, b.jpg dog', []]);
  });

  test("has one class for a space of either kind, and Windows-1252's own letters", async () => {
    expect((await table('image,label\na.jpg,sea bird\nb.jpg,sea\u00a0bird')).classes).toEqual(['sea bird']);
    expect((await table(Buffer.from('image,label\na.jpg,b\x9cuf', 'latin1'))).classes).toEqual(['bœuf']);
  });

  test('stops with the choices, and takes the columns that are named', async () => {
    const text = 'image,kind,colour,who,part\na.jpg,cat,red,p,train\nb.jpg,dog,red,q,train\nc.jpg,cat,tan,p,test';
    await expect(table(text)).rejects.toThrow(/could be the label: "kind", "colour", "who". Name one with/);
    await expect(table(text, { labelColumn: 'x' })).rejects.toThrow(/no column "x".*one of "image", "kind"/);
    await expect(table(text, { labelColumn: 'kind', splitColumn: 'who' })).rejects.toThrow(/Write train, val or/);
    const dataset = await table(text, { labelColumn: 'Kind', group: 'who' });
    expect(outline(dataset)).toBe('a.jpg cat, b.jpg dog | test: c.jpg cat');
    expect(Object.fromEntries(dataset.groups)).toEqual({ 'data/a.jpg': 'p', 'data/b.jpg': 'q', 'data/c.jpg': 'p' });
    expect((await table(text, { labelColumn: 'kind', group: '^(.)' })).groups).toBeUndefined();
  });

  test.each([
    ['[\n{"image":"a.jpg","label":"x"}\n]', /is one JSON value. Save it as CSV/],
    ['left,right,label\na.jpg,b.jpg,x\nc.jpg,d.jpg,y', /several columns that name images: "left", "right"/],
  ])('%j is refused', async (text, message) => {
    await expect(table(text)).rejects.toThrow(message);
  });

  test('gives splits however they are typed, and names a row that has none', async () => {
    const dataset = await table('image,label,set\na.jpg,x,Training.\nb.jpg,y,?\nc.jpg,x,PublicTest\nd.jpg,y,?');
    expect(outline(dataset)).toBe('a.jpg x | test: c.jpg x');
    expect(dataset.problems[0].problem).toBe('line 3: "?" is none of train, val and test, so it is left out');
  });

  test('is missed where a column is named and there is none', async () => {
    const { problems } = await folder(empty('x/1.jpg y/1.jpg'), { labelColumn: 'kind' });
    expect(problems).toEqual([{ file: 'data', problem: 'has no table with a header, so no column "kind" is used' }]);
  });

  test('may have classes called train and test, or made of the words of others', async () => {
    expect(outline(await table('image,kind\na.jpg,train\nb.jpg,test'))).toBe('a.jpg train, b.jpg test');
    expect((await table('image,label\na.jpg,apple\nb.jpg,pie\nc.jpg,apple pie')).classes).toHaveLength(3);
  });

  test('keeps sparse numbers as numbers where weights or a file number them', async () => {
    const text = 'image,label\na.jpg,65\nb.jpg,9';
    const dataset = await table(text);
    expect(dataset.classes).toEqual(['9', '65']);
    expect([...labelledAs(dataset, IMAGENET_CLASSES, 'f').labels]).toEqual([65, 9]);
    expect([...labelledAs(dataset, ['65', '7', '9'], 'f').labels]).toEqual([0, 2]);
    expect([...withClasses(dataset, numberedClasses(66)).train.labels]).toEqual([65, 9]);
    expect([...(await table(text, {}, { 'classes.txt': IMAGENET_CLASSES.join('\n') })).train.labels]).toEqual([65, 9]);
    expect(outline(withValidation(dataset, await table('image,label\nc.jpg,9')))).toMatch(/val: c.jpg 9$/);
  });

  test('whose labels start at 0 keeps the numbers in the names of its classes', async () => {
    const names = { 'classes.txt': '1 star\n2 stars' };
    expect(outline(await table('a.jpg 0\nb.jpg 1', {}, names))).toBe('a.jpg 1 star, b.jpg 2 stars');
    await expect(table('a.jpg 1\nb.jpg 3', {}, names)).rejects.toThrow(/line 2: .*classes.txt has no class 3/);
  });
});

describe('a test split', () => {
  const TRAIN = empty('train/x/1.jpg train/y/1.jpg');

  test.each([
    [{ ...TRAIN, ...empty('Testing/x/2.jpg') }, true],
    [{ ...TRAIN, ...empty('test/x/2.jpg val/x/3.jpg') }, undefined],
    [{ ...TRAIN, ...IMAGES, 'test.txt': 'a.jpg,x' }, true],
    [{ ...IMAGES, 'train.txt': 'a.jpg 0\nb.jpg 1', 'test.txt': 'c.jpg 0' }, true],
    [{ ...IMAGES, 'train.txt': 'a.jpg 0\nb.jpg 1', 'val.txt': 'c.jpg 0' }, undefined],
    [
      {
        ...empty('images/x/1.jpg images/x/2.jpg'),
        'meta/classes.txt': 'x',
        'meta/train.txt': 'x/1',
        'meta/test.txt': 'x/2',
      },
      true,
    ],
  ])('is known by its name, unless the user gives it, case %#', async (files, isTest) => {
    const dataset = await folder(files);
    expect([dataset.val.length, dataset.isTest]).toEqual([1, isTest]);
    expect(withValidation(dataset, dataset).isTest).toBeUndefined();
  });
});

describe('folders', () => {
  test.each(['bus train', 'train val_b', 'mask no_mask', 'data1 data2'])('%s are classes', async (names) => {
    const files = empty(names.replace(/\S+/g, '$&/1.jpg'));
    expect((await folder(files)).classes).toEqual(names.split(' '));
  });

  test.each(['test train', 'images masks', 'extra test_images train_images'])('%s are not', async (names) => {
    await expect(folder(empty(names.replace(/\S+/g, '$&/1.jpg')))).rejects.toThrow(/parts of a data set and not/);
  });

  test('of a class may be called masks where no images are beside them', async () => {
    expect((await folder(empty('costume/hats/1.jpg costume/masks/1.jpg toy/1.jpg'))).train).toHaveLength(3);
  });
});

describe('the layout of', () => {
  test.each([
    [
      'APTOS 2019',
      'train_images/a.png train_images/b.png test_images/c.png',
      { 'train.csv': 'id_code,diagnosis\na,0\nb,1', 'test.csv': 'id_code\nc' },
      'train_images/a.png 0, train_images/b.png 1',
    ],
    [
      'Aerial Cactus',
      'train/train/a.jpg train/train/b.jpg test/test/c.jpg',
      { 'train.csv': 'id,has_cactus\na.jpg,1\nb.jpg,0', 'sample_submission.csv': 'id,has_cactus\nc.jpg,0.5' },
      'train/train/a.jpg 1, train/train/b.jpg 0',
    ],
    [
      'SIIM-ISIC Melanoma',
      'train/a.jpg train/b.jpg test/c.jpg',
      { 'train.csv': 'image_name,sex,target\na,male,0\nb,male,1', 'test.csv': 'image_name,sex\nc,male' },
      'train/a.jpg 0, train/b.jpg 1',
    ],
    [
      'Plant Pathology 2020',
      'images/Train_0.jpg images/Train_1.jpg images/Test_0.jpg',
      { 'train.csv': 'image_id,healthy,rust,scab\nTrain_0,0,0,1\nTrain_1,1,0,0', 'test.csv': 'image_id\nTest_0' },
      'images/Train_0.jpg scab, images/Train_1.jpg healthy',
    ],
    [
      'CIFAR-10 on Kaggle',
      'train/1.png train/2.png test/1.png',
      { 'trainLabels.csv': 'id,label\n1,frog\n2,truck', 'sampleSubmission.csv': 'id,label\n1,cat' },
      'train/1.png frog, train/2.png truck',
    ],
    [
      'Butterfly Image Classification',
      'train/Image_1.jpg train/Image_2.jpg test/Image_1.jpg',
      {
        'Training_set.csv': 'filename,label\nImage_1.jpg,x\nImage_2.jpg,y',
        'Testing_set.csv': 'filename\nImage_1.jpg',
      },
      'train/Image_1.jpg x, train/Image_2.jpg y',
    ],
    [
      'HAM10000',
      'HAM10000_images_part_1/ISIC_1.jpg HAM10000_images_part_2/ISIC_2.jpg',
      { 'HAM10000_metadata.csv': 'lesion_id,image_id,dx,sex\nH1,ISIC_1,bkl,male\nH2,ISIC_2,nv,male' },
      'HAM10000_images_part_1/ISIC_1.jpg bkl, HAM10000_images_part_2/ISIC_2.jpg nv',
      { labelColumn: 'dx' },
    ],
    [
      'GTSRB on Kaggle',
      'Train/0/a.png Train/1/b.png Test/c.png Meta/0.png',
      {
        'Train.csv': 'Width,Height,ClassId,Path\n27,26,0,Train/0/a.png\n28,27,1,Train/1/b.png',
        'Test.csv': 'Width,Height,ClassId,Path\n53,54,1,Test/c.png',
        'Meta.csv': 'Path,ClassId,ShapeId\nMeta/0.png,0,1',
      },
      'Train/0/a.png 0, Train/1/b.png 1 | test: Test/c.png 1',
    ],
    [
      "Imagenette's table",
      'x/a.jpg x/b.jpg x/c.jpg',
      { 'noisy.csv': 'path,noisy_labels_0,is_valid\nx/a.jpg,p,False\nx/b.jpg,q,False\nx/c.jpg,p,True' },
      'x/a.jpg p, x/b.jpg q | val: x/c.jpg p',
    ],
    [
      'BUSI',
      'benign/b1.png benign/b1_mask.png benign/b1_mask_1.png normal/n1.png normal/n1_mask.png',
      {},
      'benign/b1.png benign, normal/n1.png normal',
    ],
    [
      "Microsoft's Cats and Dogs",
      'PetImages/Cat/0.jpg PetImages/Dog/0.jpg',
      { 'readme[1].txt': 'Thanks for downloading' },
      'PetImages/Cat/0.jpg Cat, PetImages/Dog/0.jpg Dog',
    ],
    [
      'Stanford Dogs',
      'Images/pug/1.jpg Images/chow/1.jpg Annotation/pug/1',
      {},
      'Images/chow/1.jpg chow, Images/pug/1.jpg pug',
    ],
    [
      'a split column over folders that number their images alike',
      'train/1.jpg train/2.jpg test/1.jpg',
      { 'labels.csv': 'file,label,split\n1.jpg,x,train\n2.jpg,y,train\n1.jpg,y,test' },
      'train/1.jpg x, train/2.jpg y | test: test/1.jpg y',
    ],
    [
      "the hub's folders with JSON lines and a test split without labels",
      'train/a.jpg train/b.jpg test/c.jpg',
      {
        'train/metadata.jsonl': '{"file_name":"a.jpg","label":"x"}\n{"file_name":"b.jpg","label":"y"}',
        'test/metadata.jsonl': '{"file_name":"c.jpg"}',
      },
      'train/a.jpg x, train/b.jpg y',
    ],
  ])('%s is read', async (_, images, tables, expected, options) => {
    expect(outline(await folder({ ...empty(images), ...tables }, options))).toBe(expected);
  });
});

describe('a table with several labels for an image', () => {
  const sets = ({ classes, train, val }) =>
    [...train, ...val].map(({ labels }) => labels.map((label) => classes[label]).join('+')).join(' ');
  const withCells = (...cells) => `image,tags\n${cells.map((cell, at) => `${'abcd'[at]}.jpg,${cell}`).join('\n')}`;

  test.each(
    Object.entries({
      '0/1 columns': 'image,x,y\na.jpg,1,0\nb.jpg,0,1\nc.jpg,1,1\nd.jpg,0,0',
      'blank for no': 'image;y;x\na.jpg;;TRUE\nb.jpg;TRUE;\nc.jpg;TRUE;TRUE\nd.jpg;;',
      '-1 for no': 'image,x,y\na.jpg,1,-1\nb.jpg,-1,1\nc.jpg,1,1\nd.jpg,-1,-1',
      bars: withCells('x', 'y', 'y | x', ''),
      commas: withCells('x', 'y', '"x, y, x"', 'NaN'),
      "Python's lists": withCells(`['x']`, `['y']`, `"['x', 'y']"`, '[]'),
      'JSON lines': [['x'], ['y'], ['x', 'y'], []]
        .map((tags, at) => JSON.stringify({ image: `${'abcd'[at]}.jpg`, tags }))
        .join('\n'),
    }),
  )('is read from %s', async (_, text) => {
    const dataset = await table(text);
    expect([sets(dataset), dataset.problems]).toEqual(['x y x+y ', []]);
    expect(dataset.layout).toMatch(/^multi-label/);
  });

  test('keeps numbers, spaces and escapes in its labels', async () => {
    expect(sets(await table(withCells('1', '2', '"1,2"', '"10,2"')))).toBe('1 2 1+2 10+2');
    expect((await table(withCells('sea bird', 'rock', 'rock|sea bird'))).classes).toEqual(['rock', 'sea bird']);
    expect((await table(withCells(String.raw`"[""caf\u00e9"", ""a, b""]"`))).classes).toEqual(['a, b', 'café']);
  });

  test('takes flags beside numbers, but asks where words could be the label', async () => {
    const withOther = (a, b) => `image,other,x,y,z\na.jpg,${a},1,1,0\nb.jpg,${b},0,0,1\nc.jpg,${a},0,1,1`;
    expect(sets(await table(withOther(2, 3)))).toBe('x+y z y+z');
    await expect(table(withOther('cat', 'dog'))).rejects.toThrow(/could be the label.*or several 0\/1 columns/);
    expect(sets(await table(withOther('cat', 'dog'), { labelColumn: 'x, Y' }))).toBe('x+y  y');
    await expect(table(withOther('cat', 'dog'), { labelColumn: 'x,other' })).rejects.toThrow(/must hold 0 or 1/);
  });

  test('is read as it is stated to be', async () => {
    expect(sets(await table(withCells('x y', 'z'), { multiLabel: true }))).toBe('x+y z');
    expect((await table(withCells('x', 'y', 'x|y'), { multiLabel: false })).classes).toEqual(['x', 'x|y', 'y']);
    expect((await table('image,x,y\na.jpg,1,1\nb.jpg,0,1', { multiLabel: false })).classes).toEqual(['x + y', 'y']);
  });

  test('gives its form to a validation table that does not show it', async () => {
    const dataset = await folder({
      ...IMAGES,
      'train.csv': 'image,x,y\na.jpg,1,1\nb.jpg,1,0',
      'val.csv': 'image,y,x\nc.jpg,1,0\nd.jpg,0,0',
    });
    expect(sets(dataset)).toBe('x+y x y ');
    expect(() => labelledAs(dataset, ['x', 'y'], 'm')).toThrow(/several labels, and m has one class for each/);
    expect(labelledAs(dataset, ['w', 'y', 'x'], 'm', true).multi).toEqual({ classCount: 3, sets: [[1], []] });
  });
});
