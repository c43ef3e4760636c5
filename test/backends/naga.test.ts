// Firefox's shader compiler is stricter than Chrome's in places.

import { expect, test } from 'vitest';
import { validateWithNaga } from '../../bench/webgpu/compilers.ts';
import { CARD_IN_FIREFOX, dispatchesOf, distinct } from '../../bench/webgpu/plans.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';

const MODELS = [
  'resnet18',
  'vit_tiny_patch16_224@depth=2',
  'convnextv2_atto',
  ...(IS_THOROUGH ? ['seresnext50_32x4d', 'mobilenetv3_small_100'] : []),
];

describeWith(['naga'], 'naga', () => {
  test.each(MODELS)('takes the shaders of %s, in both precisions and in every variant', async (model) => {
    const others = new Map();
    const choose = ({ key, variants, build }) => {
      for (const name of variants) others.set(`${key.replace(/[[\d].*/, '')} ${name}`, () => build(name));
      return variants[0];
    };
    for (const precision of ['fp32', 'mixed']) {
      const own = dispatchesOf({ model, precision, size: 64, batchSize: 3 }, CARD_IN_FIREFOX, choose);
      await expect(
        validateWithNaga(distinct([...own, ...[...others.values()].flatMap((build) => build())])),
      ).resolves.toBeUndefined();
    }
  });

  test('refuses a wrong one', async () => {
    await expect(validateWithNaga([{ code: 'fn main() { let x: u32 = 1.5; }' }])).rejects.toThrow();
  });
});
