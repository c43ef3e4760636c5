import { afterAll, expect, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { Samples } from '../../src/data/samples.ts';
import { classifierOf, compileEvaluator } from '../../src/inference/classifier.ts';
import { compileExplainer } from '../../src/report/activation-map.ts';
import { judge } from '../../src/report/analysis.ts';
import { evaluateBatches } from '../../src/train/evaluate.ts';
import { expectClose } from '../support/oracle.ts';
import { randomWeights, shapesDataset } from '../support/runs.ts';

const loader = { capacity: 0, load: (request) => makeBatch(request, readPicture) };
const dataset = await shapesDataset(2);
const [backend, samples, weights] = [await openWasm(), dataset.train, randomWeights(dataset)];
weights.tensors.get('fc.bias').values.set([0.5, -0.25, 0.125]);
const classifier = classifierOf(weights, { size: [64, 96], batchSize: 2 });
const { task } = classifier;
const evaluator = await compileEvaluator(backend, classifier);
afterAll(() => evaluator.compiled.dispose());

async function evaluateAlone(sample) {
  const { batch, outputs } = (await evaluateBatches(evaluator, loader, Samples.from([sample])).next()).value;
  return { pixels: batch.pixels.subarray(0, 64 * 96 * 3), logits: outputs.logits.subarray(0, 3) };
}

test('each readable image gets its own verdict', async () => {
  const shares = [];
  const given = [{ file: `${samples.at(0).file}.gone`, label: 0 }, samples.at(2), samples.at(5)];
  const { verdicts, unreadable } = await judge(task, evaluator, loader, Samples.from(given), (share) =>
    shares.push(share),
  );
  expect(unreadable.map(({ file }) => file)).toEqual([given[0].file]);
  expect(shares).toEqual([2 / 3, 1]);
  expect(verdicts).toHaveLength(2);
  for (const [place, sample] of given.slice(1).entries()) {
    const [{ index, probability }] = task.topClasses((await evaluateAlone(sample)).logits, 1);
    expect(verdicts[place]).toEqual({ ...sample, predicted: index, probability: expect.closeTo(probability, 5) });
  }
});

test('judging stops within a batch of the signal', async () => {
  const controller = new AbortController();
  const { verdicts } = await judge(task, evaluator, loader, samples, () => controller.abort(), controller.signal);
  expect(verdicts).toHaveLength(2);
});

test("an explanation has evaluation's crop and probabilities, and maps that average to the logits", async () => {
  const seen = {};
  const watched = {
    async compile(set) {
      const compiled = await backend.compile(set);
      const run = compiled.run.bind(compiled);
      compiled.run = async (...given) => {
        const outputs = await run(...given);
        seen.map ??= outputs.map;
        return outputs;
      };
      return compiled;
    },
  };
  const explainer = await compileExplainer(watched, classifier);
  const { predictions, view, maps } = await explainer.explain(await readPicture(samples.at(3).file), 2);
  explainer.dispose();
  const { pixels, logits } = await evaluateAlone(samples.at(3));
  expect(view).toEqual({ height: 64, width: 96, data: pixels });
  expect(predictions).toEqual(
    task
      .topClasses(logits, 2)
      .map(({ index, probability }) => ({ index, probability: expect.closeTo(probability, 5) })),
  );
  for (const [place, { index }] of predictions.entries()) {
    const row = weights.tensors.get('fc.weight').values.slice(512 * index, 512 * (index + 1));
    const evidence = Float32Array.from({ length: 6 }, (_, at) =>
      row.reduce((sum, weight, channel) => sum + weight * seen.map[512 * at + channel], 0),
    );
    const mean = evidence.reduce((a, b) => a + b) / 6;
    expect(mean + weights.tensors.get('fc.bias').values[index]).toBeCloseTo(logits[index], 4);
    const [least, greatest] = [Math.min(...evidence), Math.max(...evidence)];
    expect(maps[place]).toMatchObject({ height: 2, width: 3 });
    const expected = evidence.map((value) => (value - least) / (greatest - least));
    expectClose(maps[place].values, expected, { absolute: 1e-6 }, 'map');
  }
});
