import { describe, expect, test } from 'vitest';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { nodesOfKind, programSet } from '../../src/graph/program.ts';
import { initialValues } from '../../src/models/initialise.ts';
import { conv } from '../../src/models/layers.ts';
import { buildNetwork } from '../../src/models/network.ts';
import { findModel } from '../../src/models/registry.ts';
import { learningRate } from '../../src/settings/schedules.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { evaluateProgram, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { expectClose, readOracle } from '../support/oracle.ts';

const specOf = (settings) => trainingSpec({ ...DEFAULTS, size: [32, 32], ...settings }, 3);

describe('programs', () => {
  test('frozen layers get no backward pass and no update', () => {
    const step = stepProgram(specOf({ freeze: 'layer3' }), 2);
    const backward = step.nodes.filter(({ kind }) => /Gradient$/.test(kind) || kind === 'batchNorm');
    expect(new Set(backward.map(({ origin }) => origin.split('.')[0]))).toEqual(new Set(['layer4']));
    expect(nodesOfKind(step, 'convInputGradient').map(({ origin }) => origin)).not.toContain('layer4.0.conv1');
    expect(Object.keys(step.writes).filter((name) => !/(^|\/)(layer4|fc)\./.test(name))).toEqual([]);
  });

  test('a step gives back scalars alone, and evaluation writes nothing', () => {
    expect(Object.values(stepProgram(specOf({}), 2).outputs).map(({ shape }) => shape)).toEqual([[], [], []]);
    expect(evaluateProgram(specOf({}), 2).writes).toEqual({});
  });

  test('a program set survives being sent to a worker', () => {
    const set = programSet({ step: stepProgram(specOf({ dropout: 0.1 }), 2) });
    const names = (programs) => lowerProgramSet(programs, CPU).nodes.map(({ name, input }) => [name, ...input].join());
    expect(names(structuredClone(set))).toEqual(names(set));
  });

  test('for a GPU, only feeding and completion stay on the CPU', () => {
    const { nodes } = lowerProgramSet(programSet({ step: stepProgram(specOf({}), 2) }), '/device:GPU:0');
    const onCpu = new Set(nodes.filter(({ device }) => device === CPU).map(({ op }) => op));
    expect(onCpu).toEqual(new Set(['Placeholder', 'Bitcast', 'Reshape', 'Const', 'Identity']));
  });

  test.each([
    [
      { freeze: 'layer5' },
      /no layer "layer5".*Choose from: conv1, bn1, maxpool, layer1, layer2, layer3, layer4, global_pool\./,
    ],
    [{ freeze: 'layer' }, /no layer "layer"/],
    [{ freeze: 'fc' }, /leaves nothing to train/],
    [{ model: 'resnet51' }, /Did you mean "resnet50"/],
  ])('%j is refused', (settings, message) => {
    expect(() => specOf(settings)).toThrow(message);
  });

  test('a size that a model cannot take is refused with the layer', () => {
    const architecture = (x) => conv(x, 'wide', { channels: 2, kernel: 9, padding: 0 });
    expect(() => buildNetwork({ name: 'mine', size: 64, architecture }, [8, 8], {})).toThrow(
      'mine cannot take 8×8 images: in wide, a 9×9 window does not fit a 8×8 map. Try "size" 64.',
    );
  });

  test('batch norm over one value is refused', () => {
    expect(() => stepProgram(specOf({}), 1)).toThrow(/layer4.0.bn1 would see one value per channel/);
  });
});

test("first filters have He's spread, and depend on the seed", () => {
  const { tensors } = buildNetwork(findModel('resnet18'), [32, 32], { classes: 2, dropout: 0 });
  const filter = tensors.find(({ name }) => name === 'layer2.0.conv1.weight');
  const values = initialValues(filter, 1);
  const moment = (power) => values.reduce((sum, value) => sum + value ** power, 0) / values.length;
  expect(Math.sqrt(moment(2) / (2 / (9 * 128)))).toBeCloseTo(1, 1.7);
  expect(moment(4) / moment(2) ** 2).toBeCloseTo(3, 0.7);
  expect(initialValues(filter, 1)).toEqual(values);
  expect(initialValues(filter, 2)[0]).not.toBe(values[0]);
});

test.each(readOracle('training').schedules)("the schedule %j is PyTorch's", (settings, expected) => {
  const rates = expected.map((_, step) => learningRate({ ...DEFAULTS, lr: 0.1, epochs: 6, ...settings }, 4, step));
  expectClose(rates, expected, { relative: 1e-12 });
});
