import { expect, test } from 'vitest';
import { plan } from '../../src/session/plan.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import { shapeFiles } from '../support/scratch.ts';

const FILES = { ...(await shapeFiles('two/', 2, ['disc', 'ring'])), ...(await shapeFiles('three/', 2)) };

test.each(['mobilenet0.25', 'squeezenet1.1'])(
  "%s's head keeps its rows by name when a class is added",
  async (model) => {
    const settings = { model, size: 32, batchSize: 4, epochs: 1, holdOut: 0, lr: 0.001 };
    const { saved } = await trainInMemory(FILES, { data: 'two', settings: parseRecipe(settings) });
    const host = memoryHost({ ...FILES, weights: saved.best });
    const { state, training } = await plan(
      { data: 'three', settings: parseRecipe({ ...settings, init: 'weights' }) },
      host,
    );
    const trained = (await host.openWeights('weights', {})).tensors;
    const head = training.spec.network.tensors.filter(
      ({ name }) => trained.get(name).values.length < state[name].length,
    );
    expect([training.dataset.classes, head.length]).toEqual([['cross', 'disc', 'ring'], 2]);
    for (const { name, shape } of head) {
      const values = [...state[name]];
      // A filter's classes are its last axis on the device.
      const row = (label) =>
        values.filter((_, at) => label === (shape.length === 4 ? at % 3 : Math.floor((3 * at) / values.length)));
      expect([...row(1), ...row(2)]).toEqual([...trained.get(name).values]);
    }
  },
);
