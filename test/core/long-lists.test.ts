import fc from 'fast-check';
import { expect, test } from 'vitest';
import { linesIn } from '../../src/data/files.ts';
import { parseListLine } from '../../src/data/lists/list-lines.ts';
import { Listing } from '../../src/data/lists/listing.ts';
import { readList } from '../../src/data/lists/lists.ts';

test('lines keep their text and numbers wherever a piece of the file ends', () => {
  const tail = 'é猫\r\n\r\n b\re\u0301\n\n🐈';
  for (let length = 2 ** 16 - 30; length <= 2 ** 16; length++) {
    const lines = [...linesIn(Buffer.from(`\ufeff${'a'.repeat(length)}\r\n${tail}`), 'x')];
    expect(lines.shift().text).toHaveLength(length);
    expect(lines.map(({ number, text }) => `${number}:${text}`)).toEqual(['2:é猫', '4:b', '5:e\u0301', '7:🐈']);
  }
});

test('a file of one endless line is refused', () => {
  expect(() => [...linesIn(Buffer.alloc(2 ** 25, 'a'), 'x')]).toThrow(/^x has a line of more than 16 MiB/);
});

test('a plain line means what it does in quotes, which go by the other rules', () => {
  const joined = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 4 }).map((each) => each.join(''));
  const parts = [
    joined('a', '1', '0', '.', '/', '-', '_', 'n01440764', '.jpg', 'e'),
    fc.constantFrom('.jpg', '.JPEG', '.tif', '.nan'),
    fc.constantFrom(' ', '\t', ','),
    fc.constantFrom('0', '007', '999'),
  ];
  fc.assert(
    fc.property(fc.tuple(...parts), (line) => {
      expect(parseListLine(line.join(''))).toEqual(parseListLine(`"${line.join('')}"`));
    }),
    { numRuns: 2000 },
  );
});

test('a name finds itself, or else the first that differs by case, or else by an extension', () => {
  const name = fc.stringMatching(/^[aAbB]{1,3}(\.jpg|\.JPG|\.png)?$/);
  fc.assert(
    fc.property(fc.uniqueArray(name, { maxLength: 60, size: 'max' }), name, (names, wanted) => {
      const listing = new Listing(
        '',
        names.map((each) => ({ kind: 'file', name: each })),
      );
      const first = (keyOf) => names.toSorted().find((each) => keyOf(each.toLowerCase()) === wanted.toLowerCase());
      const expected = names.includes(wanted) ? wanted : (first(String) ?? first((each) => each.split('.')[0]));
      expect([listing.find(wanted, 'file'), listing.find(wanted, 'folder')]).toEqual([expected, undefined]);
    }),
    { numRuns: 500 },
  );
});

test.each([7, 66_000])('a list that hops among %i folders keeps its order, and lists each once', async (count) => {
  const names = ['a.jpg', 'é.jpg', 'B.jpg'];
  const given = Array.from({ length: count + 13_000 }, (_, at) => ({
    file: `/${(13 * at) % count}/${names[at % 3]}`,
    label: at % 2,
  }));
  const text = given.map(({ file, label }) => `${file.toLowerCase()} ${label}\n`).join('');
  const listed = [];
  const list = async (folder) => listed.push(folder) && names.map((name) => ({ kind: 'file', name }));
  const { train } = await readList({ read: async () => Buffer.from(text), list }, 'x.txt');
  expect(JSON.stringify([...train])).toBe(JSON.stringify(given));
  const folders = listed.filter((folder) => folder !== '.');
  expect(new Set(folders).size).toBe(folders.length);
});

test('a list whose images are mostly missing keeps the rest, and counts what it does not name', async () => {
  const text = Array.from({ length: 120_000 }, (_, at) => `${at}.jpg ${at % 3}\n`).join('');
  const here = Array.from({ length: 9000 }, (_, at) => ({ kind: 'file', name: `${13 * at}.JPG` }));
  const { train, problems } = await readList(
    { read: async () => Buffer.from(text), list: async () => here },
    'd/x.txt',
  );
  expect([...train]).toEqual(here.map(({ name }, at) => ({ file: `d/${name}`, label: (13 * at) % 3 })));
  expect([problems.length, problems[0].problem, problems[1].problem]).toEqual([
    100_001,
    'has 111,000 lines that are left out, too many to name them all',
    'line 2: d/1.jpg does not exist, so it is left out',
  ]);
});
