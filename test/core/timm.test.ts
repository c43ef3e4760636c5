// Each model with pretrained weights or a stated structure, against what timm's own registry has.

import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { fileShape } from '../../src/checkpoint/layout.ts';
import { timmModel } from '../../src/checkpoint/timm.ts';
import { isParameter, isWeight } from '../../src/models/layer.ts';
import { buildNetwork, tensorDepths, tensorsAfterPool } from '../../src/models/network.ts';
import { findModel, hasSameLayers, MODELS, modelFor } from '../../src/models/registry.ts';
import { expectClose, readOracle } from '../support/oracle.ts';

const { hub, structures } = readOracle('models');

const networkOf = (model) => buildNetwork(model, [model.size, model.size], { classes: 1000, dropout: 0 });
const linesOf = (tensors) => tensors.map(({ name, shape }) => `${name} ${fileShape(shape)}`);

const digestOf = (lines) => createHash('sha256').update(lines.toSorted().join('\n')).digest('hex').slice(0, 16);

function bodyOf(model) {
  const network = networkOf(model);
  return linesOf(network.tensors.slice(0, -tensorsAfterPool(network).length));
}

test.each(MODELS.filter(({ pretrained }) => pretrained))('$name has the tensors of $pretrained', (row) => {
  const { config, tensors } = hub[row.pretrained];
  const described = timmModel(config);
  const model = modelFor(row.name, described.model);
  const whole = model.variant ? findModel(model.variant.backbone) : model;
  expect(hasSameLayers(described.model, whole)).toBe(true);
  expect(described.classes?.length).toBe(row.name.includes('dinov2') ? undefined : 1000);
  expect(described.preprocessing.size).toEqual([model.size, model.size]);
  const published = described.isBackbone ? bodyOf(whole) : linesOf(networkOf(whole).tensors);
  expect(digestOf(published)).toBe(tensors);
  if (model.variant) expect(bodyOf(model)).toEqual(bodyOf(whole));
});

test.each(MODELS.filter(({ family }) => family))(
  "$name has timm's groups for layer decay, and its drop rates",
  (model) => {
    const [network, expected] = [networkOf(model), structures[model.name]];
    const depths = tensorDepths(network);
    const groups = network.tensors
      .filter(isParameter)
      .map((each) => `${each.name} ${depths.get(each.name)} ${Number(isWeight(each))}`);
    expect([digestOf(linesOf(network.tensors)), digestOf(groups)]).toEqual([expected.tensors, expected.groups]);
    expectClose(
      [...network.dropFractions.values()].map((fraction) => fraction / 2),
      expected.dropRates,
      { absolute: 1e-7 },
    );
  },
);
