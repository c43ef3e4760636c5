import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { randomView } from '../../src/augment/crops.ts';
import { FILTERS } from '../../src/augment/filters.ts';
import { resample } from '../../src/augment/resample.ts';
import { applyTransform } from '../../src/augment/transform.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { hash, Random } from '../../src/util/random.ts';
import { drawn, expectClose, readOracle } from '../support/oracle.ts';

const oracle = readOracle('pictures');
const noise = (height, width) => ({
  height,
  width,
  data: new Uint8Array(drawn('picture', [height, width, 3], 0, 255)),
});

function digestOf([height, width], fill) {
  const target = new Uint8Array(height * width * 3);
  fill(target);
  return createHash('sha256').update(target).digest('hex');
}

test.each(oracle.centres)(
  "the centre crop of $height×$width is timm's to the bit",
  ({ height, width, transform, sha256 }) => {
    expect(digestOf(transform.size, (target) => applyTransform(noise(height, width), transform, 0, target))).toBe(
      sha256,
    );
  },
);

test.each(oracle.crops)(
  "the resized crop $box is torchvision's to the bit",
  ({ box, size, interpolation, flip, sha256 }) => {
    const span = (axis) => ({
      start: box[axis],
      length: box[axis + 2],
      scaled: size[axis],
      offset: 0,
      kept: size[axis],
    });
    const view = { rows: span(0), columns: span(1), flip };
    expect(digestOf(size, (target) => resample(noise(107, 120), view, FILTERS.pillow[interpolation], target))).toBe(
      sha256,
    );
  },
);

test("random crops are spread as torchvision's are, and half are flipped", () => {
  const count = 50_000;
  const views = Array.from({ length: count }, (_, i) =>
    randomView({ width: 500, height: 300 }, { size: [8, 8] }, DEFAULTS, new Random(hash(i))),
  );
  const boxes = views.map(({ rows, columns }) => [rows.start, columns.start, rows.length, columns.length]);
  const mean = (of) => boxes.reduce((sum, box) => sum + of(box), 0) / count;
  const means = [0, 1, 2, 3].map((i) => mean((box) => box[i]));
  const deviations = means.map((centre, i) => Math.sqrt(mean((box) => (box[i] - centre) ** 2)));
  // Three standard errors of the difference between two such samples.
  const absolute = 3 * Math.max(...deviations) * Math.sqrt(2 / count);
  expectClose(means, oracle.boxMeans, { absolute });
  expectClose(deviations, oracle.boxDeviations, { absolute });
  expect(views.filter(({ flip }) => flip).length / count).toBeCloseTo(0.5, 1.7);
});

test('no crop reads outside an image of any shape', () => {
  const side = fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 300 }));
  const size = fc.tuple(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 40 }));
  const property = fc.property(side, side, size, fc.boolean(), fc.integer(), (height, width, size, training, key) => {
    const picture = { height, width, data: new Uint8Array(height * width * 3).fill(200) };
    const transform = {
      size,
      cropFraction: 0.875,
      interpolation: 'bicubic',
      augmentation: training ? DEFAULTS : undefined,
    };
    const target = new Uint8Array(size[0] * size[1] * 3);
    applyTransform(picture, transform, key, target);
    expect(new Set(target)).toEqual(new Set([200]));
  });
  fc.assert(property);
});
