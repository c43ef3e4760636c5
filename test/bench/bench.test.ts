import { expect, test, vi } from 'vitest';
import { compare, compareWithFastest, meanOf } from '../../bench/comparison.ts';
import { node, resident, runToEnd } from '../../bench/processes.ts';
import { takeTurns } from '../../bench/rounds.ts';
import { stepper } from '../../bench/steppers.ts';
import { reportOf } from '../../bench/tables.ts';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { startSyntheticRun } from '../../src/train/synthetic.ts';

vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));
vi.spyOn(terminal, 'note').mockImplementation(() => {});

const outcome = (name, values, peakMemoryBytes = 1e9) => ({
  name,
  samples: values.map((value) => ({ value, peakMemoryBytes })),
});
const failed = (name) => ({ name, samples: [], failure: 'no compiler' });
const OURS = outcome('Tandem', [2, 6, 12]);

test('ratios are taken round by round, and a shorter time is the faster', () => {
  // The ratio of the medians would be 1.5.
  expect(compare('', OURS, outcome('peer', [1, 6, 4])).ratio).toEqual({ median: 2, least: 1, greatest: 3 });
  expect(compare('', OURS, outcome('peer', [1, 6, 4]), { areTimes: true }).ratio.median).toBe(0.5);
});

test.each([
  [{ ratio: 2 }, true],
  [{ ratio: 2.01 }, false],
  [{ ratio: 2, memoryShare: 1 / 2 }, true],
  [{ ratio: 2, memoryShare: 1 / 3 }, false],
])('twice the speed in half the memory, against the target %j', (target, isMet) => {
  expect(compare('', OURS, outcome('peer', [1, 3, 6], 2e9), { target }).isMet).toBe(isMet);
});

test('a peer is at its best in the form with the highest median, and a form that failed leaves a win open', () => {
  const forms = [outcome('lucky once', [1, 2, 50]), outcome('steady', [2, 3, 3])];
  const target = { ratio: 1 };
  expect(compareWithFastest('', OURS, forms, target)).toMatchObject({ theirs: forms[1], isMet: true });
  const incomplete = compareWithFastest('', OURS, [failed('compiled'), ...forms], target);
  expect(incomplete).toMatchObject({ theirs: forms[1], isMet: undefined });
  expect(meanOf('', [incomplete], target).isMet).toBeUndefined();
  expect(meanOf('', [incomplete], { ratio: 9 }).isMet).toBe(false);
});

test('the table has the geometric mean, and names what did not run', () => {
  const rows = [compare('a', OURS, outcome('peer', [1, 3, 6])), compare('b', OURS, outcome('peer', [0.25, 0.75, 1.5]))];
  const lost = compare('c', OURS, failed('peer'), { target: { ratio: 1, memoryShare: 1 } });
  const means = [meanOf('peer', rows, { ratio: 5 }), meanOf('peer', [...rows, lost])];
  const [, table, notes] = reportOf('', 'images/s', [lost, ...means]).paragraphs;
  expect(table.split('\n').slice(2)).toEqual([
    '| c | peer | 6.00 (2.00–12.00) | not run | not run | 1.00 GB |  | 1×, in no more memory | unknown |',
    '| Geometric mean | peer |  |  | 4.00 (4.00–4.00) |  |  | 5× | **no** |',
    '| Geometric mean | peer |  |  | not run |  |  |  |  |',
  ]);
  expect(notes).toBe('- Not run: c, peer: no compiler');
});

test('turns go there and back, and one who fails is stopped while the others go on', async () => {
  const calls = [];
  const contender = (name) => ({
    name,
    async measure(round) {
      calls.push(name);
      if (name === 'b' && round === 1) throw new Error('out of memory');
      return { value: round };
    },
    stop: async () => void calls.push(`stop ${name}`),
  });
  const [a, b, c] = await takeTurns('', ['a', 'b', 'c'].map(contender), 3);
  expect(calls.join()).toMatch(/^a,b,c,c,b,stop b,a,a,c,stop a,/);
  expect(b).toEqual({ name: 'b', samples: [], failure: 'out of memory' });
  for (const { samples } of [a, c]) expect(samples.map(({ value }) => value)).toEqual([0, 1, 2]);
});

const answering = (answer) =>
  node('-e', `console.log('noise'); readline.createInterface(process.stdin).on('line', (n) => { ${answer} })`);

test('a process answers turn after turn, and its death is explained', async () => {
  const { ask, stop } = resident(
    answering("if (n > 2) throw new Error('too many'); console.log(JSON.stringify({ n }))"),
  );
  expect([await ask(1), await ask(2)]).toEqual([{ n: '1' }, { n: '2' }]);
  await expect(ask(3)).rejects.toThrow(/^Error: too many$/);
  await stop();
  const absent = { program: 'no-such-python', args: [] };
  await expect(resident(absent).ask(1)).rejects.toThrow('no-such-python ENOENT');
  await expect(runToEnd(absent)).rejects.toThrow('no-such-python ENOENT');
});

test('a peer with another model is refused', async () => {
  const step = { model: 'resnet18', size: 32, batchSize: 2, seconds: 1 };
  const peer = stepper('peer', step, answering('console.log(JSON.stringify({ imagesPerSecond: 1, parameters: 7 }))'));
  const [{ failure }] = await takeTurns('', [peer], 1);
  expect(failure).toBe("its resnet18 has 7 parameters, and Tandem's 11,689,512");
});

test('a batch that divides unevenly gets only the calls that training makes', async () => {
  const run = vi.fn(async () => ({ loss: [1] }));
  const settings = { ...DEFAULTS, model: 'mobilenet0.25', size: [32, 32], batchSize: 6, accumulate: 4 };
  await (await startSyntheticRun({ compile: async () => ({ run, writeState() {} }) }, settings)).time(1);
  expect(run.mock.calls.map(([name, { labels }]) => `${name} ${labels.length}`).join()).toBe(
    'step 2,step 2,step 2,apply 2',
  );
});
