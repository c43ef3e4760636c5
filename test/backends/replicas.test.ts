// Several replicas on the one CPU device, which share all of their code with several GPUs but the sum itself.

import koffi from 'koffi';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { compileSession } from '../../node/host/backends/tensorflow/session.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { add } from '../../src/graph/expression.ts';
import { nodesOfKind, programSet } from '../../src/graph/program.ts';
import { initialValues } from '../../src/models/initialise.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import {
  applyProgram,
  evaluateProgram,
  gradientsProgram,
  stepInputs,
  stepProgram,
} from '../../src/train/programs/programs.ts';
import { startSyntheticRun } from '../../src/train/synthetic.ts';
import { runTrial, TRIAL_TOLERANCES, trialError } from '../../src/train/trial.ts';
import { UserError } from '../../src/util/errors.ts';
import { mapValues } from '../../src/util/records.ts';
import { succeeds } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { batchOf, specOf } from '../support/small-models.ts';

const BATCH = 6;

async function start(spec, programs, options) {
  const real = loadBinding(installedRuntime());
  const watched = ['runSavedModel', 'createTensor'].map((name) => [name, { value: vi.fn(real[name]) }]);
  const binding = Object.create(real, Object.fromEntries(watched));
  const set = programSet(programs);
  const compiled = await compileSession(binding, set, Array(spec.replicas).fill(CPU), options);
  onTestFinished(() => compiled.dispose());
  await compiled.writeState(
    Object.fromEntries(spec.network.tensors.map((each) => [each.name, initialValues(each, 1)])),
  );
  return { compiled, binding, state: () => compiled.readState(Object.keys(set.state)) };
}

const inputsAt = (spec, step, batch = batchOf(spec, step, BATCH)) =>
  stepInputs(spec, batch, { seed: 0, step, rate: 0.01 });

function expectAllClose(actual, expected) {
  for (const name of Object.keys(expected)) expectClose(actual[name], expected[name], { absolute: 1e-5 }, name);
}

const halfOf = (inputs, index) =>
  mapValues(inputs, (x) => (x.length > 1 ? x.subarray((index * x.length) / 2, ((index + 1) * x.length) / 2) : x));

const shared = (name, replicas, settings) => ({ ...specOf(name, { optimizer: 'sgd', ...settings }), replicas });

describeWith(['tensorflow'], 'replicas', () => {
  test.each([2, 3])('%i train and evaluate as one does, dropout included', async (count) => {
    const results = [];
    for (const replicas of [1, count]) {
      const spec = shared('linear', replicas, { dropout: 0.3 });
      const evaluate = evaluateProgram({ ...spec, cacheFeatures: true }, BATCH);
      const { compiled, state } = await start(spec, { step: stepProgram(spec, BATCH), evaluate });
      const outputs = [];
      for (let step = 0; step < 10; step++) outputs.push(await compiled.run('step', inputsAt(spec, step)));
      results.push([...outputs, await compiled.run('evaluate', inputsAt(spec, 10)), await state()]);
    }
    for (const [index, expected] of results[0].entries()) expectAllClose(results[1][index], expected);
  });

  test('with batch norm, gradients are the sum of the halves and statistics their mean, on both replicas', async () => {
    const [one, two] = [shared('basic', 1), shared('basic', 2)];
    const inputs = inputsAt(two, 0);
    const half = (index) => halfOf(inputs, index);
    const alone = [];
    for (const index of [0, 1]) {
      const { compiled, state } = await start(one, { gradients: gradientsProgram(one, BATCH / 2) });
      await compiled.run('gradients', half(index));
      alone.push(await state());
    }
    const { compiled, state } = await start(two, {
      step: stepProgram(two, BATCH),
      evaluate: evaluateProgram(two, BATCH),
    });
    await compiled.run('step', inputs);
    const together = (values, name) => values.map((x, i) => (x + alone[1][name][i]) / (/^gradient/.test(name) ? 1 : 2));
    const applying = await start(one, { gradients: gradientsProgram(one, BATCH / 2), apply: applyProgram(one) });
    await applying.compiled.writeState(mapValues(alone[0], together));
    await applying.compiled.run('apply', inputs);
    expectAllClose(await applying.state(), await state());

    const pixels = Uint8Array.from([...half(0).pixels, ...half(0).pixels]);
    const { logits } = await compiled.run('evaluate', { ...inputs, pixels });
    expect(logits.slice(logits.length / 2)).toEqual(logits.slice(0, logits.length / 2));
  });

  test('that accumulate sum only in the last part, and end as if they had summed in each', async () => {
    const [one, two] = [shared('basic', 1), shared('basic', 2)];
    const parts = [0, 1, 2].map((part) => inputsAt(two, part));
    const programs = { gradients: gradientsProgram(two, BATCH), lastPart: stepProgram(two, BATCH, true) };
    expect(nodesOfKind(programs.gradients, 'sumReplicas')).toEqual([]);
    const { compiled, state } = await start(two, programs);
    for (const [part, inputs] of parts.entries()) await compiled.run(part < 2 ? 'gradients' : 'lastPart', inputs);

    const alone = await start(one, { gradients: gradientsProgram(one, BATCH / 2), apply: applyProgram(one) });
    for (const inputs of parts) {
      const [before, after] = [await alone.state(), []];
      for (const index of [0, 1]) {
        await alone.compiled.writeState(before);
        await alone.compiled.run('gradients', halfOf(inputs, index));
        after.push(await alone.state());
      }
      const together = (values, name) =>
        values.map((x, i) =>
          /^gradient/.test(name) ? x + after[1][name][i] - before[name][i] : (x + after[1][name][i]) / 2,
        );
      await alone.compiled.writeState(mapValues(after[0], together));
    }
    await alone.compiled.run('apply', parts[2]);
    expectAllClose(await state(), await alone.state());
  });

  test('a program with no samples writes on every replica, and answers from the first', async () => {
    const [writing, summing] = [new ProgramBuilder(), new ProgramBuilder()];
    const before = writing.state('x', [2]);
    writing.write('x', add(before, writing.input('more', [2])));
    const programs = {
      write: writing.finish({ before }),
      sum: summing.finish({ sum: summing.sumReplicas([summing.state('x', [2])])[0] }),
    };
    const compiled = await (await openTensorFlow(installedRuntime(), ['cpu', 'cpu', 'cpu'])).compile(
      programSet(programs),
    );
    onTestFinished(() => compiled.dispose());
    await compiled.writeState({ x: Float32Array.of(1, 2) });
    expect(await compiled.run('write', { more: Float32Array.of(10, 20) })).toEqual({ before: Float32Array.of(1, 2) });
    expect(await compiled.run('sum', {})).toEqual({ sum: Float32Array.of(33, 66) });
  });

  test('a benchmark divides its batch as training does', async () => {
    const run = vi.fn(async () => ({ loss: [0] }));
    const backend = { replicas: 2, compile: async () => ({ run, writeState() {} }) };
    const settings = { ...DEFAULTS, model: 'mobilenet0.25', size: [32, 32], batchSize: 7, accumulate: 2 };
    await (await startSyntheticRun(backend, settings)).time(1);
    expect(run.mock.calls.map(([name, { labels }]) => `${name} ${labels.length}`).join()).toBe('step 4,lastPart 4');
  });

  test('a back end refuses programs for another number of replicas', async () => {
    const set = programSet({ step: stepProgram(shared('linear', 2), BATCH) });
    await expect((await openWasm()).compile(set)).rejects.toThrow('Several devices need { backend: "tensorflow" }');
    await expect((await openTensorFlow(installedRuntime(), 'cpu')).compile(set)).rejects.toThrow('2 replicas, not 1');
  });
});

describeWith(['tensorflow'], 'staging', () => {
  // At 5×7, a replica's images neither begin nor end on a whole word.
  test.each([
    [1, [16, 16]],
    [2, [16, 16]],
    [2, [5, 7]],
  ])(
    'on %i at %j changes no result, whatever was promised, and saves a call where that holds',
    async (replicas, size) => {
      const spec = shared('linear', replicas, { size });
      const programs = { step: stepProgram(spec, BATCH), evaluate: evaluateProgram(spec, BATCH) };
      const [plain, staged] = [await start(spec, programs), await start(spec, programs, { stages: true })];
      const inputs = Array.from({ length: 8 }, (_, step) => {
        const { pixels, ...rest } = inputsAt(spec, step);
        const inShared = new Uint8Array(new SharedArrayBuffer(pixels.length + 64), 12 * (step % 5), pixels.length);
        inShared.set(pixels);
        return { ...rest, pixels: inShared };
      });
      const tooShort = { pixels: new Uint8Array(4) };
      const promises = [inputs[1], inputs[2], inputs[7], undefined, tooShort, inputs[6], {}, undefined];
      const calls = [];
      for (const [step, ahead] of promises.entries()) {
        const expected = await plain.compiled.run('step', inputs[step]);
        staged.binding.runSavedModel.mockClear();
        expect(await staged.compiled.run('step', inputs[step], ahead)).toEqual(expected);
        calls.push(staged.binding.runSavedModel.mock.calls.length);
        inputs[step].pixels.fill(0);
        const other = inputsAt(spec, 20 + step);
        expect(await staged.compiled.run('evaluate', other)).toEqual(await plain.compiled.run('evaluate', other));
      }
      expect(await staged.state()).toEqual(await plain.state());
      // Replicas rehearse their first step.
      expect(calls).toEqual([1 + replicas, 1, 1, 2, 2, 2, 1, 2]);
      const bulk = staged.binding.createTensor.mock.calls
        .map(([, , words]) => words)
        .filter(({ length }) => length > 300);
      const pictures = bulk.filter(({ buffer }) => buffer instanceof SharedArrayBuffer);
      if (size[0] === 16) expect(new Set(pictures.map((words) => koffi.address(words) % 64n))).toEqual(new Set([0n]));
    },
  );
});

// TensorFlow waits ten seconds for memory to come free.
describeWith(['tensorflow', 'thorough'], 'running out of memory', () => {
  test.each([false, true])('gives advice, with xla %s', async (xla) => {
    const builder = new ProgramBuilder();
    const huge = builder.map(builder.input('x', []), [2 ** 24, 2 ** 23]);
    builder.write('y', add(builder.state('y', []), 1));
    const set = programSet({ step: builder.finish({ huge }) });
    const compiled = await (await openTensorFlow(installedRuntime(), 'cpu', 'compiled', { xla })).compile(set);
    onTestFinished(() => compiled.dispose());
    const error = await compiled.run('step', { x: Float32Array.of(1) }).catch((thrown) => thrown);
    expect(error.message).toMatch(
      /^The device ran out of memory\..*\n +"accumulate".*\n +\{ precision: "mixed" \}.*\n.*"size"$/,
    );
    expect(error).toBeInstanceOf(UserError);
  });
});

describeWith(['tensorflow'], "the self-test's trial", () => {
  const options = { precision: 'fp32', hasBatchNorm: false };
  const open = (device) => openTensorFlow(installedRuntime(), device, 'compiled', { stages: true });
  const spoiled = (backend, spoil) => ({
    ...backend,
    async compile(set) {
      const compiled = await backend.compile(set);
      const run = compiled.run.bind(compiled);
      return Object.assign(compiled, { run: (name, inputs) => run(name, name === 'step' ? spoil(inputs) : inputs) });
    },
  });

  test('passes three replicas, and notices gradients that are averaged twice or images that are stale', async () => {
    const [reference, three] = [await runTrial(await open('cpu'), options), await open(['cpu', 'cpu', 'cpu'])];
    await runRealKernels(three);
    expect(trialError(await runTrial(three, options), reference)).toBeLessThan(TRIAL_TOLERANCES.fp32);
    const first = {};
    for (const spoil of [
      (inputs) => ({ ...inputs, share: inputs.share.map((share) => share / 3) }),
      (inputs) => ({ ...inputs, pixels: Object.assign(first, { pixels: inputs.pixels, ...first }).pixels }),
    ]) {
      expect(trialError(await runTrial(spoiled(three, spoil), options), reference)).toBeGreaterThan(
        TRIAL_TOLERANCES.mixed,
      );
    }
    expect(trialError({ ...reference, logits: reference.logits.with(0, Number.NaN) }, reference)).toBeNaN();
  });
});

describeWith(['tensorflow', 'thorough'], 'tandem doctor --self-test', () => {
  test('finds that every way agrees', { timeout: 600_000 }, async () => {
    const { stdout } = await succeeds(['doctor', '--self-test']);
    expect(stdout).toMatch(/^ok +--device \S+ +--xla +mixed .*All agree/ms);
  });
});
