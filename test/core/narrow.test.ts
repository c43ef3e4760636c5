import fc from 'fast-check';
import { expect, test } from 'vitest';
import { narrowed, rounded } from '../../src/checkpoint/narrow.ts';
import { drawn } from '../support/oracle.ts';

const matrixOf = (values) => ({ shape: [64, 64], values: new Float32Array(4096).map((_, at) => values[at] ?? 0) });

test("fp16 has NumPy's bits", () => {
  const values = [0, 1, -2, 0.1, 65504, 6.1e-5, 6e-8, 1e-9, 2047.9];
  const bits = [0, 0x3c00, 0xc000, 0x2e66, 0x7bff, 0x03ff, 1, 0, 0x6800];
  expect([...narrowed(matrixOf(values), 'fp16').values.subarray(0, bits.length)]).toEqual(bits);
  expect(() => narrowed(matrixOf([7e4]), 'fp16')).toThrow('does not fit fp16');
});

test('int8 is within half a step of each row, however the rows differ in scale', () => {
  const property = fc.property(fc.nat(), (seed) => {
    const scaleOf = (at) => 2 ** (Math.floor(at / 64) - 40);
    const matrix = matrixOf(drawn(`weights ${seed}`, [64, 64]).map((value, at) => value * scaleOf(at)));
    const errors = rounded(matrix, 'int8').values.map((value, at) => Math.abs(value - matrix.values[at]) / scaleOf(at));
    expect(Math.max(...errors)).toBeLessThan(0.501 / 127);
  });
  fc.assert(property, { numRuns: 10 });
});
