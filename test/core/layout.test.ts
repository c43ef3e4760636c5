import { expect, test } from 'vitest';
import { toDeviceLayout, toFileLayout } from '../../src/checkpoint/layout.ts';

// Sides on, under and over the edge of a tile.
test.each([
  [1, 1, 64, 32],
  [3, 2, 33, 65],
  [7, 5, 3, 31],
  [3, 3, 1, 70],
])('a filter of %i×%i from %i to %i channels goes to the file and back', (height, width, inputs, outputs) => {
  const shape = [height, width, inputs, outputs];
  const values = new Float32Array(height * width * inputs * outputs).map((_, index) => index);
  const expected = [];
  for (let output = 0; output < outputs; output++)
    for (let input = 0; input < inputs; input++)
      for (let place = 0; place < height * width; place++) expected.push((place * inputs + input) * outputs + output);
  const inFile = toFileLayout({ shape, values });
  expect(inFile).toEqual({ shape: [outputs, inputs, height, width], values: Float32Array.from(expected) });
  expect(toDeviceLayout(inFile)).toEqual({ shape, values });
});
