import { sizeOf } from '../graph/shape.ts';
import { hash, Random } from '../util/random.ts';
import type { NamedTensor } from './layer.ts';
import { manyNormals } from './normals.ts';

/** How many weights read for one output, and how many read one input, if groups are ignored. */
interface Fans {
  readonly fanIn: number;
  readonly fanOut: number;
  readonly groups: number;
}

type Spread = { readonly deviation: number } | { readonly bound: number };

/** Each rule treats groups as the framework that it comes from does. */
const RULES = {
  'he-normal-out': ({ fanOut, groups }) => ({ deviation: Math.sqrt(2 / (fanOut / groups)) }),
  'he-normal-in': ({ fanIn }) => ({ deviation: Math.sqrt(2 / fanIn) }),
  'he-uniform': ({ fanIn, groups }) => ({ bound: Math.sqrt(6 / (fanIn / groups)) }),
  'lecun-normal': ({ fanIn }) => ({ deviation: Math.sqrt(1 / fanIn) }),
  'glorot-uniform': ({ fanIn, fanOut, groups }) => ({ bound: Math.sqrt(6 / (fanIn / groups + fanOut)) }),
  'small-normal': () => ({ deviation: 0.01 }),
  transformer: () => ({ deviation: 0.02 }),
  pytorch: ({ fanIn, groups }) => ({ bound: 1 / Math.sqrt(fanIn / groups) }),
  gluon: ({ fanOut }) => ({ bound: Math.sqrt(2 / fanOut) }),
} satisfies Record<string, (fans: Fans) => Spread>;

export type Initialiser = keyof typeof RULES;
export const INITIALISERS = Object.keys(RULES) as Initialiser[];

interface Initialisers {
  readonly convInit: Initialiser;
  readonly linearInit: Initialiser;
}

export const DEFAULT_INITIALISERS: Initialisers = { convInit: 'he-normal-out', linearInit: 'pytorch' };

/** A matrix is [out, in], or laid out as a filter whose window is its whole input. */
function fansOf({ role, shape, groups = 1 }: NamedTensor): Fans {
  const outputs = shape.length === 2 ? shape[0]! : shape.at(-1)!;
  const places = role === 'filter' ? shape[0]! * shape[1]! : 1;
  return { fanIn: (sizeOf(shape) / outputs) * groups, fanOut: outputs * places, groups };
}

function draw(key: number, count: number, spread: Spread): Float32Array {
  if ('deviation' in spread) return manyNormals(key, count, spread.deviation);
  const random = new Random(key);
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) values[i] = random.uniform(-spread.bound, spread.bound);
  return values;
}

/** A tensor's first values. Each tensor has its own stream, so loading some leaves the others as they would be. */
export function initialValues(tensor: NamedTensor, seed: number, rules = DEFAULT_INITIALISERS): Float32Array {
  const count = sizeOf(tensor.shape);
  switch (tensor.role) {
    case 'filter':
    case 'matrix': {
      const rule = RULES[tensor.role === 'filter' ? rules.convInit : rules.linearInit];
      return draw(hash('weights', seed, tensor.name), count, rule(fansOf(tensor)));
    }
    case 'embedding':
      return draw(hash('weights', seed, tensor.name), count, { deviation: tensor.initial! });
    case 'scale':
    case 'variance':
      return new Float32Array(count).fill(tensor.initial ?? 1);
    case 'bias':
    case 'shift':
    case 'mean':
      return new Float32Array(count);
  }
}
