// Each model with pretrained weights against what timm's own registry has under that id.

import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { fileShape } from '../../src/checkpoint/layout.ts';
import { parseTimmConfig } from '../../src/checkpoint/timm.ts';
import { buildNetwork, tensorsAfterPool } from '../../src/models/network.ts';
import { findModel, hasSameLayers, MODELS, modelFor } from '../../src/models/registry.ts';
import { readOracle } from '../support/oracle.ts';

const { hub } = readOracle('models');

const networkOf = (model) => buildNetwork(model, [model.size, model.size], { classes: 1000, dropout: 0 });
const linesOf = (tensors) => tensors.map(({ name, shape }) => `${name} ${fileShape(shape)}`).sort();

function bodyOf(model) {
  const network = networkOf(model);
  return linesOf(network.tensors.slice(0, -tensorsAfterPool(network).length));
}

test.each(MODELS.filter(({ pretrained }) => pretrained))('$name has the tensors of $pretrained', (row) => {
  const { config, tensors } = hub[row.pretrained];
  const described = parseTimmConfig(new TextEncoder().encode(JSON.stringify(config)), row.pretrained);
  const model = modelFor(row.name, described.model);
  const whole = model.variant ? findModel(model.variant.backbone) : model;
  expect(hasSameLayers(described.model, whole)).toBe(true);
  expect(described.classes).toHaveLength(1000);
  expect(described.preprocessing.size).toEqual([model.size, model.size]);
  expect(
    createHash('sha256')
      .update(linesOf(networkOf(whole).tensors).join('\n'))
      .digest('hex')
      .slice(0, 16),
  ).toBe(tensors);
  if (model.variant) expect(bodyOf(model)).toEqual(bodyOf(whole));
});
