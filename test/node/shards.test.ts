import { createHash } from 'node:crypto';
import { closeSync, cpSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { diskFiles } from '../../node/host/system/files.ts';
import { problemOf } from '../../src/data/batches/unreadable.ts';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import { holderOf, locate, memberName, readEncoded } from '../../src/data/ranges.ts';
import { scanTars } from '../../src/data/shards/scan.ts';
import { scratch } from '../support/scratch.ts';
import { contentsOf, FOREIGN_SHARDS, STORED_PACK, tarHeader, tarOf } from '../support/tars.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const open = (files, name = '') => openDataset(join(scratch(files), name));
const trained = (dataset) => contentsOf(dataset, dataset.train);
const said = ({ problems }) => problems.map(({ file, problem }) => `${file} ${problem}`).join('\n');
/** A sample for each label, whose image is the text `<start><label>`. */
const shardOf = (start, ...labels) =>
  tarOf(
    labels.flatMap((label, at) => [
      [`${at}.jpg`, start + label],
      [`${at}.cls`, `${label}`],
    ]),
  );

describe('what webdataset reads', () => {
  const expected = JSON.parse(readFileSync(join(FOREIGN_SHARDS, 'read.json'), 'utf8'));

  test.each(Object.keys(expected))('of %s, Tandem reads too', async (name) => {
    const { train, val, problems } = await openDataset(name === 'pack' ? STORED_PACK : join(FOREIGN_SHARDS, name));
    const found = [...train, ...val].map(async ({ file, label }) => {
      const digest = createHash('sha256').update(await readEncoded(diskFiles, file));
      return [locate(file).inner.replace(/\.\w+$/, ''), label, digest.digest('hex').slice(0, 16)];
    });
    const order = (rows) => (name === 'pack' ? rows.toSorted() : rows);
    expect(order(await Promise.all(found))).toEqual(order(expected[name]));
    expect(problems).toEqual([]);
  });
});

describe('the splits of shards', () => {
  const timm = () => {
    const root = scratch();
    cpSync(join(FOREIGN_SHARDS, 'timm'), root, { recursive: true });
    return root;
  };
  const counts = ({ train, val }) => [train.length, val.length];

  test("are timm's, with or without its _info.json, and have ImageNet's classes", async () => {
    const root = timm();
    const listed = await openDataset(root);
    expect([listed.classes, counts(listed)]).toEqual([IMAGENET_CLASSES.slice(0, 3), [3, 2]]);
    rmSync(join(root, '_info.json'));
    expect([...(await openDataset(root)).val]).toEqual([...listed.val]);
  });

  test('may be missing whole from what _info.json lists, but not in part', async () => {
    const root = timm();
    writeFileSync(join(root, 'imagenet1k-train-0000.tar'), shardOf('a', 0));
    expect(said(await openDataset(root))).toMatch(/train-0000.tar has 1 image, but .*_info.json gives it 2/);
    rmSync(join(root, 'imagenet1k-train-0001.tar'));
    await expect(openDataset(root)).rejects.toThrow(/_info.json lists shards that are missing: .*train-0001.tar/);
    rmSync(join(root, 'imagenet1k-train-0000.tar'));
    expect(counts(await openDataset(root))).toEqual([0, 2]);
  });

  test("take the label from the field that _info.json names, and leave out timm's -1", async () => {
    const sample = (key, other) => ({
      [`${key}.cls`]: '9',
      [`${key}.jpg`]: key,
      [`${key}.json`]: `{"other": ${other}}`,
    });
    const dataset = await open({
      'x.tar': tarOf({ ...sample('a', 1), ...sample('b', -1) }),
      '_info.json': JSON.stringify({ splits: { train: { filenames: ['x.tar'], alt_label: 'other' } } }),
    });
    expect(await trained(dataset)).toEqual([['1', 'a']]);
    expect(said(dataset)).toMatch(/x.tar has images without a label, which are left out: b.jpg$/);
  });

  test('may be folders, with a classes.txt above them', async () => {
    const dataset = await open({
      'train/00000.tar': shardOf('a', 0, 1),
      'train/00000.parquet': 'PAR1',
      'train/00002.tar': shardOf('b', 1),
      'val/00000.tar': shardOf('c', 0),
      'classes.txt': 'cat\ndog',
    });
    expect([await trained(dataset), await contentsOf(dataset, dataset.val)]).toEqual([
      [
        ['cat', 'a0'],
        ['dog', 'a1'],
        ['dog', 'b1'],
      ],
      [['cat', 'c0']],
    ]);
    expect(said(dataset)).toMatch(/train lacks number 1 of the shards/);
  });

  test('may be named by a pattern', async () => {
    const files = Object.fromEntries(['08', '09', '10', '11'].map((number) => [`s-${number}.tar`, shardOf(number, 0)]));
    const pictures = async (pattern) => (await trained(await open(files, pattern))).map(([, content]) => content);
    expect(await pictures('s-{08..10}.tar')).toEqual(['080', '090', '100']);
    expect(await pictures('s-{11,08}.tar')).toEqual(['110', '080']);
    await expect(pictures('s-{08..99999999999}.tar')).rejects.toThrow(/s-00000000008.tar does not exist, but/);
    await expect(pictures('s-{08..12}.tar')).rejects.toThrow(/s-12.tar does not exist/);
  });

  test('do not displace class folders or a list that they lie beside', async () => {
    const stray = { 'train.tar': shardOf('a', 0, 1) };
    expect((await open({ ...stray, 'x/1.jpg': '', 'y/1.jpg': '' })).layout).toBe('class folders');
    expect((await open({ ...stray, '1.jpg': '', 'all.txt': '1.jpg 0' })).layout).toBe('images listed in all.txt');
  });
});

describe("a shard's samples", () => {
  const read = async (members) => trained(await open({ 'x.tar': tarOf(members) }, 'x.tar'));

  test('may have their members apart, keys twice, more dots, and labels as people save them', async () => {
    const members = [
      ['b.cls', '\uFEFF1\r\n'],
      ['./a.jpg', 'a'],
      ['._b.jpg', 'from a Mac'],
      ['__meta__/c.jpg', 'no sample'],
      ['b.seg.png', 'a mask'],
      ['b.JPEG', 'b'],
      ['a.cls', '2.0'],
      ['a.json', '{"label": 7}'],
      ['a.jpg', 'a again'],
      ['a.cls', '0'],
      ['d.1.jpg', 'd1'],
      ['d.1.cls', '1'],
      ['d.2.jpg', 'd2'],
      ['d.2.cls', '2'],
      ['e.input.png', 'e'],
      ['e.output.cls', '0'],
    ];
    expect((await read(members)).map(String)).toEqual(['1,b', '2,a', '0,a again', '1,d1', '2,d2', '0,e']);
  });

  test('may have names for labels', async () => {
    const members = { 'a.jpg': 'a', 'a.json': '{"class": "dog"}', 'b.jpg': 'b', 'b.cls': 'cat' };
    expect(await read(members)).toEqual([
      ['dog', 'a'],
      ['cat', 'b'],
    ]);
  });

  test('are named when left out', async () => {
    const members = [
      ['a.jpg', 'a'],
      ['a.cls', '0'],
      ['b.jpg', '', { type: 'Link', linkpath: 'a.jpg' }],
      ['c.cls', '1'],
    ];
    expect(said(await open({ 'x.tar': tarOf(members) }))).toMatch(/without an image.*: c.cls\n.*links.*: b.jpg/);
  });

  test.each([
    [{ 'a.jpg': '', 'a.cls': '1.5' }, /x.tar \("a.jpg", bytes 512-512\): the label 1.5 is not a whole number/],
    [{ 'a.jpg': '', 'a.cls': '1e9' }, /would make more than/],
    [{ 'a.jpg': '', 'a.cls': '1', 'b.jpg': '', 'b.cls': 'cat' }, /"cat" is not a number/],
    [{ 'a.jpg': '', 'a.json': '{"caption": "x"}' }, /x.tar has images without labels. Each needs a .cls/],
    [{ 'a.txt': '' }, /x.tar holds no JPEG/],
  ])('of %j are refused', (members, message) => expect(read(members)).rejects.toThrow(message));

  test("without labels take their folders' names, in the order of the unpacked folders", async () => {
    const paths = ['val/b/1', 'train/b/2', 'train/a b/1', 'train/b/1.x', 'train/a/z/1', 'train/a/z-1', 'val/a/1'];
    const files = Object.fromEntries(paths.map((path) => [`photos/${path}.jpg`, path]));
    const [packed, unpacked] = [await open({ 'x.tar': tarOf(files) }, 'x.tar'), await open(files, 'photos')];
    for (const split of ['train', 'val'])
      expect(await contentsOf(packed, packed[split])).toEqual(await contentsOf(unpacked, unpacked[split]));
  });

  test('have names that give back the tar and the range, whatever is in them', () => {
    const text = fc
      .array(fc.constantFrom(' (', '"', '\\', ')', ', bytes 1-2', 'record 1', '\n', 'é'))
      .map((parts) => parts.join(''));
    fc.assert(
      fc.property(text, text, fc.maxSafeNat(), (path, member, offset) => {
        const name = memberName(path, member, { offset, length: 0 });
        expect([holderOf(name), locate(name).range]).toEqual([path, { offset, length: 0 }]);
      }),
    );
  });
});

describe('a bad shard', () => {
  const whole = readFileSync(join(FOREIGN_SHARDS, 'pax.tar'));
  const scan = (bytes) =>
    scanTars(
      { paths: ['x.tar'] },
      (_, work) => work(async (at, length) => bytes.subarray(at, at + length)),
      () => {},
    );
  const good = shardOf('a', 0, 1);

  test.each([
    ['b.tar.gz', gzipSync(good), /b.tar.gz is compressed.*gunzip/],
    ['b.tar', Buffer.from('28b52ffd00', 'hex'), /b.tar is compressed.*unzstd/],
    ['b.tar', tarOf({ 'n01440764.tar.gz': gzipSync(good) }), /b.tar \(n01440764.tar.gz\) is compressed/],
    ['b.tar', '', /b.tar is empty/],
    ['_info.json', '{"splits": {"tr', /_info.json is damaged/],
    ['_info.json', '{"splits": {"train": {"filenames": ["a.tar", "a.tar"]}}}', /lists a shard twice/],
    ['b.tar', 'version https://git-lfs.github.com/spec/v1', /b.tar is not a tar/],
    ['b.tar', Buffer.concat([good.subarray(0, 2048), Buffer.alloc(2 ** 21)]), /b.tar holds only zeros from byte 2048/],
    ['b.tar', Buffer.from(good).fill(0, 2048, 2560), /b.tar is damaged at byte 2560/],
    ['b.tar', tarOf({ 'n01440764.tar': good.subarray(0, 2048) }), /b.tar \(n01440764.tar\) is cut short/],
  ])('is named, with the fix (%s, %#)', (name, content, message) =>
    expect(open({ 'a.tar': good, [name]: content })).rejects.toThrow(message),
  );

  test('is noticed wherever it is cut', async () => {
    const end = 512 * Math.ceil(whole.findLastIndex(Boolean) / 512);
    for (let length = 512; length <= end; length += 128)
      await expect(scan(whole.subarray(0, length))).rejects.toThrow('x.tar is cut short');
  });

  test('that is cut after it was opened gives no part of an image', async () => {
    const { train } = await open({ 'x.tar': good });
    writeFileSync(holderOf(train.at(1).file), good.subarray(0, 2561));
    expect(await readPicture(train.at(1).file).catch(problemOf)).toMatch(/^cannot be read \(.*x.tar is cut short/);
  });
});

describe("ImageNet's tars", () => {
  const synsets = [65, 970, 230].map((label) => IMAGENET_CLASSES[label]);
  const inner = (synset) => tarOf([2, 10].map((number) => [`${synset}_${number}.JPEG`, `${synset} ${number}`]));
  const tars = {
    'ILSVRC2012_img_train.tar': tarOf(synsets.map((synset) => [`${synset}.tar`, inner(synset)])),
    'ILSVRC2012_img_train_t3.tar': tarOf({ 'n02085620.tar': inner('n02085620') }),
    'ILSVRC2012_img_val.tar': tarOf(
      [3, 1, 4, 2].map((number) => [`ILSVRC2012_val_0000000${number}.JPEG`, `${number}`]),
    ),
  };
  const truth = { 'ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt': '490\n361\n171\n822\n' };
  const list = (line) =>
    [65, 970, 230, 809].map((label, at) => `${line(`ILSVRC2012_val_0000000${at + 1}`)} ${label}`).join('\n');
  const pictures = synsets.toSorted().flatMap((synset) => [10, 2].map((number) => [synset, `${synset} ${number}`]));

  test.each([
    ['the kit as it is downloaded', { 'ILSVRC2012_devkit_t12.tar.gz': gzipSync(tarOf(truth)) }],
    ['the unpacked kit', truth],
    ["Caffe's lists", { 'val.txt': list((name) => `${name}.JPEG`), 'train.txt': 'n01440764/n01440764_2.JPEG 0' }],
    ["Paddle's list", { 'val_list.txt': list((name) => `val/${name}.jpeg`) }],
  ])('are read in place, with %s', async (_, labels) => {
    const dataset = await open({ ...tars, ...labels });
    expect(await trained(dataset)).toEqual(pictures);
    expect(await contentsOf(dataset, dataset.val)).toEqual(synsets.map((synset, at) => [synset, `${at + 1}`]));
  });

  test('say where the labels are to come from', async () => {
    expect(said(await open(tars))).toMatch(/img_val.tar holds ImageNet's validation images, but their labels/);
    await expect(open(tars, 'ILSVRC2012_img_val.tar')).rejects.toThrow(/labels were not found/);
    const cut = { ...tars, 'ILSVRC2012_devkit_t12.tar.gz': gzipSync(tarOf(truth)).subarray(0, 40) };
    await expect(open(cut)).rejects.toThrow(/devkit_t12.tar.gz is damaged/);
  });

  test('may be the inner ones, taken out of the outer', async () => {
    const dataset = await open(Object.fromEntries(synsets.map((synset) => [`${synset}.tar`, inner(synset)])));
    expect([await trained(dataset), dataset.problems]).toEqual([pictures, []]);
  });

  test('are scanned by their headers past 8 GiB, once, and again when they change', async () => {
    const [root, cache] = [scratch(), scratch()];
    vi.stubEnv('TANDEM_CACHE', cache);
    const progress = vi.spyOn(terminal, 'progress');
    const write = (last) => {
      const file = openSync(join(root, 'x.tar'), 'w');
      writeSync(file, tarHeader({ path: 'hole.bin', size: 2 ** 33 }));
      writeSync(file, last, 0, last.length, 512 + 2 ** 33);
      closeSync(file);
    };
    const opened = async () => {
      progress.mockClear();
      return [await trained(await openDataset(root)), progress.mock.calls.length > 0];
    };
    write(tars['ILSVRC2012_img_train.tar']);
    expect([await opened(), await opened()]).toEqual([
      [pictures, true],
      [pictures, false],
    ]);
    write(shardOf('a', 0));
    expect([await opened(), readdirSync(root)]).toEqual([[[['0', 'a0']], true], ['x.tar']]);
  });
});
