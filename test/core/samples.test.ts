import fc from 'fast-check';
import { expect, test } from 'vitest';
import { trainingRequests } from '../../src/data/batches/order.ts';
import { fingerprint } from '../../src/data/dataset.ts';
import { applySplit, migratedSplit } from '../../src/data/holdout/split.ts';
import { Samples } from '../../src/data/samples.ts';

const numbered = (length, fileOf) => Array.from({ length }, (_, i) => ({ file: fileOf(i), label: (i * i) % 7 }));

test('samples come back as they were given, whatever their names', () => {
  const name = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', '/', '\ufeff', 'a/b'));
  fc.assert(
    fc.property(fc.array(name, { minLength: 1 }), (names) => {
      const given = numbered(4200, (i) => names[i % names.length] + names[(i >> 4) % names.length]);
      expect(JSON.stringify([...Samples.from(given)])).toBe(JSON.stringify(given));
    }),
    { numRuns: 20 },
  );
});

test('each image may have a folder of its own', () => {
  const given = numbered(70_000, (i) => `${i}/a.jpg`);
  expect(JSON.stringify([...Samples.from(given)])).toBe(JSON.stringify(given));
});

test('a selection of a selection is that of an array', () => {
  const given = numbered(20, (i) => `a/${i}.jpg`);
  const chosen = Samples.from(given)
    .where((label) => label > 0)
    .slice(2, 99)
    .relabelled((label) => label + 1)
    .select([3, 0, 3]);
  const kept = given.filter(({ label }) => label > 0).slice(2);
  expect([...chosen]).toEqual([3, 0, 3].map((at) => ({ file: kept[at].file, label: kept[at].label + 1 })));
  expect(chosen.slice(5).length).toBe(0);
  expect(() => chosen.at(3)).toThrow('no sample 3 among 3');
});

test("the index's size does not depend on where the data lies", () => {
  const root = '/deep'.repeat(40);
  const samples = Samples.from(numbered(50_000, (i) => `${root}/n0144076${i % 10}/n01440764_${i}.JPEG`));
  expect(samples.byteLength / samples.length).toBeGreaterThan(25);
  expect(samples.byteLength / samples.length).toBeLessThan(35);
});

test('fingerprints, hold-outs and orders are those that stored runs have', () => {
  const names = ['a.jpg', 'b/cre\u0300me.png', '/c/猫 🐈.JPEG', 'd/x.rec (record 1, bytes 0-36)'];
  const train = Samples.from(numbered(5000, (i) => names[i % 4].replace('.', `${i}.`)));
  const whole = { classes: [...'abcdefg'], train, val: Samples.NONE };
  const split = applySplit(whole, migratedSplit(whole, { holdOut: 0.2, seed: 3 }));
  expect([fingerprint(whole), fingerprint(split), split.val.length]).toEqual(['a35240fb', '0eec54a9', 1001]);
  const more = { ...whole, train: Samples.from([{ file: 'scan.TIF', label: 0 }], train) };
  expect(fingerprint(applySplit(more, migratedSplit(more, { holdOut: 0.2, seed: 3 })))).toBe('0eec54a9');
  const [request] = trainingRequests(split.train, {}, { seed: 3, epochs: 2, batchSize: 2 }, 2500);
  expect(request.items).toMatchObject([
    { file: 'a1452.jpg', label: 2, key: 895604564 },
    { file: '/c/猫 🐈1666.JPEG', label: 0, key: 66065108 },
  ]);
});
