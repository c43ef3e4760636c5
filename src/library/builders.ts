// The layer builders as a model of one's own gets them: with their arguments checked, and the layers' insides hidden.

import { z } from 'zod';
import { add, multiply, relu, relu6, sigmoid } from '../graph/expression.ts';
import { gelu, hardSwish, silu } from '../graph/functions.ts';
import { formatShape, sameShape, sizeOf } from '../graph/shape.ts';
import { GLOBAL_POOL, globalPool, type HeadOptions } from '../models/heads.ts';
import { channelsOf, type Layer, layersUpTo } from '../models/layer.ts';
import { averagePool, concat, conv, dropout, elementwise, linear, maxPool, meanOverMap } from '../models/layers.ts';
import { batchNorm, layerNorm } from '../models/norms.ts';
import { residual } from '../models/residual.ts';
import { attend, patches, withPositions } from '../models/tokens.ts';
import { UserError } from '../util/errors.ts';
import { checkOptions, count } from './check.ts';
import type { Layer as Handle, Layers } from './types.ts';

const NAME = /^[a-z]\w*(\.\w+)*$/i;

const WINDOW = { stride: count.optional(), padding: z.number().int().min(0).optional() };
const POOL = { kernel: count, ...WINDOW };
const CONV = {
  channels: count,
  kernel: z.union([count, z.tuple([count, count])], 'expected a side, or height and width'),
  ...WINDOW,
  groups: count.default(1),
  bias: z.boolean().optional(),
};

const LAYER_NORM = { epsilon: z.number().positive().default(1e-5) };

/** The weights that `zeroInitResidual` would zero must not be the shortcut's too. */
function checkResidual(branch: Layer, shortcut: Layer): void {
  if (!sameShape(branch.shape, shortcut.shape)) {
    throw new UserError(
      'invalid-model',
      `residual cannot add a branch of ${formatShape(branch.shape)} to a shortcut of ${formatShape(shortcut.shape)}. ` +
        "Give the shortcut a 1×1 conv with the branch's channels and stride.",
    );
  }
  const shared = new Set(layersUpTo(shortcut));
  for (let layer = branch; !shared.has(layer); layer = layer.inputs[0]!) if ('weight' in layer.tensors) return;
  throw new UserError(
    'invalid-model',
    "residual's branch has no weights of its own. Give the branch first, and then the shortcut.",
  );
}

/** One call of a definition's `build`. */
export class Building {
  private readonly insides = new Map<unknown, Layer>();
  private readonly names = new Set<string>();

  constructor(private readonly options: HeadOptions) {}

  /** All that were made, used or not. */
  get made(): Layer[] {
    return [...this.insides.values()];
  }

  handleOf(layer: Layer): Handle {
    const handle = { shape: [...layer.shape] };
    this.insides.set(handle, layer);
    return handle;
  }

  layerOf(handle: unknown): Layer | undefined {
    return this.insides.get(handle);
  }

  private taken(builder: string, handle: unknown): Layer {
    const layer = this.layerOf(handle);
    if (layer) return layer;
    throw new UserError(
      'invalid-model',
      `${builder} got something other than a layer. Give it the input, or what a builder returned.`,
    );
  }

  private map(builder: string, handle: unknown): Layer {
    const layer = this.taken(builder, handle);
    if (layer.shape.length > 1) return layer;
    throw new UserError(
      'invalid-model',
      `${builder} takes a map, not a vector of ${layer.shape}. Put it before globalPool.`,
    );
  }

  private named(builder: string, name: unknown): string {
    if (typeof name !== 'string' || !NAME.test(name) || name === GLOBAL_POOL) {
      const fault = typeof name === 'string' ? `cannot be named "${name}"` : 'has no name';
      throw new UserError(
        'invalid-model',
        `a ${builder} ${fault}. Give it one of letters, digits, _ and dots, as in ${builder}(x, 'stage1.${builder}', …).`,
      );
    }
    if (this.names.has(name))
      throw new UserError('invalid-model', `two layers are named "${name}". Give each a name of its own.`);
    this.names.add(name);
    return name;
  }

  /** The larger comes first: a residual branch is followed back along first inputs, and a gate is not part of it. */
  private pair(builder: string, a: unknown, b: unknown): Layer[] {
    const pair = [this.taken(builder, a), this.taken(builder, b)];
    if (pair[0]!.shape.length === pair[1]!.shape.length) return pair.sort((x, y) => sizeOf(y.shape) - sizeOf(x.shape));
    throw new UserError(
      'invalid-model',
      `${builder} cannot combine a map and a vector. channelMeans gives a 1×1 map that it can.`,
    );
  }

  private pool(builder: string, make: typeof maxPool, x: unknown, options: unknown): Handle {
    const map = this.map(builder, x);
    const { kernel, stride = kernel, padding = 0 } = checkOptions(builder, POOL, options);
    if (2 * padding > kernel)
      throw new UserError('invalid-model', `${builder}'s padding is more than half of its kernel. Lessen it.`);
    return this.handleOf(make(map, '', { kernel, stride, padding }));
  }

  readonly layers: Layers = {
    conv: (x, name, given) => {
      const [map, title] = [this.map('conv', x), `conv "${this.named('conv', name)}"`];
      const options = checkOptions(title, CONV, given);
      if (channelsOf(map) % options.groups > 0 || options.channels % options.groups > 0) {
        throw new UserError(
          'invalid-model',
          `${title} goes from ${channelsOf(map)} channels to ${options.channels}. Give "groups" that divide both.`,
        );
      }
      return this.handleOf(conv(map, name, options));
    },
    batchNorm: (x, name) => this.handleOf(batchNorm(this.map('batchNorm', x), this.named('batchNorm', name))),
    linear: (x, name, outputs) => {
      const [input, title] = [this.taken('linear', x), `linear "${this.named('linear', name)}"`];
      if (!count.safeParse(outputs).success)
        throw new UserError('invalid-model', `${title} needs a whole number of outputs after its name.`);
      return this.handleOf(linear(input, name, outputs));
    },
    layerNorm: (x, name, given = {}) => {
      const [input, title] = [this.taken('layerNorm', x), `layerNorm "${this.named('layerNorm', name)}"`];
      return this.handleOf(layerNorm(input, name, checkOptions(title, LAYER_NORM, given).epsilon));
    },
    attention: (x, name, given) => {
      const [map, title] = [this.map('attention', x), `attention "${this.named('attention', name)}"`];
      const { heads } = checkOptions(title, { heads: count }, given);
      if (channelsOf(map) % heads > 0) {
        throw new UserError(
          'invalid-model',
          `${title} has ${channelsOf(map)} channels. Give a number of "heads" that divides them.`,
        );
      }
      const [, projection] = ['qkv', 'proj'].map((part) => this.named('attention', `${name}.${part}`));
      return this.handleOf(linear(attend(map, name, heads), projection!, channelsOf(map)));
    },
    patchEmbedding: (x, name, given) => {
      const [map, title] = [this.map('patchEmbedding', x), `patchEmbedding "${this.named('patchEmbedding', name)}"`];
      const { patch, channels } = checkOptions(title, { patch: count, channels: count }, given);
      const cut = patches(map, this.named('patchEmbedding', `${name}.proj`), patch, channels);
      return this.handleOf(withPositions(cut, { name, prefix: `${name}.` }, this.options));
    },
    gelu: (x) => this.handleOf(elementwise([this.taken('gelu', x)], gelu)),
    silu: (x) => this.handleOf(elementwise([this.taken('silu', x)], silu)),
    hardSwish: (x) => this.handleOf(elementwise([this.taken('hardSwish', x)], hardSwish)),
    relu: (x) => this.handleOf(elementwise([this.taken('relu', x)], relu)),
    relu6: (x) => this.handleOf(elementwise([this.taken('relu6', x)], relu6)),
    sigmoid: (x) => this.handleOf(elementwise([this.taken('sigmoid', x)], sigmoid)),
    maxPool: (x, options) => this.pool('maxPool', maxPool, x, options),
    averagePool: (x, options) => this.pool('averagePool', averagePool, x, options),
    channelMeans: (x) => this.handleOf(meanOverMap(this.map('channelMeans', x), '', { keepAxes: true })),
    globalPool: (x) => {
      if (this.names.has(GLOBAL_POOL)) {
        throw new UserError(
          'invalid-model',
          'globalPool is called twice. Keep the last, and use channelMeans within the model.',
        );
      }
      this.names.add(GLOBAL_POOL);
      return this.handleOf(globalPool(this.map('globalPool', x)));
    },
    dropout: (x, ...rate: unknown[]) => {
      if (rate.length > 0)
        throw new UserError('invalid-model', 'dropout takes no rate. Give "dropout" beside the name of the model.');
      return this.handleOf(dropout(this.taken('dropout', x), this.options.dropout));
    },
    add: (a, b) => this.handleOf(elementwise(this.pair('add', a, b), add)),
    multiply: (a, b) => this.handleOf(elementwise(this.pair('multiply', a, b), multiply)),
    concat: (parts) => {
      if (!Array.isArray(parts) || parts.length === 0)
        throw new UserError('invalid-model', 'concat takes an array, as in concat([a, b]).');
      return this.handleOf(concat(parts.map((part) => this.taken('concat', part))));
    },
    residual: (a, b) => {
      const [branch, shortcut] = [this.taken('residual', a), this.taken('residual', b)];
      checkResidual(branch, shortcut);
      return this.handleOf(residual(branch, shortcut));
    },
  };
}
