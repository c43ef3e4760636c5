// The parts of the GPU's benchmark that need neither a GPU nor a peer.

import { expect, test } from 'vitest';
import { requireSameLosses } from '../../bench/losses.ts';
import { specOf } from '../../bench/spec.ts';
import { dispatchesOf, distinct } from '../../bench/webgpu/plans.ts';
import { exportStep } from '../../bench/xla/export.ts';
import { kernelsIn } from '../../bench/xla/kernels.ts';
import { syntheticInputs } from '../../src/train/synthetic.ts';
import { describeWith } from '../support/needs.ts';

const RESNET = { model: 'resnet50', size: 224, batchSize: 32, precision: 'fp32' };

test("a card gets resnet50's step in at most 480 dispatches, over 24 GB", () => {
  const dispatches = dispatchesOf(RESNET);
  expect(dispatches.length).toBeLessThanOrEqual(480);
  expect(dispatches.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(24e9);
});

test('maps that differ only in their channels share a pipeline', () => {
  const normalising = dispatchesOf(RESNET).filter(({ label }) => label.startsWith('multiply+subtract [32, '));
  expect([normalising.length, distinct(normalising).length]).toEqual([53, 5]);
});

test('a step is refused if its first loss, or the fall to the second, is not the reference', () => {
  const check = (losses, arithmetic) => () => requireSameLosses(losses, [7, 6.5], arithmetic);
  expect(check([7.0001, 6.505], 'fp32')).not.toThrow();
  expect(check([7.02, 6.55], 'mixed')).not.toThrow();
  for (const losses of [
    [7.02, 6.52],
    [7, 7],
    [7, 3],
    [7, null],
    [NaN, NaN],
  ])
    expect(check(losses, 'fp32')).toThrow(/where the CPU's are 7.00000 and 6.50000/);
});

test('a synthetic batch has each of its eight images equally often, in an order that changes', () => {
  const { spec } = specOf({ ...RESNET, size: 32 });
  const [few, many] = [8, 16].map((size) => [...syntheticInputs(spec, size)(0).labels]);
  expect(many).toEqual([...few, ...few.slice(1), few[0]]);
});

test("a kernel's bytes are its operands' and results', less what is sliced away and a library's workspace", () => {
  const hlo = `HloModule step

%body (a: bf16[8,4], b: f32[4]) -> f32[4] {
  %a = bf16[8,4]{1,0} parameter(0)
  %wide = f32[8,4]{1,0} convert(%a)
  %row = f32[1,4]{1,0} slice(%wide), slice={[0:1], [0:4]}
  %b = f32[4]{0} parameter(1)
  ROOT %sum = f32[4]{0} add(%row, %b)
}

ENTRY %main (x: bf16[8,4], w: f32[4]) -> f32[4] {
  %x = bf16[8,4]{1,0} parameter(0)
  %w = f32[4]{0} parameter(1)
  %conv = (bf16[8,4]{1,0}, u8[1000]{0}) custom-call(%x, %w), custom_call_target="__cudnn$convForward"
  %flags = pred[8,4]{1,0} is-finite(%conv#0)
  ROOT %fused = f32[4]{0} fusion(%conv#0, %w), kind=kLoop, calls=%body, metadata={op_name="step/bn"}
}
`;
  expect(kernelsIn(hlo)).toEqual([
    { name: 'conv', origin: '', bytes: 64 + 16 + 64 },
    { name: 'flags', origin: '', bytes: 64 + 32 },
    { name: 'fused', origin: 'step/bn', bytes: 8 + 16 + 16 },
  ]);
});

describeWith(['tensorflow'], "a card's HLO", () => {
  test("names each parameter, and calls cuDNN's attention once in each direction", async () => {
    const step = { model: 'vit_tiny_patch16_224@depth=1', size: 32, batchSize: 2, precision: 'mixed' };
    const { hlo, parameters } = await exportStep(step);
    expect(hlo.match(/__cudnn\$\w+/g).sort()).toEqual(['__cudnn$fmhaSoftmax', '__cudnn$fmhaSoftmaxBackward']);
    const shapes = /^ENTRY .*?\((.*?)\) ->/m.exec(hlo)[1].match(/\w+\[.*?\]/g);
    const shapeOf = Object.fromEntries(parameters.map(({ name }, index) => [name, shapes[index]]));
    expect(shapes).toHaveLength(Object.keys(shapeOf).length);
    expect(shapeOf).toMatchObject({ pixels: 'u8[2,32,32,3]', labels: 's32[2]', rate: 'f32[]' });
    for (const { name, shape } of specOf(step).spec.network.tensors) expect(shapeOf[name]).toBe(`f32[${shape}]`);
  });
});
