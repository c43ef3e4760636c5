import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UserError } from '../../src/util/errors.ts';
import { costOf, damaged, damageTo } from '../support/damage.ts';
import { IS_THOROUGH } from '../support/needs.ts';
import { PARSERS } from '../support/parsers.ts';

/** Garbage counts as memory here, and a line of one character makes several objects. */
const BUDGET = { seconds: 1, bytes: 2 ** 21, bytesPerByte: 1000 };

const { TANDEM_TEST_SEED: seed = 1, TANDEM_TEST_CASES: cases = IS_THOROUGH ? 1000 : 50 } = process.env;

async function check({ read, wrap = (bytes) => bytes, names, allows = 0 }, content) {
  const bytes = wrap(content);
  const most = BUDGET.bytes + allows + BUDGET.bytesPerByte * Math.max(bytes.length, content.length);
  const cost = await costOf(() => read(bytes));
  if (cost.error && !(cost.error instanceof UserError)) throw cost.error;
  if (cost.error) expect(cost.error.message).toSatisfy((text) => names.test(text) && text.length < 10_000);
  // A second try would find this memory already there.
  expect(cost.keptOutsideHeap, 'memory').toBeLessThan(most);
  // A busy machine may slow one try, and the heap also holds the compiler's and the test runner's garbage.
  const isWithin = cost.seconds < BUDGET.seconds && cost.bytes < most;
  const { seconds, bytes: allocated } = isWithin ? cost : await costOf(() => read(bytes));
  expect(allocated, 'memory').toBeLessThan(most);
  expect(seconds, 'time').toBeLessThan(BUDGET.seconds);
}

test.each(Object.keys(PARSERS))(
  '%s, damaged, is read or refused by name, quickly and in little memory',
  async (name) => {
    const { sample, read, wrap = (bytes) => bytes } = PARSERS[name];
    await read(wrap(Buffer.from(sample)));
    const property = fc.asyncProperty(damageTo(sample), (steps) => check(PARSERS[name], damaged(sample, steps)));
    await fc.assert(property, { seed: Number(seed), numRuns: Number(cases), endOnFailure: true });
  },
);

test.each([
  ['a buffer that is never touched', (length) => new Uint8Array(length)],
  ['an array', (length) => new Array(length / 8).fill(0)],
  ["WebAssembly's memory", (length) => new WebAssembly.Memory({ initial: length / 2 ** 16 })],
])('a reader that trusts a length is caught by %s', async (_, allocate) => {
  const read = (bytes) => void allocate(bytes.readUInt32LE(0));
  await expect(check({ read }, Buffer.of(0, 0, 0, 2))).rejects.toThrow(/^memory/);
});
