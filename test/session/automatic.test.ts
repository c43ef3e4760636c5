// The automatic plan and the probe, on the host that lives in memory. Its hub has a MobileNet of random weights.

import { describe, expect, test } from 'vitest';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import { dryRun, plan } from '../../src/session/plan.ts';
import { run } from '../../src/session/run.ts';
import { outOfFoldAmong } from '../../src/session/trained.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { checkpointOf, planRun } from '../../src/train/run/run.ts';
import { UserError } from '../../src/util/errors.ts';
import { AS_FLAGS, inWords } from '../../src/util/wording.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import { expectSameTensors, shapesDataset } from '../support/runs.ts';
import { shapeFiles } from '../support/scratch.ts';

const HUB = 'timm/mobilenetv3_large_100.ra_in1k';

async function weightsOf(model, scale) {
  const made = planRun(resolveSettings({ model, size: [32, 32] }, 6), await shapesDataset(2));
  for (const { name, role } of made.plan.spec.network.tensors)
    if (scale && role === 'filter') made.state[name] = made.state[name].map((value) => scale * Math.sign(value));
  return checkpointOf(made.plan, made.state);
}

const FILES = { ...(await shapeFiles('shapes/', 6)), [HUB]: await weightsOf('mobilenetv3_large_100') };
const asking = (settings, more) => ({ data: 'shapes', settings: parseRecipe({ size: 32, ...settings }), ...more });
const said = ({ messages }) => messages.map(({ text }) => inWords(text, AS_FLAGS)).join('\n');
const bestOf = ({ saved }) => decodeCheckpoint(saved.best, 'best');
const whole = await trainInMemory(FILES, asking());

describe('a request without a model', () => {
  test('tells its plan, fits a head on all images, and scores each while it is held out', () => {
    expect(said(whole)).toMatch(
      /MobileNetV3 at 32×32.*licence Apache-2.0, already downloaded.*all 18 training.*about \d/s,
    );
    expect(whole.plan).toMatchObject({
      settings: { pretrained: HUB, probe: true, epochs: 0, cropMode: 'squash' },
      origins: { model: 'plan', size: 'request' },
      data: { train: 18, val: 0 },
    });
    expect(whole.events.at(-1)).toMatchObject({
      isFinished: true,
      progress: { log: [{ epoch: 0, isCrossValidated: true, valCount: 18, temperature: expect.any(Number) }] },
    });
  });

  test('keeps the predictions that gave its score, for the images under any name', async () => {
    const host = memoryHost(await shapeFiles('moved/', 7));
    const dataset = await host.openData('moved');
    const stored = await outOfFoldAmong(dataset.train, dataset, bestOf(whole), host);
    const hits = stored.filter(({ logits, label }) => logits.indexOf(Math.max(...logits)) === label);
    expect([stored.length, hits.length / 18]).toEqual([18, whole.last.training.progress.log[0].valTop1]);
  });

  test('is repeated by its settings as a recipe', async () => {
    const files = { ...FILES, 'args.json': JSON.stringify(whole.plan.settings) };
    const again = await trainInMemory(files, { data: 'shapes', recipe: 'args.json', settings: {} });
    expect(said(again)).toBe('');
    expectSameTensors(bestOf(again), bestOf(whole));
  });

  test('has saved its plan before any work, and --resume auto goes on with that', async () => {
    const host = memoryHost(FILES);
    for await (const event of run(await plan(asking(), host), host)) if (event.type === 'saved') break;
    const resumed = await trainInMemory({ ...FILES, auto: host.saved.last }, asking({}, { resume: 'auto', time: 1 }));
    expect(said(resumed)).toBe('');
    expectSameTensors(bestOf(resumed), bestOf(whole));
  });

  test('stops among its features, and resumes with those that it has', async () => {
    const [host, halt] = [memoryHost(FILES), new AbortController()];
    for await (const event of run(await plan(asking(), host), host, halt))
      if (event.type === 'features' && event.done >= 8) halt.abort();
    expect(host.saved.best).toBeUndefined();
    const resumed = await trainInMemory({ ...FILES, last: host.saved.last }, { resume: 'last', settings: {} });
    expect(resumed.events.find(({ type }) => type === 'features').total).toBe(10);
    expectSameTensors(bestOf(resumed), bestOf(whole));
    expectSameTensors(resumed.last, whole.last);
  });

  test('with epochs, fine-tunes from the head, and resumes between the two to the same weights', async () => {
    const request = asking({ epochs: 1, flip: 0 });
    const straight = await trainInMemory(FILES, request);
    expect(straight.last.training.progress.log).toMatchObject(
      [0, 1].map((epoch) => ({ epoch, valCount: 3, temperature: expect.any(Number) })),
    );
    const [host, halt] = [memoryHost(FILES), new AbortController()];
    for await (const event of run(await plan(request, host), host, halt)) if (event.type === 'epoch') halt.abort();
    expectSameTensors(
      (await trainInMemory({ ...FILES, last: host.saved.last }, { resume: 'last', settings: {} })).last,
      straight.last,
    );
  });

  test('counts a rare class as much as a common one', async () => {
    const files = { ...FILES, ...(await shapeFiles('shapes/', 14, ['disc'])) };
    expect((await plan(asking(), memoryHost(files))).plan.settings.classWeights).toBe('balanced');
  });

  test('weighs the classes of the head where the steps would draw them evenly', { tags: ['thorough'] }, async () => {
    const files = { ...FILES, ...(await shapeFiles('shapes/', 14, ['disc'])) };
    const [weighted, drawn] = [
      await trainInMemory(files, asking()),
      await trainInMemory(files, asking({ sampling: 'balanced' })),
    ];
    expectSameTensors(bestOf(drawn), bestOf(weighted));
  });

  test('once finished, keeps its files when it is resumed, and is not fine-tuned blindly', async () => {
    const files = { ...FILES, last: whole.saved.last };
    const host = memoryHost(files);
    for await (const _ of run(await plan({ resume: 'last', settings: {} }, host), host));
    expect(host.saved).toEqual({});
    await expect(plan({ resume: 'last', settings: { epochs: 2 } }, host)).rejects.toThrow('Start a new run with');
  });

  test('gives weights whose next head is scored only on images that are new to them', async () => {
    const files = { ...(await shapeFiles('shapes/', 8)), 'first.safetensors': whole.saved.best };
    const { last } = await trainInMemory(
      files,
      asking({ init: 'first.safetensors', probe: true, epochs: 0, holdOut: 0 }),
    );
    expect(last.training.progress.log).toMatchObject([{ isCrossValidated: true, valCount: 6 }]);
  });

  test('with a test split, chooses between the head and its epochs on a hold-out', async () => {
    const files = {
      [HUB]: FILES[HUB],
      ...(await shapeFiles('shapes/train/', 5)),
      'shapes/test/disc/0.png': FILES['shapes/disc/5.png'],
    };
    const dataOf = async (settings) => (await plan(asking(settings), memoryHost(files))).plan.data;
    expect(await dataOf({ epochs: 1 })).toMatchObject({ train: 12, val: 3, isHeldOut: true });
    expect(await dataOf({ patience: 2 })).toMatchObject({ train: 15, val: 1, split: { isTest: true } });
  });

  test('downloads nothing in a dry run, and says how much it would', async () => {
    const host = { ...memoryHost(await shapeFiles('shapes/', 2)), openWeights: undefined };
    await dryRun(asking(), host);
    expect(said(host)).toContain('a download of 22 MB');
  });

  const offline = (files) => {
    const host = memoryHost(files);
    const openWeights = (id, ...rest) =>
      id in files ? host.openWeights(id, ...rest) : Promise.reject(new UserError('download-failed', 'No network.'));
    const openMachine = async () => ({ ...(await host.openMachine()), memory: 1e10 });
    return { ...host, openWeights, openMachine };
  };

  test('without a network, takes the weights that it has and says so', async () => {
    const host = offline(FILES);
    expect((await plan(asking(), host)).plan.settings.pretrained).toBe(HUB);
    expect(said(host)).toMatch(/ConvNeXt-T.*MobileNetV3.*No network\. So the plan takes weights that are already/s);
  });

  test('without any weights, stops and names the way to random ones', async () => {
    const error = await plan(asking(), offline(await shapeFiles('shapes/', 2))).catch((thrown) => thrown);
    expect(inWords(error.text, AS_FLAGS)).toMatch(/No network\..*--no-pretrained/s);
  });

  test('is refused for ImageNet, with the recipes', async () => {
    const image = FILES['shapes/disc/0.png'];
    const files = Object.fromEntries(IMAGENET_CLASSES.map((name) => [`shapes/${name}/0.png`, image]));
    await expect(plan(asking(), memoryHost(files))).rejects.toThrow(/is ImageNet.*rsb-a3/);
  });
});

describe('the plan is off', () => {
  test('with a setting that assumes a model, and one line says so', async () => {
    const host = memoryHost(FILES);
    expect((await plan(asking({ lr: 0.01 }), host)).plan.settings).toMatchObject({
      model: 'resnet18',
      pretrained: false,
      probe: false,
    });
    expect(said(host)).toBe(
      '--lr assumes a model, so the automatic plan is off: this trains resnet18 from random weights.',
    );
  });

  test.each([{ model: 'resnet18' }, { pretrained: false }, { lr: 0.01 }])(
    'with %j, which then takes no time limit',
    async (settings) => {
      await expect(plan(asking(settings, { time: 60 }), memoryHost(FILES))).rejects.toThrow(
        "is the automatic plan's limit",
      );
    },
  );

  test('for a scheduler whose line began an ordinary run', async () => {
    const { saved } = await trainInMemory(FILES, asking({ epochs: 2, pretrained: false }, { stopAfter: 1 }));
    const { plan: made } = await plan(
      asking({ epochs: 2 }, { resume: 'auto' }),
      memoryHost({ ...FILES, auto: saved.last }),
    );
    expect(made).toMatchObject({ action: 'resume', settings: { model: 'resnet18', probe: false } });
  });
});

test.each([
  [0.25, 0.001],
  [0.02, 0.0001],
])('filters of size %d are fine-tuned at a learning rate of %d', async (scale, lr) => {
  const host = memoryHost({ ...FILES, 'first.safetensors': await weightsOf('mobilenet0.25', scale) });
  expect((await plan(asking({ init: 'first.safetensors' }), host)).plan.settings).toMatchObject({
    lr,
    normWarmup: true,
  });
});

test.each([
  [{ model: 'resnet18', epochs: 0 }, 'would train nothing'],
  [{ model: 'squeezenet1.1', size: 64, probe: true }, 'ends in a linear layer'],
  [{ model: 'resnet18', probe: true, loss: 'binary' }, 'the cross-entropy loss'],
])('%j is refused', async (settings, message) => {
  await expect(plan(asking(settings), memoryHost(FILES))).rejects.toThrow(message);
});
