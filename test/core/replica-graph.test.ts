// The graph for several GPUs, which nothing here can run: where its nodes sit, and what each fetch reaches.

import { describe, expect, test } from 'vitest';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { programSet } from '../../src/graph/program.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { evaluateProgram, gradientsProgram, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { importGraph, walkerOf } from '../support/graphs.ts';
import { describeWith } from '../support/needs.ts';

const CARDS = [0, 1, 2].map((index) => `/device:GPU:${index}`);
const UINT8 = 4;

function lower(settings, options) {
  const spec = { ...trainingSpec({ ...DEFAULTS, size: [32, 32], optimizer: 'sgd', ...settings }, 10), replicas: 3 };
  const programs = {
    step: stepProgram(spec, 6),
    gradients: gradientsProgram(spec, 6),
    lastPart: stepProgram(spec, 6, true),
    evaluate: evaluateProgram(spec, 6),
  };
  const set = programSet(programs, spec.precision);
  return { set, ...lowerProgramSet(set, CARDS, options) };
}

describe.each([
  ['fp32', { dropout: 0.1 }, {}],
  ['mixed precision with XLA', { precision: 'mixed' }, { xla: true }],
])('resnet18 on three GPUs, in %s', (_, settings, options) => {
  const { set, nodes, programs, variables, cleared } = lower(settings, options);
  const { byName, nodeOf, reachedFrom } = walkerOf(nodes);
  const ofKind = (op, among = nodes) => among.filter((node) => node.op === op);
  const exchangesIn = (among) => {
    const sums = ofKind('NcclAllReduce', among);
    const names = new Set(sums.map(({ attr }) => attr.shared_name.s));
    return [...names].map((name) => sums.filter(({ attr }) => attr.shared_name.s === name));
  };
  const devicesOf = (among) => among.map(({ device }) => device).sort();

  test("every variable's operations sit on its card, and a step writes each card's copy", () => {
    expect(byName.size).toBe(nodes.length);
    const handles = ofKind('VarHandleOp');
    expect(new Set(handles.map(({ attr }) => attr.shared_name.s)).size).toBe(handles.length);
    const written = new Set(ofKind('AssignVariableOp', reachedFrom(programs.step.done)).map(({ input }) => input[0]));
    for (const [name, { copies }] of Object.entries(variables)) {
      expect(copies.map(({ handle }) => nodeOf(handle).device)).toEqual(CARDS);
      expect(copies.filter(({ handle }) => written.has(handle))).toHaveLength(name in set.programs.step.writes ? 3 : 0);
    }
    const users = nodes.filter(({ input }) => input[0] && nodeOf(input[0]).op === 'VarHandleOp');
    expect(users.length).toBeGreaterThan(3 * handles.length);
    expect(users.filter(({ input, device }) => nodeOf(input[0]).device !== device)).toEqual([]);
  });

  test('nothing passes from card to card but through NCCL, and the host computes nothing', () => {
    const isForeign = (node) => (input) => ![CPU, node.device].includes(nodeOf(input).device);
    expect(nodes.filter((node) => node.device !== CPU && node.input.some(isForeign(node)))).toEqual([]);
    const onHost = new Set(nodes.filter(({ device }) => device === CPU).map(({ op }) => op));
    expect(onHost).toEqual(new Set(['Placeholder', 'Bitcast', 'Reshape', 'Const', 'Identity', 'AddN', 'ConcatV2']));
  });

  test("every replica's all-reduce is reachable from the fetch, and no fetch reaches only some", () => {
    const whole = (among) => exchangesIn(among).map(devicesOf);
    // The statistics, and 43 MiB of gradients.
    expect(whole(nodes)).toEqual(Array(2 * 7).fill(CARDS));
    expect(new Set(ofKind('NcclAllReduce').map(({ attr }) => attr.num_devices.i))).toEqual(new Set([3]));
    for (const [name, { done, fetches, staged, rehearsed }] of Object.entries(programs)) {
      const expected = Array(/step|lastPart/.test(name) ? 7 : 0).fill(CARDS);
      expect(whole(reachedFrom(done)), name).toEqual(expected);
      expect(whole(reachedFrom(done, ...Object.values(fetches))), name).toEqual(expected);
      expect(whole(reachedFrom(...[staged?.stored, rehearsed].filter(Boolean))), name).toEqual([]);
    }
    const others = Object.values(variables).flatMap(({ copies, written }) => [copies[0].read, written]);
    expect(whole(reachedFrom(cleared, ...others))).toEqual([]);
  });

  test("a rehearsal makes all of every card's gradients, and changes nothing", () => {
    const rehearsal = reachedFrom(programs.step.rehearsed);
    expect(ofKind('Conv2DBackpropFilter', rehearsal)).toHaveLength(3 * 20);
    expect(ofKind('AssignVariableOp', rehearsal)).toEqual([]);
  });

  test("the last layers' gradients leave before the first layers' are made", () => {
    const sums = exchangesIn(reachedFrom(programs.step.done)).map(([sum]) => reachedFrom(sum.name));
    const lengths = sums.map((before) => ofKind('Conv2DBackpropInput', before).length).sort((a, b) => a - b);
    expect(lengths.at(-3)).toBeLessThan(lengths.at(-1) / 2);
  });

  test('images go to the cards as bytes, and no computation waits for the next ones', () => {
    const { staged, fetches, rehearsed } = programs.step;
    const coming = new Set(staged.next.flat());
    const converted = nodes.filter(({ input }) => coming.has(input[0]));
    expect(converted.map(({ op, attr }) => [op, attr.type.type])).toEqual([...coming].map(() => ['Bitcast', UINT8]));
    const receivers = nodes.filter(({ input }) => input.some((tensor) => converted.includes(nodeOf(tensor))));
    expect(new Set(devicesOf(receivers))).toEqual(new Set(CARDS));
    expect(reachedFrom(rehearsed, ...Object.values(fetches)).filter(({ name }) => coming.has(name))).toEqual([]);
  });

  describeWith(['tensorflow'], "TensorFlow's importer", () => {
    test('takes the graph, and would refuse a sum that NCCL lacks', () => {
      expect(importGraph(nodes)).toBe('');
      const [sum] = ofKind('NcclAllReduce');
      const spoiled = { ...sum, attr: { ...sum.attr, reduction: { s: 'mean' } } };
      expect(importGraph([spoiled, ...reachedFrom(sum.name).slice(1)])).toMatch(/reduction/);
    });
  });
});
