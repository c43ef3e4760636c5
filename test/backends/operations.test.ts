// @module-tag chromium

import { expect, test } from 'vitest';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import * as expression from '../../src/graph/expression.ts';
import * as functions from '../../src/graph/functions.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { inputLayer, traceLayer } from '../../src/models/layer.ts';
import { responseNorm } from '../../src/models/norms.ts';
import { score } from '../../src/train/task/loss.ts';
import { uniformAt } from '../../src/util/random.ts';
import { BACKENDS, onEveryBackend, VARIANTS } from '../support/backends.ts';
import { tagCases } from '../support/needs.ts';
import { drawn, expectClose, readOracle } from '../support/oracle.ts';

const { cases, tensors } = readOracle('operations');
const operators = { ...expression, ...functions };
const { add, multiply, relu, sigmoid, where } = operators;

const OPERATIONS = {
  conv: (b, [x, filter], { window }) => b.conv(x, filter, window),
  maxPool: (b, [x], { window }) => b.pool('maxPool', x, window),
  averagePool: (b, [x], { window }) => b.pool('averagePool', x, window),
  batchNorm: (b, inputs) => Object.values(b.batchNorm(...inputs, 1e-5)),
  responseNorm: (b, [x]) => traceLayer(b, responseNorm(inputLayer(x.shape.slice(1))), [x], null),
  matmul: (b, inputs, { transposeA, transposeB }) => b.matmul(...inputs, transposeA, transposeB),
  sum: (b, [x], { axes }) => b.reduce('sum', x, axes),
  max: (b, [x], { axes }) => b.reduce('max', x, axes),
  reshape: (b, [x], { shape }) => b.reshape(x, shape),
  transpose: (b, [x], { order }) => b.transpose(x, order),
  concat: (b, parts, { axis }) => b.concat(parts, axis),
  slices: (b, [x], { pieces }) =>
    b.map(pieces.map((piece) => b.slice(x, ...piece)).reduce((sum, each) => add(sum, each))),
  composite: (b, inputs, { composite }) => b.composite(composite, inputs),
  mlp(b, [x, weight, bias, gamma]) {
    const linear = (rows) => b.map(add(b.matmul(rows, weight, false, true), bias));
    return b.map(add(b.map(multiply(linear(b.map(functions.gelu(linear(x)))), gamma)), x));
  },
  lookup: (b, inputs) => b.lookup(...inputs),
  map: (b, inputs, { operator, constant }) => b.map(operators[operator](...inputs, ...(constant ? [constant] : []))),
  gate: (b, [x, y]) => b.map(relu(add(multiply(x, sigmoid(y)), x))),
  scores: (b, [logits], { labels, weights }) =>
    Object.values(score(b, logits, b.constant(labels), b.constant(weights))),
};

const tagsOf = tagCases(
  cases.map(({ name }) => name),
  {
    xla: [
      'conv, grouped',
      'conv, stride 2 on even sides',
      'maxPool, odd sides',
      'maxPool, even sides, all negative',
      'maxPool, ties',
      'maxPool, 2x2 with a row left over',
      'maxPool, ceil mode',
      'maxPool, ceil mode, padded',
      'maxPool, stride 1, ties',
      'batchNorm, far from zero',
      'layerNorm of a map, far from zero',
      'attention among tokens',
      'gelu',
    ],
    tilings: ['conv, long sums', 'matmul, transposes True True'],
    'tiling-kinds': [
      'conv, grouped',
      'conv, 1x1, many parts',
      'attention among tokens',
      'linear layers of 8 with their epilogues',
    ],
    strips: ['conv, depthwise in quads', 'conv, depthwise stride 2'],
    spreads: ['batchNorm, long sums', 'batchNorm, far from zero', 'conv, depthwise in quads', 'sum over [0, 2]', 'max'],
    shares: ['layerNorm of tokens', 'layerNorm of a map, far from zero', 'attention among tokens'],
  },
);

function suite(compile) {
  for (const { name, ...options } of cases)
    test(`${name} matches PyTorch`, tagsOf(name), async () => {
      const builder = new ProgramBuilder();
      const inputs = options.shapes.map((shape, index) => builder.input(`x${index}`, shape));
      const outputs = [OPERATIONS[options.kind](builder, inputs, options)].flat();
      const upstream = builder.input('upstream', outputs[0].shape);
      const gradients = options.gradients ? differentiate(builder, outputs[0], upstream, inputs) : [];
      const results = Object.fromEntries([
        ...outputs.map((value, index) => [`output${index}`, value]),
        ...gradients.map((value, index) => [`gradient${index}`, value]),
      ]);

      const fed = { upstream: drawn(`${name}/upstream`, upstream.shape) };
      for (const [index, shape] of options.shapes.entries()) {
        const values = drawn(`${name}/${index}`, shape, ...options.ranges[index]);
        fed[`x${index}`] = options.whole ? values.map(Math.floor) : values;
      }
      const actual = await (await compile({ main: builder.finish(results) })).run('main', fed);

      const stored = [...tensors].filter(([key]) => key.startsWith(`${name}/`));
      expect(stored).toHaveLength(Object.keys(results).length);
      for (const [key, { shape, values }] of stored) {
        const result = key.slice(name.length + 1);
        expect(results[result].shape).toEqual(shape);
        expectClose(actual[result], values, { relative: 2e-5 }, result);
      }
    });

  test('anyNonFinite finds one bad element anywhere, and where passes it over', { tags: ['xla'] }, async () => {
    const builder = new ProgramBuilder();
    const inputs = [builder.input('a', [3, 3]), builder.input('b', [5001]), builder.input('c', [9])];
    const found = builder.anyNonFinite([builder.map(multiply(inputs[0], 0.5)), ...inputs.slice(1)]);
    const compiled = await compile({ main: builder.finish({ found, a: builder.map(where(found, 7, inputs[0])) }) });
    const large = () => ({
      a: new Float32Array(9).fill(3e38),
      b: new Float32Array(5001).fill(-3e38),
      c: new Float32Array(9),
    });
    for (const bad of [Infinity, -Infinity, NaN]) {
      for (const [name, place] of [
        ['a', 0],
        ['a', 8],
        ['b', 5000],
        ['c', 4],
      ]) {
        const fed = large();
        fed[name][place] = bad;
        expect(await compiled.run('main', fed)).toEqual({ found: Float32Array.of(1), a: new Float32Array(9).fill(7) });
      }
      expect(await compiled.run('main', large())).toEqual({ found: Float32Array.of(0), a: large().a });
    }
  });

  test('an expression may hold an infinity', async () => {
    const builder = new ProgramBuilder();
    const mask = builder.input('mask', [2]);
    const y = builder.map(operators.exp(where(mask, -Infinity, mask)));
    const outputs = await (await compile({ main: builder.finish({ y }) })).run('main', { mask: Float32Array.of(0, 1) });
    expect(outputs.y).toEqual(Float32Array.of(1, 0));
  });

  test("uniform gives the core's own numbers, bit for bit", { tags: ['xla'] }, async () => {
    const [keys, salt] = [Int32Array.of(0, -1, 2 ** 31 - 1, -(2 ** 31), 12345), -987654321];
    const builder = new ProgramBuilder();
    const values = builder.uniform(builder.input('keys', [5], 'int32'), salt, [5, 3, 7]);
    const actual = await (await compile({ main: builder.finish({ values }) })).run('main', { keys });
    expect(actual.values).toEqual(
      new Float32Array(105).map((_, i) => uniformAt(keys[Math.floor(i / 21)] ^ salt, i % 21)),
    );
  });
}

onEveryBackend('operations', suite, [...BACKENDS, ...VARIANTS]);
