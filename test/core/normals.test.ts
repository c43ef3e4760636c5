import { expect, test } from 'vitest';
import { manyNormals } from '../../src/models/normals.ts';
import { hash, Random } from '../../src/util/random.ts';

test.each([0, 1, 2, 3217, 500_001])('%i first weights are those of the plain method, to the bit', (count) => {
  const key = hash('weights', count);
  const [fast, plain] = [manyNormals(key, count, 0.03), new Random(key).normals(count, 0.03)];
  expect(fast.length).toBe(count);
  expect(fast.findIndex((value, index) => value !== plain[index])).toBe(-1);
});
