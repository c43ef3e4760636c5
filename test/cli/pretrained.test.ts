import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openHubWeights } from '../../node/host/weights/files.ts';
import { jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose, readOracle } from '../support/oracle.ts';
import { DATA, FETCHED } from '../support/paths.ts';
import { prepareRun } from '../support/prepared.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

runCommandsHere();

const env = { HF_HUB_OFFLINE: '1' };

const oracle = readOracle('pretrained');

/** The processors of the transformers library may crop a pixel further left or up than timm's, which Tandem follows. */
const toleranceOf = (id) => (id === 'timm/resnet50.a1_in1k' ? 0.0005 : 0.005);

function predictsAsPublished(id, options) {
  test(`${id} gives its own library's classes and probabilities on ImageNet's images`, async () => {
    const files = oracle.files.map((name) => join(DATA, 'imagenet-mini/images', name));
    const results = await jsonOf(['predict', id, ...files, '--batch-size', 7, '--device', 'cpu'], options);
    expect(results.map(({ file }) => file)).toEqual(files);
    if (!id.endsWith('in22k')) expect(results[0].predictions[0].label).toBe('tench');
    const [classes, probabilities] = ['classes', 'probabilities'].map(
      (key) => oracle.tensors.get(`${id}/${key}`).values,
    );
    expect(results.map(({ predictions }) => predictions[0].index)).toEqual([
      ...classes.filter((_, at) => at % 5 === 0),
    ]);
    const ours = results.flatMap(({ predictions }) => predictions.map(({ probability }) => probability));
    expectClose(ours, probabilities, { absolute: toleranceOf(id) });
  });
}

describeWith(['tensorflow', 'data', 'weights', 'thorough'], 'weights that are downloaded for this', () => {
  for (const id of oracle.repositories.filter((each) => !(each in FETCHED))) predictsAsPublished(id);
});

describeWith(['tensorflow', 'data', 'weights'], 'published weights', () => {
  for (const id of oracle.repositories.filter((each) => each in FETCHED)) predictsAsPublished(id, { env });

  test("DINOv2's features, at another size than its own, give a good head", { tags: ['thorough'] }, async () => {
    const flags = [
      '--pretrained',
      'facebook/dinov2-small',
      '--size',
      112,
      '--freeze',
      'global_pool',
      '--cache-features',
    ];
    const log = await jsonOf(['train', join(DATA, 'food-101-mini'), ...flags, '--out', scratch()], { env });
    // resnet18's reach a half at this size.
    expect(log.at(-1).valTop1).toBeGreaterThan(0.7);
  });

  test('fine-tune on Food-101 to a checkpoint that names dishes by itself', { tags: ['thorough'] }, async () => {
    const [data, out] = [join(DATA, 'food-101-mini'), scratch()];
    const flags = [
      '--pretrained',
      '--size',
      96,
      '--epochs',
      3,
      '--freeze',
      'global_pool',
      '--cache-features',
      '--out',
      out,
      '--json',
    ];
    const { stdout, stderr } = await succeeds(['train', data, ...flags], { env });
    expect(stderr).toMatch(/timm\/resnet18.a1_in1k, with a new head for these 10 classes/);
    const { valTop1, valTop5, valLoss } = JSON.parse(stdout).at(-1);
    // Chance is a tenth.
    expect(valTop1).toBeGreaterThan(0.35);

    const last = join(out, 'last.safetensors');
    const scored = await jsonOf(['eval', last, data, '--batch-size', 83]);
    expect(scored).toMatchObject({ count: 250, loss: expect.closeTo(valLoss, 4), top1: valTop1, top5: valTop5 });
    const picture = join(DATA, 'imagenet-mini/images/n01440764_tench.JPEG');
    expect((await succeeds(['predict', last, picture, '--top', 10])).stdout).toMatch(/% {2}apple_pie$/m);
  });

  test("are not loaded into another model, or scored on classes they don't have", async () => {
    const data = join(DATA, 'food-101-mini');
    await refuses(
      ['train', data, '--pretrained', 'resnet18.a1_in1k', '--model', 'resnet34'],
      /holds a resnet18, not a resnet34/,
      { env },
    );
    await refuses(
      ['eval', 'timm/resnet18.a1_in1k', data],
      /has classes that timm\/resnet18.a1_in1k does not: apple_pie/,
      { env },
    );
  });
});

describeWith(['weights'], 'the food101 recipe', () => {
  test("takes timm's ResNet-50 as its backbone, says so, and freezes only that", async () => {
    const data = scratch(await shapeFiles('', 3));
    const flags = { recipe: 'food101', size: '32', batchSize: '2', out: scratch() };
    const { plan, state, whole } = await prepareRun(data, flags);
    expect(whole.weights).toMatch("timm/resnet50.a1_in1k as the backbone, with timm's stem pool and normalisation");
    expect(plan.settings).toMatchObject({
      model: 'resnet50_food101_timm',
      freeze: 'layer3',
      std: [0.229, 0.224, 0.225],
    });
    const { tensors } = await openHubWeights('timm/resnet50.a1_in1k');
    expect(state['layer4.2.bn3.weight']).toEqual(tensors.get('layer4.2.bn3.weight').values);
    expect(state['fc_2.weight']).toHaveLength(3 * 1024);
    await expect(prepareRun(data, { ...flags, freeze: 'fc_1' })).rejects.toThrow('at its random first values');
  });
});
