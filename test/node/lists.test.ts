import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { dataFiles } from '../../node/host/data/records.ts';
import { dataHost } from '../../node/host/host.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { cautionsOnTraining, obstaclesToTraining } from '../../src/data/dataset.ts';
import { readDataFile } from '../../src/data/formats.ts';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import LABELS from '../../src/data/lists/devkit-labels.json' with { type: 'json' };
import { doubtsOnNumbers, labelledAs, withClasses, withValidation } from '../../src/data/matching.ts';
import { Samples } from '../../src/data/samples.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { openRunData } from '../../src/session/data.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { checkpointOf, planRun } from '../../src/train/run/run.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { prepareRun } from '../support/prepared.ts';
import { records } from '../support/records.ts';
import { scratch } from '../support/scratch.ts';

const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, '']));
const PICTURES = empty('a/1.jpg', 'a/2.JPEG', 'b b/crème, 3.png');
const open = (files, name = '') => openDataset(join(scratch(files), name));

/** Each split as "path class" lines, and the problems. */
async function outline(files, name = '', options = {}) {
  const root = scratch(files);
  const given = options.root ? { root: join(root, options.root) } : {};
  const { classes, train, val, problems } = await openDataset(join(root, name), given);
  const lines = (samples) => [...samples].map(({ file, label }) => `${relative(root, file)} ${classes[label]}`);
  return { train: lines(train), val: lines(val), problems: problems.map(({ problem }) => problem) };
}

describe('a list', () => {
  const CLEAN = 'a/1.jpg 0\na/2.JPEG 0\nb b/crème, 3.png 2\n';
  const READ = { train: CLEAN.trim().split('\n'), val: [], problems: [] };

  test.each(
    Object.entries({
      clean: CLEAN,
      'from Windows': `\uFEFF${CLEAN.replaceAll('\n', '\r\n\r\n').replaceAll('/', '\\')}`,
      "with Paddle's tabs and lower case": 'a/1.jpg\t0\nA/2.jpeg\t0\n./b b/cre\u0300me, 3.png\t2',
      "im2rec's": '7\t0.000000\ta/1.jpg\n3\t0.000000\ta/2.JPEG\n5\t2.000000\tb b/crème, 3.png\n',
      'a CSV': 'file,label\n"a/1.jpg","0"\na/2.JPEG,0.0\n"b b/crème, 3.png",2\n',
      "a spreadsheet's": 'sep=;\nMy images;;\n;;\nfile;label;\na/1.jpg;0,0;\na/2.JPEG;0;\nb b/crème, 3.png;2,0;\n;;',
      "pandas', with more columns":
        ',label,note,image_path\n0,0,,a/1.jpg\n1,0,"x, 4",a/2.JPEG\n2,2,7,"b b/crème, 3.png"',
      'without extensions': '# made by hand\na/1 0\na/2 0\nb b/crème, 3 2',
    }),
  )('%s reads the same', async (_, text) => {
    expect(await outline({ ...PICTURES, 'x.txt': text }, 'x.txt')).toEqual(READ);
  });

  test('starts from --root, unless its paths are absolute', async () => {
    const other = join(scratch(PICTURES), 'a/1.jpg');
    const root = scratch(PICTURES);
    const list = join(scratch({ 'x.txt': `a/1.jpg 0\n${other} 1\n../${basename(root)}/a/2.JPEG 1` }), 'x.txt');
    const { train } = await openDataset(list, { root: `${root}/` });
    expect([...train].map(({ file }) => join(file))).toEqual([join(root, 'a/1.jpg'), other, join(root, 'a/2.JPEG')]);
  });

  test('is the only use of --root, which is otherwise warned of', async () => {
    const warn = vi.spyOn(terminal, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const [root, lists] = [scratch(PICTURES), scratch({ 'x.txt': 'a/1.jpg 0' })];
    await openRunData({ data: root, root, val: join(lists, 'x.txt') }, dataHost);
    expect(warn.mock.calls).toEqual([]);
    await openRunData({ data: root, root }, dataHost);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/^--root has no effect/)]]);
  });

  test('may name its classes, and its files may be named by numbers', async () => {
    const files = empty('1.jpg', '2 3 4.jpg');
    expect((await outline({ ...files, 'x.csv': 'id,kind\n1.jpg,sea bird\n2 3 4.jpg,cat' })).train).toEqual([
      '1.jpg sea bird',
      '2 3 4.jpg cat',
    ]);
    expect((await outline({ ...files, 'x.txt': '1.jpg 1\n2 3 4.jpg 0' })).train).toEqual(['1.jpg 1', '2 3 4.jpg 0']);
  });

  test('names the lines that it leaves out, and their classes still count', async () => {
    const dataset = await open({ ...PICTURES, 'x.txt': `${CLEAN}\na/9.jpg 4\na/1.jp` }, 'x.txt');
    expect([dataset.classes.length, dataset.train.length]).toEqual([5, 3]);
    expect(dataset.problems.map(({ problem }) => problem).sort()).toEqual([
      expect.stringMatching(/^line 5: .*a\/9.jpg does not exist/),
      expect.stringMatching(/^line 6: "a\/1.jp" is not an image's path and its label/),
    ]);
  });

  test.each([
    ['c/1.jpg 0', /None of the images in .*x.txt is there, such as .*c\/1.jpg. Give "root"/],
    ['', /x.txt lists no images/],
    ['a/1.jpg\na/2.JPEG', /x.txt, line 1: "a\/1.jpg" is not an image's path and its label/],
    ['a/1.jpg 0\na/2.JPEG -1', /x.txt, line 2: the label -1 is negative/],
    ['a/1.jpg 0.5', /line 1: the label 0.5 is not a whole number/],
    ['a/1.jpg 99999999999', /would make more than 32,768 classes/],
    ['a/1.jpg 0\na/2.JPEG cat', /line 2: the label "cat" is not a number, but that of line 1 is/],
    ['a/1.jpg;0\na/2.JPEG;1 200', /the label "1 200" is not a number/],
    ['0\t2\t5\t1\t0\t0\t1\t1\ta/1.jpg\n1\t2\t5\t1\t0\ta/2.JPEG', /line 2: the labels have no box/],
    ['1\n2\n3', /has labels without paths/],
    [Buffer.from('PK\x03\x04\0\0'), /neither RecordIO nor a list in text/],
  ])('mistake %# is refused', async (text, message) => {
    await expect(open({ ...PICTURES, 'x.txt': text }, 'x.txt')).rejects.toThrow(message);
  });

  test.each([
    [{ 'x.txt': 'a/1.jpg,cat\na/2.JPEG,Cat' }, /has both Cat and cat/],
    [{ 'x.txt': 'a/1.jpg 0\na/2.JPEG 1', 'classes.txt': 'My pets\ncat\ndog' }, /If its first line is a title/],
    [{ 'x.txt': '1\t0\t7\ta/1.jpg\n2\t\t7\ta/2.JPEG\n3\t1\ta/1.jpg' }, /^line 2: .* is not an image's path/],
  ])('slip %# gets a warning', async (files, message) => {
    const { problems } = await outline({ ...PICTURES, ...files }, 'x.txt');
    expect(problems).toContainEqual(expect.stringMatching(message));
  });

  test('lists each folder once, however many images it names', async () => {
    const text = Array.from({ length: 3000 }, (_, at) => `${['a', 'gone', `no${at}`][at % 3]}/${at % 2}.jpg 0\n`);
    const listed = [];
    const list = (folder) => listed.push(folder) && dataFiles.list(folder);
    const root = scratch({ ...PICTURES, 'x.txt': text.join('') });
    expect((await readDataFile({ ...dataFiles, list }, join(root, 'x.txt'))).train).toHaveLength(500);
    expect(listed.length).toBeLessThan(6);
  });
});

describe('the names of classes', () => {
  const named = async (name, text) =>
    (await open({ ...PICTURES, 'x.txt': 'a/1.jpg 1', [name]: text }, 'x.txt')).classes;

  test.each([
    ['classes.txt', '\uFEFFclass name\r\nzebra\r\n\r\nsea bird \r\n', ['zebra', 'sea bird']],
    ['Label_List.txt', 'Animals\n1 sea bird\n0 zebra', ['zebra', 'sea bird']],
    ['labels.txt', 'zebra 0\nsea bird 1', ['zebra', 'sea bird']],
    ['labels.txt', 'a/1.jpg 0', ['0', '1']],
    ['classes.txt', 'type 0\ntype 1', ['type 0', 'type 1']],
    ['classes.txt', 'crane\ncrane', ['crane', 'crane (1)']],
    ['synset_words.txt', 'n01443537 goldfish, Carassius\nn01440764 tench', ['n01443537', 'n01440764']],
  ])('in %s, case %#', async (name, text, classes) => {
    expect(await named(name, text)).toEqual(classes);
  });

  test('are not shifted by a gap in their numbers', async () => {
    await expect(named('classes.txt', '0 cat\n2 dog')).rejects.toThrow(
      /classes.txt numbers its classes, but has no class 1/,
    );
  });
});

describe('a folder with lists', () => {
  test("is Paddle's ILSVRC2012, whose synsets show from its paths", async () => {
    const files = {
      ...empty(
        'train/n02483708/n02483708_2436.JPEG',
        'train/n01440764/n01440764_1.JPEG',
        'val/ILSVRC2012_val_00000002.JPEG',
      ),
      'train_list.txt': 'train/n02483708/n02483708_2436.jpeg 369\ntrain/n01440764/n01440764_1.jpeg 0',
      'test_list.txt': 'val/ILSVRC2012_val_00000002.jpeg 970',
    };
    expect(await outline(files)).toEqual({
      train: ['train/n02483708/n02483708_2436.JPEG n02483708', 'train/n01440764/n01440764_1.JPEG n01440764'],
      val: ['val/ILSVRC2012_val_00000002.JPEG n09193705'],
      problems: [],
    });
    const dataset = await open(files);
    expect(obstaclesToTraining(dataset)).toEqual([]);
    expect(cautionsOnTraining(dataset)[0].problem).toMatch(/no training images of class alp/);
  });

  test("is Caffe's, whose paths start from each split's folder", async () => {
    const lists = { 'lists/train.txt': 'a/1.jpg 1', 'lists/val.txt': '1.jpg 0', 'lists/test.txt': '1.jpg 5' };
    const files = { ...empty('data/train/a/1.jpg', 'data/val/1.jpg', 'data/test/1.jpg'), ...lists };
    expect(await outline(files, 'lists', { root: 'data' })).toEqual({
      train: ['data/train/a/1.jpg 1'],
      val: ['data/val/1.jpg 0'],
      problems: [],
    });
  });

  test.each([
    [{ ...empty('train/a/1.jpg', 'train/b/1.jpg', 'val/a/1.jpg'), 'train.txt': 'train/a/1.jpg 5' }],
    [{ ...empty('a/1.jpg', 'b/1.jpg'), 'test.txt': 'a/1.jpg 5', 'scores.csv': 'a/1.jpg,0.5', 'train.txt': 'a log' }],
  ])('stays class folders where those are complete, case %#', async (files) => {
    expect((await open(files)).classes).toEqual(['a', 'b']);
  });
});

describe('numbered classes', () => {
  const numbered = (text, more) => open({ ...PICTURES, 'x.txt': text, ...more }, 'x.txt');

  test('keep the head that a run goes on training, and the run resumes with the same data and options', async () => {
    const planned = (chosen, dataset, weights) =>
      planRun(resolveSettings({ model: 'mobilenet0.25', size: [32, 32], ...chosen }, 2), dataset, weights);
    const first = planned({}, await open(empty('x/1.jpg', 'y/1.jpg', 'z/1.jpg')));
    const weights = decodeCheckpoint(checkpointOf(first.plan, first.state), 'f');
    const [two, three] = [await numbered('a/1.jpg 0\na/2.JPEG 1'), await numbered('a/1.jpg 0\na/2.JPEG 2')];
    const outcome = (...given) => {
      const { plan, hasNewHead } = planned(...given);
      return [plan.dataset.classes.join(''), hasNewHead];
    };
    expect(outcome({ init: 'f' }, two, weights)).toEqual(['xyz', false]);
    expect(outcome({ init: 'f' }, two, { ...weights, classes: undefined })).toEqual(['012', false]);
    expect(outcome({ init: 'f' }, await numbered('a/1.jpg 0\na/2.JPEG 3'), weights)).toEqual(['0123', true]);
    expect(outcome({ pretrained: 'a/b' }, two, weights)).toEqual(['01', true]);
    expect(outcome({ pretrained: 'a/b' }, three, weights)).toEqual(['xyz', false]);

    const root = scratch(PICTURES);
    const folder = scratch({
      'f.safetensors': checkpointOf(first.plan, first.state),
      'a.bin': records(0, 1, 0, 1),
      'some.txt': '0\t0\n1\t36',
      'val.txt': 'a/1.jpg 1',
    });
    const [data, val, index, init, last] = ['a.bin', 'val.txt', 'some.txt', 'f.safetensors', 'last.safetensors'].map(
      (name) => join(folder, name),
    );
    const { plan, whole } = await prepareRun(data, {
      val,
      index,
      root: relative('.', root),
      init,
      out: join(folder, 'out'),
    });
    const zeros = Object.entries(plan.programs.state).map(([name, shape]) => [name, new Float32Array(sizeOf(shape))]);
    writeFileSync(
      last,
      checkpointOf(plan, Object.fromEntries(zeros), { progress: plan.progress, sources: whole.data.sources }),
    );
    const { dataset } = (await prepareRun(undefined, { resume: folder })).plan;
    expect(dataset).toMatchObject({ classes: ['x', 'y', 'z'], options: { root, index } });
    expect([dataset.train.length, [...dataset.val]]).toEqual([2, [{ file: join(root, 'a/1.jpg'), label: 1 }]]);
  });

  test("are a model's by number, as named ones are where the model has only numbers", async () => {
    const [bare, named] = [await numbered('a/1.jpg 1'), await numbered('a/1.jpg 1', { 'classes.txt': 'cat\ndog' })];
    expect(labelledAs(bare, ['1', 'x', 'y'], 'f').at(0).label).toBe(1);
    expect(labelledAs(named, ['0', '1'], 'f').at(0).label).toBe(1);
    expect(labelledAs(named, ['dog', 'cat'], 'f').at(0).label).toBe(0);
    expect(() => labelledAs(bare, ['x'], 'f')).toThrow(/the label 1, but f has only 1 class/);
    const folders = await open(empty('cat/1.jpg', 'dog/1.jpg'));
    expect(() => labelledAs(folders, ['0', '1'], 'f')).toThrow(/only numbered, so give a list/);
  });

  test('grow for a validation list, and take names from a model that has enough', async () => {
    const train = await numbered('a/1.jpg 0\na/2.JPEG 1');
    expect(withValidation(train, await numbered('a/1.jpg 3')).classes).toEqual(['0', '1', '2', '3']);
    expect(withClasses(train, ['x', 'y', 'z']).classes).toEqual(['x', 'y', 'z']);
    expect(withClasses(train, ['x'])).toBe(train);
    const folders = await open(empty('0/1.jpg', '1/1.jpg'));
    expect(withClasses(folders, ['x', 'y', 'z'])).toBe(folders);
  });
});

describe('a numbered list beside class folders', () => {
  const PETS = empty('train/cat/1.jpg', 'train/dog/1.jpg', 'x/cat/1.jpg', 'x/dog/1.jpg', 'x/dog/2.jpg');
  const SWAPPED = { ...PETS, 'val.txt': 'x/dog/1.jpg 0\nx/cat/1.jpg 1' };

  test('is refused where its paths show another order, until its classes are named', async () => {
    await expect(open(SWAPPED)).rejects.toThrow(/1.jpg, an image of dog, the label 0, which stands for cat. Name its/);
    const named = await outline({ ...SWAPPED, 'classes.txt': 'dog\ncat' });
    expect([named.val, named.problems]).toEqual([['x/dog/1.jpg dog', 'x/cat/1.jpg cat'], []]);
    const { problems } = await outline({ ...SWAPPED, 'classes.txt': 'cat\ndog' });
    expect(problems).toEqual([expect.stringMatching(/stands for cat in .*classes.txt. Correct one/)]);
    expect(doubtsOnNumbers(await open(SWAPPED, 'val.txt'), ['cat', 'dog'])).toHaveLength(1);
    expect(doubtsOnNumbers(await open(SWAPPED, 'val.txt'), ['dog', 'cat'])).toEqual([]);
  });

  test("may give an image another class than its folder's", async () => {
    const { val } = await outline({ ...PETS, 'val.txt': 'x/dog/1.jpg 0\nx/dog/2.jpg 1' });
    expect(val).toEqual(['x/dog/1.jpg cat', 'x/dog/2.jpg dog']);
  });

  test('is refused where its labels may be the names of the folders or their places', async () => {
    const numbers = [...Array(11).keys()];
    const files = empty(...numbers.map((number) => `train/${number}/1.jpg`), 'a.jpg', 'x/10/a.jpg');
    const valOf = async (line, more) => (await outline({ ...files, 'val.txt': line, ...more })).val;
    await expect(valOf('a.jpg 2')).rejects.toThrow(/may mean the class called 2 or, as names sort, 10/);
    expect(await valOf('a.jpg 2', { 'classes.txt': numbers.join('\n') })).toEqual(['a.jpg 2']);
    const fromOne = empty('train/1/a.jpg', 'train/2/a.jpg', 'train/10/a.jpg', 'a.jpg');
    await expect(open({ ...fromOne, 'val.txt': 'a.jpg 0\na.jpg 1' })).rejects.toThrow(/label 1, .* called 2 or, .* 10/);
    expect(await valOf('x/10/a.jpg 2')).toEqual(['x/10/a.jpg 10']);
  });
});

describe("ImageNet's flat validation folder", () => {
  const SYNSETS = ['n01751748', 'n09193705', 'n02105855', 'n04263257'];
  const NAMES = SYNSETS.map((_, at) => `ILSVRC2012_val_0000000${at + 1}`);
  const lines = (line) => NAMES.map(line).join('\n');
  const GROUND_TRUTH = '490\n361\n171\n822\n';
  const KAGGLE = `ImageId,PredictionString\n${lines((name, at) => `${name},${SYNSETS[at]} 1 2 3 4 ${SYNSETS[at]} 5 6 7 8 `)}`;
  const tree = (prefix = '', synsets = SYNSETS) =>
    empty(
      ...synsets.map((synset) => `${prefix}train/${synset}/1.JPEG`),
      ...NAMES.map((name) => `${prefix}val/${name}.JPEG`),
    );
  const expected = (prefix = '') => NAMES.map((name, at) => `${prefix}val/${name}.JPEG ${SYNSETS[at]}`);

  test.each([
    ['val.txt', lines((name, at) => `${name}.JPEG ${[65, 970, 230, 809][at]}`)],
    ['val.txt', lines((name, at) => `val/${name}.JPEG ${[490, 361, 171, 822][at]}`)],
    ['LOC_val_solution.csv', KAGGLE],
    ['ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt', GROUND_TRUTH],
    ['ILSVRC2012_validation_ground_truth.txt', '65\n970\n230\n809'],
    ['imagenet_2012_validation_synset_labels.txt', SYNSETS.join('\n')],
  ])('is labelled by %s, case %#', async (name, text) => {
    const { train, val, problems } = await outline({ ...tree(), [name]: text });
    expect([train.length, val, problems]).toEqual([4, expected(), []]);
    const alone = await open({ ...tree(), [name]: text }, 'val');
    expect([...labelledAs(alone, IMAGENET_CLASSES, 'f').labels]).toEqual([65, 970, 230, 809]);
  });

  test.each(['', 'ILSVRC', 'ILSVRC/Data/CLS-LOC'])('is found in Kaggle\'s tree from "%s"', async (name) => {
    const prefix = 'ILSVRC/Data/CLS-LOC/';
    const files = {
      ...tree(prefix),
      [`${prefix}test/ILSVRC2012_test_00000001.JPEG`]: '',
      'LOC_val_solution.csv': KAGGLE,
    };
    expect((await outline(files, name)).val).toEqual(expected(prefix));
  });

  test('loses the classes that have no training folder, with a warning', async () => {
    const { val, problems } = await outline({ ...tree('', SYNSETS.slice(0, 3)), 'LOC_val_solution.csv': KAGGLE });
    expect([val, problems]).toEqual([
      expected().slice(0, 3),
      [expect.stringMatching(/^has 1 image of classes with no/)],
    ]);
  });

  test('without labels that are known to be its own, says what to do', async () => {
    expect((await outline(tree())).problems).toEqual([expect.stringMatching(/Put LOC_val_solution.csv/)]);
    await expect(open(tree(), 'val')).rejects.toThrow(/labels were not found. Put LOC_val_solution.csv/);
    const labelled = (text) => open({ ...tree(), 'ILSVRC2012_validation_ground_truth.txt': text });
    await expect(labelled('66\n971\n231\n810')).rejects.toThrow(/not those of ILSVRC2012's .* begin 490, 361/);
    await expect(labelled(`${GROUND_TRUTH}1001`)).rejects.toThrow(/line 5: "1001" is no class of ImageNet/);
  });

  test.each([
    ["the kit's ids from 0", [489, 360, 170, 821]],
    ['the usual numbers from 1', [66, 971, 231, 810]],
  ])('is not labelled by %s', async (_, labels) => {
    const files = { ...tree(), 'val.txt': lines((name, at) => `${name}.JPEG ${labels[at]}`) };
    const refusal = `an image of sea snake, the label ${labels[0]}, which stands for`;
    await expect(open(files)).rejects.toThrow(refusal);
    const [train, val] = [
      { classes: IMAGENET_CLASSES, train: Samples.from([{ file: 'x', label: 999 }]), val: Samples.NONE },
      await open(files, 'val'),
    ];
    expect(() => withValidation(train, val)).toThrow(refusal);
  });

  test("the kit's ids are a reordering of the classes", () => {
    expect(LABELS.toSorted((a, b) => a - b)).toEqual([...IMAGENET_CLASSES.keys()]);
  });
});

describeWith(['data'], 'real lists', () => {
  const rowsOf = (name) =>
    readFileSync(join(DATA, 'real-files/lists', name), 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(/\s/));

  test.each([
    ['caffe-ilsvrc12-val.txt', 0],
    ['chainer-train.txt', 0],
    ['paddle-flowers102-train_list.txt', 0],
    ['im2rec-helmets.lst', 2],
  ])('%s gives each path its label', async (name, pathAt) => {
    const rows = rowsOf(name);
    const root = scratch(empty(...rows.map((row) => row[pathAt])));
    const { train, problems } = await openDataset(join(DATA, 'real-files/lists', name), { root });
    expect([...train]).toEqual(rows.map((row) => ({ file: join(root, row[pathAt]), label: Number(row[1]) })));
    expect([train.length, problems]).toEqual([50, []]);
  });

  test("the kit's first fifty ids give Caffe's labels", async () => {
    const ids =
      '490 361 171 822 297 482 13 704 599 164 649 11 73 286 554 6 648 399 749 545 13 204 318 693 399 304 102 207 480 ' +
      '780 644 275 14 954 249 790 501 547 809 606 297 927 424 156 60 983 256 207 281 456';
    const rows = rowsOf('caffe-ilsvrc12-val.txt');
    const dataset = await open(
      { ...empty(...rows.map(([path]) => path)), 'kit.txt': ids.replaceAll(' ', '\n') },
      'kit.txt',
    );
    expect([...labelledAs(dataset, IMAGENET_CLASSES, 'f').labels]).toEqual(rows.map((row) => Number(row[1])));
  });

  test('imagenet-mini is a validation list with synsets', async () => {
    const { classes, train, val, problems } = await openDataset(join(DATA, 'imagenet-mini'));
    expect([classes, [...train], val.length, problems]).toEqual([IMAGENET_CLASSES, [], 24, []]);
    for (const { file, label } of val) expect(file).toContain(classes[label]);
  });
});
