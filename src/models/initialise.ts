import { sizeOf } from '../graph/shape.ts';
import { hash, Random } from '../random.ts';
import type { NamedTensor } from './layer.ts';

/** A tensor's first values. Each tensor has its own stream, so loading some leaves the others as they would be. */
export function initialValues({ name, role, shape, groups = 1 }: NamedTensor, seed: number): Float32Array {
  const random = new Random(hash('weights', seed, name));
  const count = sizeOf(shape);
  switch (role) {
    case 'filter': {
      // He's rule, by the number of outputs that one input feeds.
      const fanOut = count / shape[2]! / groups;
      return random.normals(count, Math.sqrt(2 / fanOut));
    }
    case 'matrix': {
      const bound = 1 / Math.sqrt(shape[1]!);
      return new Float32Array(count).map(() => random.uniform(-bound, bound));
    }
    case 'scale':
    case 'variance':
      return new Float32Array(count).fill(1);
    case 'bias':
    case 'shift':
    case 'mean':
      return new Float32Array(count);
  }
}
