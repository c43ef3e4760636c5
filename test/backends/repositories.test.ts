// Repositories as timm and the transformers library write them, against what those compute from the same files.

import { expect, onTestFinished, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { openWeights } from '../../node/host/weights/files.ts';
import { resizedSides } from '../../src/augment/crops.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { openRepository } from '../../src/checkpoint/repository.ts';
import { fitWeights } from '../../src/checkpoint/weights.ts';
import { exportModel, trainedModel } from '../../src/export/export.ts';
import { programSet } from '../../src/graph/program.ts';
import { classifierOf } from '../../src/inference/classifier.ts';
import { headTensors } from '../../src/models/network.ts';
import { findModel, modelFor } from '../../src/models/registry.ts';
import { evaluateProgram } from '../../src/train/programs/programs.ts';
import { mapValues } from '../../src/util/records.ts';
import { jsonIn } from '../support/exports.ts';
import { specFor } from '../support/families.ts';
import { expectClose } from '../support/oracle.ts';
import { describeConfig, PUBLISHED, publishedFiles, repositoryOf } from '../support/repositories.ts';
import { scratch } from '../support/scratch.ts';
import { batchOf } from '../support/small-models.ts';

const wasm = await openWasm(1);
const open = (name, prefix) => openRepository(repositoryOf(publishedFiles(name, prefix)));

async function outputsOf(weights, settings) {
  const model = findModel(weights.model);
  const spec = specFor(model, { ...settings, cacheFeatures: true });
  const { network } = spec;
  const compiled = await wasm.compile(
    programSet({ main: evaluateProgram(spec, PUBLISHED.batch) }, 'fp32', network.tensors),
  );
  onTestFinished(() => compiled.dispose());
  await compiled.writeState(
    fitWeights(weights, model, network.tensors, weights.isBackbone ? headTensors(network) : []),
  );
  return compiled.run('main', batchOf(spec, 0, PUBLISHED.batch));
}

const expectTheirs = (actual, name) => expectClose(actual, PUBLISHED.tensors.get(name).values, { relative: 2e-5 });

test.each(Object.entries(PUBLISHED.repositories))('%s gives their outputs', async (name, { size }) => {
  const weights = await open(name);
  expect(weights.classes?.length).toBe(/without a head/.test(name) ? undefined : 7);
  const { logits, features } = await outputsOf(weights, { size });
  expectTheirs(weights.isBackbone ? features : logits, name);
});

test.each(['smaller', 'larger', 'turned'])(
  'positions that a program resamples for a %s grid are the same',
  async (kind) => {
    const name = `timm, on a ${kind} grid`;
    const weights = await open(name);
    const { logits } = await outputsOf(weights, {
      size: PUBLISHED.repositories[name].size,
      evalSize: weights.preprocessing.size,
    });
    expectTheirs(logits, name);
  },
);

test.each(['module.', '_orig_mod.', 'module._orig_mod.'])('names may begin with %s', async (prefix) => {
  const name = 'timm, with model_args';
  expect((await open(name, prefix)).tensors).toEqual((await open(name)).tensors);
});

test.each([
  ['transformers, ViT', { cropMode: 'squash', interpolation: 'bilinear', std: [0.5, 0.5, 0.5] }, [16, 16]],
  ['transformers, DINOv2', { cropMode: 'center', interpolation: 'bicubic', size: [16, 16] }, [19, 19]],
  ['transformers, ResNet', { cropMode: 'center', size: [32, 32] }, [36, 36]],
])("%s has its processor's preprocessing", async (name, expected, resized) => {
  const { preprocessing, classes } = await open(name);
  expect(preprocessing).toMatchObject(expected);
  expect([resizedSides(preprocessing), classes[6]]).toEqual([resized, 'class 6']);
});

test("arguments are part of a model's name, and timm's export gives them back", async () => {
  const weights = await open('timm, pooled by the mean');
  const name = 'vit_tiny_patch16_224@depth=2,embed_dim=16,global_pool=avg,num_heads=2,patch_size=4';
  expect([weights.model, modelFor('vit_tiny_patch16_224', weights.model).name]).toEqual([name, name]);
  const { files } = await exportModel(trainedModel(classifierOf(weights, { size: [8, 12] })), 'timm');
  expect(jsonIn(files, 'config.json')).toMatchObject({
    architecture: 'vit_tiny_patch16_224',
    model_args: { depth: 2, embed_dim: 16, global_pool: 'avg', num_heads: 2, patch_size: 4, img_size: [8, 12] },
  });
  const back = await openRepository(repositoryOf(Object.fromEntries(files)));
  expect([back.model, back.tensors.get('pos_embed').shape]).toEqual([name, [1, 7, 16]]);
  expect(decodeCheckpoint(files.get('model.safetensors'), 'it').isOwnModel).toBe(false);
});

test('weights without a head do not classify', async () => {
  const weights = await open('timm, without a head');
  expect(() => classifierOf(weights, {}, () => {})).toThrow(/has no classifier.*Train one first/);
  const bare = { source: 'it', tensors: weights.tensors };
  expect(() => classifierOf(bare, { model: weights.model, size: [16, 16] }, () => {})).toThrow(/has no classifier/);
});

test.each([
  [{ architecture: 'resnet18', global_pool: 'max' }, /resnet18 has no argument "global_pool"/],
  [{ architecture: 'resnet18', model_args: { output_stride: 16 } }, /no argument "output_stride"/],
  [{ architecture: 'resnet18', model_args: { in_chans: 1 } }, /model_args.in_chans/],
  [{ architecture: 'vit_tiny_patch16_224', model_args: { global_pool: 'map' } }, /cannot take global_pool "map"/],
  [{ architecture: 'vit_tiny_patch16_224', model_args: { depth: 1e9 } }, /cannot take depth 1000000000/],
  [{ architecture: 'efficientnet_b0', model_args: { act_layer: 'gelu' } }, /no argument "act_layer"/],
  [{ architecture: 'vit_tiny_patch16_224', model_args: { num_heads: 5 } }, /cannot take num_heads 5/],
  [{ model_type: 'swin' }, /model_type/],
  [{ model_type: 'dinov2', use_swiglu_ffn: true }, /use_swiglu_ffn/],
  [{ model_type: 'resnet', downsample_in_bottleneck: true }, /downsample_in_bottleneck/],
  [{ model_type: 'resnet', depths: [1, 1, 1, 1] }, /bottleneck blocks in depths of 1, 1, 1, 1/],
])('%j would compute something else, and is refused', async (config, reason) => {
  await expect(describeConfig(config)).rejects.toThrow(
    /^owner\/model is not a model that Tandem can use \(config.json/,
  );
  await expect(describeConfig(config)).rejects.toThrow(reason);
});

test.each([
  ['inception_v3', { aux_logits: false }, ''],
  ['resnet50', { output_stride: 32, global_pool: 'fast', drop_rate: 0.1 }, ''],
  ['convnext_tiny', { norm_eps: null, act_layer: 'gelu' }, ''],
  ['vit_tiny_patch16_224', { patch_size: [8, 8], act_layer: 'gelu' }, '@patch_size=8'],
  ['vit_tiny_patch16_224', { class_token: false, global_pool: '' }, '@class_token=false,fc_norm=false,global_pool=avg'],
])('%s takes %j', async (architecture, model_args, changed) => {
  const { model, withTensors } = await describeConfig({ architecture, model_args });
  expect({ model, ...withTensors(new Map([['norm.weight', {}]])) }.model).toBe(architecture + changed);
});

const onDisk = (files) =>
  scratch(mapValues(files, (content) => (content instanceof Uint8Array ? content : JSON.stringify(content))));

test('a folder opens as its repository does', async () => {
  const name = 'transformers, DINOv2 with registers';
  expect({ ...(await openWeights(onDisk(publishedFiles(name)))), source: '' }).toEqual({
    ...(await open(name)),
    source: '',
  });
});

test('with only a pickle, the message says how to convert it', async () => {
  const files = { 'config.json': { architecture: 'resnet18' }, 'pytorch_model.bin': Uint8Array.of(0x80, 2) };
  const advice = /pickle.*python -c .*weights_only=True.*save_file.*pytorch_model.bin'?$/s;
  await expect(openRepository(repositoryOf(files))).rejects.toThrow(advice);
  await expect(openWeights(onDisk(files))).rejects.toThrow(advice);
  await expect(openWeights(scratch({ 'group1-shard1of1.bin': '' }))).rejects.toThrow('holds no checkpoint');
});
