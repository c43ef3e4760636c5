import { transformed as transformedPicture } from '../../src/augment/transform.ts';
import { hash, Random } from '../../src/util/random.ts';
import { expectClose } from './oracle.ts';

export const transformed = (picture, transform, key) => transformedPicture(picture, transform, key).data;
export const draws = (count, draw) => Array.from({ length: count }, (_, index) => draw(new Random(hash(index))));
export const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Each column's mean and deviation, within so many standard errors of the difference between two such samples. */
export function expectSpreadOf(rows, { count, means, deviations }, errors = 3, what = '') {
  const columns = means.map((_, at) => rows.map((row) => row[at]));
  const centres = columns.map(meanOf);
  const widths = columns.map((column, at) => Math.sqrt(meanOf(column.map((value) => (value - centres[at]) ** 2))));
  const absolute = errors * Math.max(...deviations) * Math.sqrt(1 / count + 1 / rows.length);
  expectClose(centres, means, { absolute }, `${what} means`);
  expectClose(widths, deviations, { absolute }, `${what} deviations`);
}
