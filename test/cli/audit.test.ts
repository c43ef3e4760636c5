// `tandem audit` and `tandem embed`, and the same in the library.

import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import sharp from 'sharp';
import { beforeAll, expect, test } from 'vitest';
import { audit, embed } from '../../dist/node/library/index.js';
import { openDataset } from '../../node/host/data/datasets.ts';
import { hubFile } from '../../node/host/weights/hub.ts';
import { decodeNpy } from '../../src/checkpoint/npy.ts';
import { decodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { dot } from '../../src/util/vectors.ts';
import { checkpointAt, jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

runCommandsHere();

const BACKBONE = 'timm/resnet18.a1_in1k';
const CLASSES = { crazing: 'crazing', patches: 'patches', scratches: '=<b>scratches' };

function steel(name, index) {
  const folder = join(DATA, 'neu-steel-mini/train', name);
  return readFileSync(join(folder, readdirSync(folder).sort()[index]));
}

describeWith(['tensorflow', 'data', 'weights'], 'on steel with faults planted', () => {
  let data = '';
  beforeAll(async () => {
    const files = {};
    for (const [name, label] of Object.entries(CLASSES))
      for (let index = 0; index < 14; index++)
        files[`${index < 12 ? 'train' : 'val'}/${label}/${index}.jpg`] = steel(name, index);
    files['train/patches/swapped.jpg'] = steel('scratches', 20);
    files['train/patches/small.jpg'] = await sharp(steel('patches', 0)).resize(120).jpeg({ quality: 60 }).toBuffer();
    files['train/crazing/leaked.png'] = await sharp(steel('crazing', 13)).flop().png().toBuffer();
    files['train/crazing/blank.png'] = await sharp(Buffer.alloc(300, 90), {
      raw: { width: 10, height: 10, channels: 3 },
    })
      .png()
      .toBuffer();
    data = scratch(files);
  });

  test('audit finds each, shows names as text, and writes a list without them', async () => {
    const [page, list] = ['audit.html', 'list.csv'].map((name) => join(scratch(), name));
    const found = await jsonOf([
      'audit',
      data,
      '--backbone',
      BACKBONE,
      '--size',
      96,
      '--report',
      page,
      '--corrected',
      list,
    ]);
    const short = (file) => relative(data, file);
    expect(found.labels[0]).toMatchObject({
      file: join(data, 'train/patches/swapped.jpg'),
      label: 'patches',
      suggested: '=<b>scratches',
    });
    expect(found.duplicates.map((files) => files.map(short))).toEqual([
      ['train/crazing/leaked.png', 'val/crazing/13.jpg'],
      ['train/patches/0.jpg', 'train/patches/small.jpg'],
    ]);
    expect(found.outliers[0]).toEqual({ file: join(data, 'train/crazing/blank.png'), score: 1 });
    expect(readFileSync(page, 'utf8')).toContain('patches → =&lt;b&gt;scratches');
    expect(readFileSync(page, 'utf8')).not.toContain('<b>');
    const { train, val, classes } = await openDataset(list);
    expect(classes).toContain('=<b>scratches');
    expect([train.length, val.length]).toEqual([37, 6]);
    expect([...train].map(({ file }) => short(file)).filter((name) => /blank|leaked|patches.0/.test(name))).toEqual([]);
    expect(await audit(data, { backbone: BACKBONE, size: 96 })).toEqual({ ...found, warnings: [] });
  });

  test("a probe leaves out a validation image's near copy, and gives two others one fold", async () => {
    const out = scratch();
    const flags = ['--model', 'resnet18', '--pretrained', '--probe', '--epochs', 0, '--size', 32, '--out', out];
    expect((await succeeds(['train', data, ...flags])).stderr).toMatch(
      /Left out of training.*1 image, such as .*leaked.png/,
    );
    expect(checkpointAt(join(out, 'last.safetensors')).training.data.split.alike).toHaveLength(1);
  });

  test("embed writes the vectors that give predict's probabilities, with their files' names", async () => {
    const [folder, images] = [scratch(), join(data, 'val')];
    for (const name of ['x.npy', 'x.safetensors'])
      await succeeds(['embed', BACKBONE, images, '--size', 64, '--out', join(folder, name)]);
    const [matrix, files] = [
      decodeNpy(readFileSync(join(folder, 'x.npy')), 'x'),
      JSON.parse(readFileSync(join(folder, 'x.files.json'))),
    ];
    const { tensors, metadata } = decodeSafetensors(readFileSync(join(folder, 'x.safetensors')), 'x');
    expect([tensors.get('features'), JSON.parse(metadata.files)]).toEqual([matrix, files]);
    expect(matrix.shape).toEqual([6, 512]);

    const last = matrix.values.subarray(5 * 512);
    const [{ predictions }] = await jsonOf(['predict', BACKBONE, files[5], '--size', 64]);
    const head = checkpointAt(await hubFile(BACKBONE, 'model.safetensors')).tensors;
    const logit = ({ index }) =>
      dot(last, head.get('fc.weight').values.subarray(512 * index)) + head.get('fc.bias').values[index];
    expect(logit(predictions[0]) - logit(predictions[1])).toBeCloseTo(
      Math.log(predictions[0].probability / predictions[1].probability),
      3,
    );
    expectClose((await embed(BACKBONE, [files[5]], { size: 64 })).features[0], last, { relative: 1e-4 });
    await refuses(['embed', BACKBONE, images, '--out', 'x.csv'], /must end in .npy or .safetensors/);
  });
});
