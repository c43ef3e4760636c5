// A small image set that Tandem draws itself, for a first run with nothing to download.

import type { Picture } from '../augment/picture.ts';
import { hash, Random } from '../util/random.ts';

/** How far a point is outside each shape, which is about one unit in radius. Negative inside. */
const SHAPES: Record<string, (x: number, y: number) => number> = {
  cross: (x, y) => Math.max(Math.min(Math.abs(x), Math.abs(y)) - 0.25, Math.max(Math.abs(x), Math.abs(y)) - 1),
  disc: (x, y) => Math.hypot(x, y) - 0.85,
  ring: (x, y) => Math.abs(Math.hypot(x, y) - 0.8) - 0.18,
  triangle: (x, y) => Math.max(y, 0.866 * Math.abs(x) - 0.5 * y) - 0.5,
};

export const GENERATED = { name: 'generated-shapes', classes: Object.keys(SHAPES), train: 200, val: 50, side: 64 };

/** Image number `index` of a class: a bright shape of any colour, place, size and angle on a dark, grainy ground. */
export function drawShape(name: string, index: number): Picture {
  const { side } = GENERATED;
  const distance = SHAPES[name]!;
  const random = new Random(hash('generated', name, index));
  const ground = [0, 1, 2].map(() => random.uniform(0, 100));
  const ink = [0, 1, 2].map(() => random.uniform(110, 235));
  const radius = side * random.uniform(0.22, 0.36);
  const [centreX, centreY] = [random.uniform(0.38, 0.62) * side, random.uniform(0.38, 0.62) * side];
  const angle = random.uniform(0, 2 * Math.PI);
  const [cos, sin] = [Math.cos(angle) / radius, Math.sin(angle) / radius];

  const data = new Uint8Array(side * side * 3);
  for (let pixel = 0; pixel < side * side; pixel++) {
    const x = (pixel % side) - centreX;
    const y = Math.floor(pixel / side) - centreY;
    const cover = Math.min(1, Math.max(0, 0.5 - radius * distance(x * cos + y * sin, y * cos - x * sin)));
    const grain = random.uniform(0, 20);
    for (let channel = 0; channel < 3; channel++) {
      data[3 * pixel + channel] = ground[channel]! + cover * (ink[channel]! - ground[channel]!) + grain;
    }
  }
  return { width: side, height: side, data };
}
