// Self-attention as products that read the heads where they lie, with a softmax between them. The scores are
// temporaries, for some samples at a time: the gradient works them out again.

import { type AttentionAxes, attentionAxes } from '../../../graph/composites.ts';
import { formatShape } from '../../../graph/shape.ts';
import { range, type Target, type Work } from '../shader.ts';
import { createTensor, quadsIn, type Tensor } from '../tensor.ts';
import { productTask } from './product.ts';
import { type RowWriter, rowsTask } from './rows.ts';
import type { View } from './views.ts';

const MOST_SCORE_BYTES = 2 ** 26;

/** A third of a tensor of queries, keys and values, or the whole of another. */
type Part = readonly [tensor: Tensor, index: number];

/** The work for `batch` samples, from sample `first`. */
class Samples {
  readonly scores: Tensor;
  private readonly stride: number;

  constructor(
    private readonly target: Target,
    private readonly axes: AttentionAxes,
    private readonly first: number,
  ) {
    this.stride = 4 * quadsIn(axes.tokens);
    this.scores = createTensor([axes.batch, axes.heads, axes.tokens, this.stride]);
  }

  /** Each query of `a` times each key of `b`. */
  compare(what: string, a: Part, b: Part, scores: Tensor): Work {
    const { tokens, width } = this.axes;
    return productTask(this.target, {
      ...this.common(what),
      rows: { query: tokens },
      columns: { key: tokens },
      inner: { channel: width },
      a: { ...this.headView(a, 'query'), isAlongInner: true },
      b: { ...this.headView(b, 'key'), isAlongInner: true },
      c: this.scoreView(scores),
    });
  }

  /** The tokens of `b`, weighted by the scores and summed over the keys or over the queries. */
  mix(what: string, scores: Tensor, over: 'key' | 'query', b: Part, c: Part): Work {
    const { tokens, width } = this.axes;
    const kept = over === 'key' ? 'query' : 'key';
    return productTask(this.target, {
      ...this.common(what),
      rows: { [kept]: tokens },
      columns: { channel: width },
      inner: { [over]: tokens },
      a: { ...this.scoreView(scores), isAlongInner: over === 'key' },
      b: { ...this.headView(b, over), isAlongInner: false },
      c: this.headView(c, kept),
    });
  }

  /** Turns the scores into weights, in place. `then` may write more passes, which see `weight`'s value. */
  softmax(what: string, then?: (writer: RowWriter, weight: string) => string): Work {
    const { batch, heads, tokens, width } = this.axes;
    const extent = {
      label: this.common(what).label,
      rows: batch * heads * tokens,
      length: tokens,
      stride: this.stride,
    };
    return rowsTask(this.target, extent, (writer) => {
      const { shader } = writer;
      const stored = shader.loadQuad(this.scores, 'at');
      const power = writer.within(`exp((${stored} - most) * ${width ** -0.5})`);
      return `${writer.fold({ most: stored }, '', 'max')}
        ${writer.fold({ total: 'power' }, `let power = ${power};\n${shader.storeQuad(this.scores, 'at', 'power')}`)}
        ${writer.each(shader.storeQuad(this.scores, 'at', `${stored} * (1 / total)`))}
        ${then?.(writer, stored) ?? ''}`;
    });
  }

  private common(what: string): { label: string; groups: Record<'sample' | 'head', number> } {
    const { batch, heads, tokens, width } = this.axes;
    return {
      label: `attention, ${what} ${formatShape([batch, heads, tokens, width])}`,
      groups: { sample: batch, head: heads },
    };
  }

  private headView([tensor, index]: Part, token: string): View {
    const { tokens, heads, width } = this.axes;
    const row = tensor.shape.at(-1)!;
    const base = this.first * tokens * row + index * heads * width;
    return { tensor, address: { base, sample: tokens * row, [token]: row, head: width, channel: 1 } };
  }

  private scoreView(tensor: Tensor): View {
    const head = this.axes.tokens * this.stride;
    return { tensor, address: { sample: this.axes.heads * head, head, query: this.stride, key: 1 }, isPadded: true };
  }
}

function inSamples(target: Target, packed: Tensor, heads: number): Samples[] {
  const axes = attentionAxes(packed.shape, heads);
  const room = Math.min(MOST_SCORE_BYTES, target.limits.maxStorageBufferBindingSize);
  const most = Math.max(1, Math.floor(room / (16 * heads * axes.tokens * quadsIn(axes.tokens))));
  const count = Math.ceil(axes.batch / most);
  const length = Math.ceil(axes.batch / count);
  return range(Math.ceil(axes.batch / length)).map(
    (index) => new Samples(target, { ...axes, batch: Math.min(length, axes.batch - index * length) }, index * length),
  );
}

export function attention(target: Target, packed: Tensor, heads: number, y: Tensor): Work[] {
  return inSamples(target, packed, heads).flatMap((some) => [
    some.compare('scores', [packed, 0], [packed, 1], some.scores),
    some.softmax('softmax'),
    some.mix('values', some.scores, 'key', [packed, 2], [y, 0]),
  ]);
}

export function attentionGradient(target: Target, dy: Tensor, packed: Tensor, heads: number, dx: Tensor): Work[] {
  const { width } = attentionAxes(packed.shape, heads);
  return inSamples(target, packed, heads).flatMap((some) => {
    const dscores = createTensor(some.scores.shape);
    const throughSoftmax = (writer: RowWriter, weight: string): string => {
      const gradient = writer.shader.loadQuad(dscores, 'at');
      const result = writer.within(`${weight} * (${gradient} - mean) * ${width ** -0.5}`);
      return `${writer.fold({ mean: `${weight} * ${gradient}` })}\n${writer.each(writer.shader.storeQuad(dscores, 'at', result))}`;
    };
    return [
      some.compare('scores', [packed, 0], [packed, 1], some.scores),
      some.compare("weights' gradient", [dy, 0], [packed, 2], dscores),
      some.softmax('softmax and its gradient', throughSoftmax),
      some.mix("queries' gradient", dscores, 'key', [packed, 1], [dx, 0]),
      some.mix("keys' gradient", dscores, 'query', [packed, 0], [dx, 1]),
      some.mix("values' gradient", some.scores, 'query', [dy, 0], [dx, 2]),
    ];
  });
}
