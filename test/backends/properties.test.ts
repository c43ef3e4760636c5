// The compiled back ends against the eager one, on drawn geometries.

import fc from 'fast-check';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { openEagerWasm } from '../../node/host/backends/eager-wasm.ts';
import { usableKernels } from '../../node/host/backends/tensorflow/native.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { openWebGpu } from '../../src/backends/webgpu/backend.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { add, multiply, sigmoid } from '../../src/graph/expression.ts';
import { gelu, silu } from '../../src/graph/functions.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { nodesOfKind, programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { hash } from '../../src/util/random.ts';
import { asHardware, onCpu, onDawn } from '../support/backends.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { drawn, expectClose, ONE_PIXEL, toBfloat16 } from '../support/oracle.ts';

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
/** Whole quads take other paths than the rest. */
const channels = (most) =>
  fc.oneof(
    between(1, most),
    between(1, Math.ceil(most / 4)).map((quads) => 4 * quads),
  );

const axis = fc
  .tuple(between(1, 14), between(1, 5), between(1, 3), between(0, 3), between(0, 3))
  .map(([length, kernel, stride, before, after]) => ({
    length,
    kernel,
    stride,
    pad: [before % kernel, after % kernel],
  }))
  .filter(({ length, kernel, pad }) => length + pad[0] + pad[1] >= kernel);

const sliding = fc.tuple(between(1, 3), axis, axis).map(([batch, rows, columns]) => ({
  pixels: [batch, rows.length, columns.length],
  window: {
    kernel: [rows.kernel, columns.kernel],
    stride: [rows.stride, columns.stride],
    padding: [...rows.pad, ...columns.pad],
  },
}));

const pointwise = fc.tuple(between(1, 3), between(1, 14), between(1, 14), between(1, 2)).map((drawing) => ({
  pixels: drawing.slice(0, 3),
  window: { kernel: [1, 1], stride: [drawing[3], drawing[3]], padding: [0, 0, 0, 0] },
}));

function convolution(b, [{ pixels, window }, groups, inputs, outputs]) {
  const filter = b.input('filter', [...window.kernel, inputs, groups * outputs]);
  return b.conv(b.input('x', [...pixels, groups * inputs]), filter, { ...window, groups });
}

const one = fc.constant(1);

function attention(b, [batch, tokens, heads, width]) {
  return b.composite({ name: 'attention', heads }, [b.input('x', [batch, tokens, 3 * heads * width])]);
}

function layerNorm(b, shape) {
  const inputs = [b.input('x', shape), b.input('scale', shape.slice(-1)), b.input('shift', shape.slice(-1))];
  return b.composite({ name: 'layerNorm', epsilon: 1e-2 }, inputs);
}

function linear(b, [batch, rows, inputs, outputs, isTransposed]) {
  const weight = b.input('weight', isTransposed ? [outputs, inputs] : [inputs, outputs]);
  const product = b.matmul(b.input('x', [batch, rows, inputs]), weight, false, isTransposed);
  return b.map(add(b.map(gelu(b.map(add(product, b.input('bias', [outputs]))))), b.input('residual', product.shape)));
}

/** Each is the cases to draw, what to draw, and the program's result. */
const PROPERTIES = {
  convolutions: [6, fc.tuple(sliding, one, channels(40), channels(70)), convolution],
  '1×1 convolutions': [6, fc.tuple(pointwise, one, channels(150), channels(150)), convolution],
  'grouped convolutions': [5, fc.tuple(sliding, between(2, 10), channels(8), channels(8)), convolution],
  'depthwise convolutions': [8, fc.tuple(sliding, channels(40), one, one), convolution],
  pools: [
    10,
    fc.tuple(sliding, channels(12), fc.constantFrom('maxPool', 'averagePool')),
    (b, [{ pixels, window }, count, kind]) => b.pool(kind, b.input('x', [...pixels, count]), window),
  ],
  'batch norms with a residual and a gate': [
    6,
    fc.tuple(between(2, 4), between(2, 20), between(2, 20), channels(40)),
    (b, shape) => {
      const [x, scale, shift] = [b.input('x', shape), b.input('scale', [shape[3]]), b.input('shift', [shape[3]])];
      return b.map(sigmoid(add(b.batchNorm(x, scale, shift, 1e-5).y, b.input('residual', shape))));
    },
  ],
  attention: [4, fc.tuple(between(1, 2), between(1, 20), between(1, 3), channels(12)), attention],
  'layer norms': [4, fc.tuple(between(1, 3), between(1, 9), channels(150)), layerNorm],
  'linear layers with an epilogue': [
    4,
    fc.tuple(between(1, 3), between(1, 20), channels(40), channels(70), fc.boolean()),
    linear,
  ],
  'batched products': [
    4,
    fc.tuple(between(1, 4), channels(20), channels(20), channels(20), fc.boolean(), fc.boolean()),
    (b, [count, rows, inner, columns, ofA, ofB]) => {
      const [x, other] = [ofA ? [inner, rows] : [rows, inner], ofB ? [columns, inner] : [inner, columns]];
      return b.map(silu(b.matmul(b.input('x', [count, ...x]), b.input('other', [count, ...other]), ofA, ofB)));
    },
  ],
  'sums of broadcast products': [
    10,
    fc.array(fc.tuple(channels(9), fc.boolean(), fc.boolean()), { minLength: 1, maxLength: 4 }),
    (b, axes) => {
      const x = b.input(
        'x',
        axes.map(([length]) => length),
      );
      const other = b.input(
        'other',
        axes.map(([length, isStretched]) => (isStretched ? 1 : length)),
      );
      return b.reduce(
        'sum',
        multiply(x, other),
        [...axes.keys()].filter((index) => axes[index][2]),
      );
    },
  ],
};

const vectors = (most) => between(1, most).map((count) => 16 * count);

/** From some 50 tiles up, with any padding. */
const threeByThree = (side) =>
  fc.tuple(side, side, fc.array(between(0, 2), { minLength: 4, maxLength: 4 }), between(0, 2)).map((drawing) => {
    const [height, width, padding, more] = drawing;
    const batch = Math.ceil(50 / Math.ceil((height - 2) / 4) / Math.ceil((width - 2) / 4)) + more;
    return { pixels: [batch, height, width], window: { kernel: [3, 3], stride: [1, 1], padding } };
  });

const manyPixels = sliding.map(({ pixels: [batch, height, width], window }) => ({
  pixels: [batch + 2, height + 10, width + 10],
  window,
}));

/** Large enough that Tandem's CPU kernels cut them into blocks and tasks, and take Winograd's way. */
const LARGE = {
  '3×3 convolutions': [6, fc.tuple(threeByThree(between(5, 40)), one, vectors(3), vectors(5)), convolution],
  'wide 3×3 convolutions': [
    2,
    fc.tuple(
      threeByThree(between(6, 9)),
      one,
      between(9, 10).map((n) => 16 * n),
      between(9, 10).map((n) => 16 * n),
    ),
    convolution,
  ],
  'very wide 3×3 convolutions': [
    1,
    fc.tuple(threeByThree(between(6, 8)), one, fc.constant(400), fc.constant(336)),
    convolution,
  ],
  'grouped 3×3 convolutions': [
    4,
    fc.tuple(threeByThree(between(5, 20)), fc.constantFrom(4, 8), fc.constantFrom(4, 8, 16), fc.constantFrom(4, 8, 16)),
    convolution,
  ],
  'deep 1×1 convolutions': [3, fc.tuple(pointwise, one, between(500, 1100), between(250, 600)), convolution],
  'convolutions of many pixels': [6, fc.tuple(manyPixels, between(1, 2), channels(40), channels(40)), convolution],
  'depthwise convolutions of many pixels': [3, fc.tuple(manyPixels, between(60, 110), one, one), convolution],
  'wide depthwise convolutions with an epilogue': [
    12,
    fc.tuple(between(1, 30), between(1, 30), fc.constantFrom(3, 5, 7, 9), between(1, 2), between(0, 1), channels(70)),
    (b, [height, width, side, stride, more, count]) => {
      const half = side >> 1;
      const window = {
        kernel: [side, side],
        stride: [stride, stride],
        padding: [half, half + more, half, half + more],
      };
      const y = convolution(b, [{ pixels: [2, height, width], window }, count, 1, 1]);
      return b.map(silu(b.map(add(y, b.input('bias', [count])))));
    },
  ],
  'attention among many tokens': [
    4,
    fc.tuple(between(1, 3), between(100, 420), between(1, 3), fc.constantFrom(24, 64, 80)),
    attention,
  ],
  'many layer norms': [3, fc.tuple(between(2, 4), between(300, 1500), channels(200)), layerNorm],
  'large linear layers': [
    6,
    fc.tuple(between(1, 3), between(1, 300), channels(1100), channels(1100), fc.boolean()),
    linear,
  ],
  'long batch norms, read twice': [
    8,
    fc.tuple(between(2, 4), between(8, 40), between(8, 40), fc.oneof(channels(40), between(250, 300))),
    (b, shape) => {
      const [x, scale, shift] = [b.input('x', shape), b.input('scale', [shape[3]]), b.input('shift', [shape[3]])];
      const gated = multiply(b.input('residual', shape), b.input('gate', [shape[0], 1, 1, shape[3]]));
      return b.map(sigmoid(add(b.batchNorm(x, scale, shift, 1e-5).y, gated)));
    },
  ],
};

/** The result, and each input's gradient under a drawn upstream gradient. */
function withGradients(write) {
  const builder = new ProgramBuilder();
  const y = write(builder);
  const inputs = nodesOfKind(builder, 'input');
  const gradients = differentiate(
    builder,
    y,
    builder.input('upstream', y.shape),
    inputs.map(({ outputs }) => outputs[0]),
  );
  return builder.finish({ y, ...Object.fromEntries(inputs.map(({ name }, index) => [name, gradients[index]])) });
}

/** Passes each input, and the result, through a pool of one pixel. Mixed precision then takes them for activations. */
function amongActivations(write) {
  return (builder, drawing) => {
    const pooled = (x) => {
      const map = builder.reshape(x, [1, 1, sizeOf(x.shape.slice(0, -1)), x.shape.at(-1)]);
      return builder.reshape(builder.pool('averagePool', map, ONE_PIXEL), x.shape);
    };
    const input = builder.input.bind(builder);
    builder.input = (name, shape) => pooled(input(name, shape));
    return pooled(write(builder, drawing));
  };
}

async function runOnce(backend, main, precision, draw) {
  const fed = nodesOfKind(main, 'input').map(({ name, outputs }) => [name, draw(name, outputs[0].shape)]);
  const compiled = await backend.compile(programSet({ main }, precision));
  return compiled.run('main', Object.fromEntries(fed)).finally(() => compiled.dispose());
}

/** A variant that follows from the task's shapes, so that a failing case fails again. */
const choose = ({ key, variants }) => variants[(hash(key) >>> 0) % variants.length];

/** More than CI has cores, so that work is cut up as on a larger machine. */
const THREADS = 7;

const COMPILED = [
  {
    name: 'webgpu',
    needs: ['webgpu'],
    breadth: IS_THOROUGH ? 0.5 : 0.25,
    open: () => onDawn((gpu) => openWebGpu(asHardware(gpu), { choose })),
  },
  { name: 'wasm', needs: [], breadth: 3, open: () => openWasm(1) },
  ...usableKernels().map((cpuKernels) => ({
    name: `tensorflow with ${cpuKernels}'s kernels`,
    needs: ['tensorflow'],
    breadth: 3,
    open: () => onCpu({ cpuKernels, cores: THREADS }),
  })),
];

const IN_FP32 = {
  precision: 'fp32',
  prepare: (write) => write,
  draw: drawn,
  // Terms are near 1, and a lone sum of them can cancel.
  tolerance: { relative: 2e-5, absolute: 2e-6 },
};

const IN_BF16 = {
  precision: 'mixed',
  prepare: amongActivations,
  draw: (name, shape) => toBfloat16(drawn(name, shape)),
  // Each stored value is off by up to 2⁻⁸, and none of these programs has more than four on a path.
  tolerance: { relative: 4 * 2 ** -8, absolute: 2 ** -8 },
};

function agrees(opened, properties, breadth, { precision, prepare, draw, tolerance } = IN_FP32) {
  test.each(Object.entries(properties))('on %s', async (_, [cases, arbitrary, write]) => {
    const agree = async (drawing) => {
      const program = withGradients((builder) => prepare(write)(builder, drawing));
      const actual = await runOnce(opened.compiled, program, precision, draw);
      for (const [key, expected] of Object.entries(await runOnce(opened.reference, program, 'fp32', draw))) {
        expectClose(actual[key], expected, tolerance, key);
      }
    };
    await fc.assert(fc.asyncProperty(arbitrary, agree), {
      numRuns: Math.ceil(cases * breadth * (IS_THOROUGH ? 10 : 1)),
      endOnFailure: true,
    });
  });
}

for (const { name, needs, breadth, open } of COMPILED) {
  describeWith(needs, `compiled ${name} agrees with eager`, () => {
    const opened = {};
    beforeAll(async () => {
      Object.assign(opened, { compiled: await open(), reference: await openEagerWasm() });
    });
    afterAll(() => opened.compiled?.close?.());
    agrees(opened, PROPERTIES, breadth);
  });
}

for (const cpuKernels of usableKernels().slice(0, -1)) {
  describeWith(['tensorflow'], `Tandem's ${cpuKernels} kernels agree with TensorFlow's`, () => {
    const opened = {};
    beforeAll(async () => {
      opened.compiled = await onCpu({ cpuKernels, cores: THREADS });
      opened.reference = await onCpu({ cpuKernels: 'tensorflow' });
    });
    agrees(opened, LARGE, 1);
  });

  // Without the instruction, as with AVX2 on any processor, its portable form multiplies the pairs.
  describeWith(['tensorflow'], `Tandem's ${cpuKernels} kernels in bfloat16 agree with themselves in fp32`, () => {
    describe.each([false, true])('with factors in pairs: %s', (pairsFactors) => {
      const opened = {};
      beforeAll(async () => {
        opened.compiled = opened.reference = await onCpu({ cpuKernels, pairsFactors, cores: THREADS });
      });
      agrees(opened, PROPERTIES, 1, IN_BF16);
      agrees(opened, LARGE, 0.3, IN_BF16);
    });
  });
}

describeWith(['tensorflow'], "compiled wasm agrees with TensorFlow's kernels", () => {
  const opened = {};
  beforeAll(async () => {
    Object.assign(opened, { compiled: await openWasm(3), reference: await onCpu({ cpuKernels: 'tensorflow' }) });
  });
  agrees(opened, LARGE, 1);
});
