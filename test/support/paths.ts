import { resolve } from 'node:path';

export const ROOT = resolve(import.meta.dirname, '..', '..');
export const LAUNCHER = resolve(ROOT, 'dist/cli/launcher.cjs');
export const DATA = resolve(process.env.TANDEM_TEST_DATA ?? resolve(ROOT, '../shared/data'));

export const OF_TIMM = ['config.json', 'model.safetensors'];
const OF_TRANSFORMERS = [...OF_TIMM, 'preprocessor_config.json'];

/** The files that are fetched from the hub before the tests run. */
export const FETCHED = {
  'timm/resnet18.a1_in1k': OF_TIMM,
  'timm/vit_small_patch14_dinov2.lvd142m': OF_TIMM,
  'timm/resnet50.a1_in1k': OF_TIMM,
  'microsoft/resnet-50': OF_TRANSFORMERS,
  'facebook/dinov2-small': OF_TRANSFORMERS,
};
