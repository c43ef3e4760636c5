import { expect, test } from 'vitest';
import { tiedBy } from '../../src/data/holdout/groups.ts';
import { copiesByClass, isBlank, nearCopies, THUMBNAIL_SIDE as SIDE } from '../../src/data/holdout/near-copies.ts';
import { drawn } from '../support/oracle.ts';

/** Under the same lighting. */
const texture = (name) => Uint8Array.from(drawn(name, [SIDE, SIDE, 3], -9, 9), (grain, at) => 60 + at / 20 + grain);
const noisy = (rgb) => Uint8Array.from(drawn('noise', [rgb.length], -2, 2), (noise, at) => rgb[at] + noise + 0.5);
const mirrored = (rgb) => rgb.map((_, at) => rgb[at + 3 * (SIDE - 1 - 2 * (Math.floor(at / 3) % SIDE))]);

test('noisy and mirrored copies are found among thousands of look-alikes, and nothing else is', () => {
  const originals = Array.from({ length: 2000 }, (_, at) => texture(`texture ${at}`));
  const copies = originals.slice(0, 100).map((rgb, at) => (at % 2 ? mirrored(noisy(rgb)) : noisy(rgb)));
  const roots = nearCopies([...originals, ...copies]);
  expect([...roots.subarray(2000)]).toEqual([...roots.subarray(0, 100)]);
  expect(new Set(roots).size).toBe(2000);
});

test('the same shape in another colour is no copy, and neither is a blank or a missing image', () => {
  const [own, blank] = [texture('own'), new Uint8Array(3 * SIDE * SIDE).fill(200)];
  const redder = own.map((level, at) => level + (at % 3 ? 0 : 40));
  expect([...nearCopies([own, redder, blank, blank, undefined, undefined])]).toEqual([0, 1, 2, 3, 4, 5]);
  expect([own, blank].map(isBlank)).toEqual([false, true]);
});

test('a pair ties all that either is tied to', () => {
  expect(new Set(tiedBy(Float64Array.of(1, 1, 2, 3, 4), ['a', 'b', 'c', 'c', 'd'], [[1, 2]])).size).toBe(2);
});

test('photographs from a fixed camera with a mark at different places are no copies', () => {
  const marked = (place) => texture('scene').fill(0, 3 * place, 3 * place + 3);
  expect([...nearCopies([marked(300), marked(400)])]).toEqual([0, 1]);
});

test("copies are a class's own, and much of a class is a scene", () => {
  const roots = Uint32Array.of(0, 0, 0, 3, 3, 3, 3, 3, 8);
  expect(copiesByClass(roots, [0, 0, 1, 2, 2, 2, 2, 2, 2])).toEqual({ copies: [[0, 1]], scenes: [[3, 4, 5, 6, 7]] });
});
