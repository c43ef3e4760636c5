// Every reader of a file, with a sound sample. A new one is a row here.
//
// `read` is given the sample's bytes, damaged. `wrap` then makes the file around them, so that damage gets past a length
// or a checksum. `names` is what an error must name. `allows` is memory that a stated limit grants whatever the size.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { vi } from 'vitest';
import { decodePicture } from '../../node/host/loader/decode.ts';
import { decodePlainJpeg } from '../../node/host/loader/jpeg.ts';
import { KeptFile } from '../../node/host/system/kept-file.ts';
import { wholeOf } from '../../src/augment/picture.ts';
import { decodeCheckpoint, decodeMeanImage } from '../../src/checkpoint/checkpoint.ts';
import { openForeignFile } from '../../src/checkpoint/foreign/file.ts';
import { decodeParams } from '../../src/checkpoint/foreign/params.ts';
import { encodeNpy } from '../../src/checkpoint/npy.ts';
import { describeRepository } from '../../src/checkpoint/repository.ts';
import { decodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { problemOf } from '../../src/data/batches/unreadable.ts';
import { readDataFile, readDataset } from '../../src/data/formats.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import { checksumOf } from '../../src/data/shards/member-index.ts';
import { parseRecipeFile } from '../../src/settings/recipe-file.ts';
import { UserError } from '../../src/util/errors.ts';
import { npzOf, readFixture } from './foreign.ts';
import { memoryFiles } from './memory-files.ts';
import { VALUES } from './oracle.ts';
import { ROOT } from './paths.ts';
import { mxnetFile } from './records.ts';
import { describeConfig, PUBLISHED, repositoryOf } from './repositories.ts';
import { scratch } from './scratch.ts';
import { FOREIGN_SHARDS, STORED_PACK, tarOf } from './tars.ts';

const stored = (...path) => readFileSync(join(...path));
const filesIn = (folder) => Object.fromEntries(readdirSync(folder).map((name) => [name, stored(folder, name)]));

const CHECKPOINT = stored(ROOT, 'test/fixtures/checkpoint-v1.safetensors');
const HEADER_END = 8 + CHECKPOINT.readUInt32LE(0);
const HEADER = CHECKPOINT.subarray(8, HEADER_END);
const lengthOf = ({ length }) => Buffer.from(BigUint64Array.of(BigInt(length)).buffer);
const withHeader = (header, data = '') => Buffer.concat([lengthOf(header), header, Buffer.from(data)]);

const NPY = encodeNpy({ shape: [3, 2, 2], values: new Float32Array(12).fill(9) });
const PACK = filesIn(STORED_PACK);
const TIMM_SHARDS = filesIn(join(FOREIGN_SHARDS, 'timm'));
const PICTURES = { 'a/1.jpg': '', 'a/2.JPEG': '', 'b b/3.png': '' };
const FOOD = { 'images/a/1.jpg': '', 'images/b/2.jpg': '', 'meta/classes.txt': 'a\nb', 'meta/test.txt': 'b/2' };
const TRUTH = 'ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt';

/** Any label may be as high as 32,767, and a config.json may count a million classes. Each gets a name. */
const NUMBERED = { labels: 2 ** 15 * 300, config: 1e6 * 200 };

function withTarChecksums(tar) {
  for (let at = 0; at + 512 <= tar.length; at += 512) {
    if (tar.toString('latin1', at + 257, at + 262) !== 'ustar') continue;
    const header = tar.subarray(at, at + 512).fill(' ', 148, 156);
    header.write(header.reduce((a, b) => a + b).toString(8), 148);
  }
  return tar;
}

/** Data that opens has labels among its classes, and images that are there. `beside` may depend on the file. */
function data(name, sample, beside, { opens, ...more } = {}) {
  async function read(bytes) {
    const files = memoryFiles({ ...(beside.call ? beside(bytes) : beside), [name]: bytes });
    const { classes, train, val } = await (opens ? readDataFile(files, `data/${opens}`) : readDataset(files, 'data'));
    if (train.length + val.length === 0) throw new Error('no samples');
    for (const { file, label } of [...train.slice(0, 20), ...val.slice(0, 20)]) {
      if (typeof classes[label] !== 'string') throw new Error(`${file} has the label ${label}`);
      await readEncoded(files, file).catch((error) => Promise.reject(new Error(error.message)));
    }
  }
  return { sample, read, names: /\bdata\b/, allows: NUMBERED.labels, ...more };
}

const list = (text) => data('x.txt', text, PICTURES, { opens: 'x.txt' });
const file = (sample, read, more) => ({ sample, read: (bytes) => read(bytes, 'the file'), names: /the file/, ...more });

function publishedFile(repository, name, more) {
  const { files } = PUBLISHED.repositories[repository];
  const read = (bytes, source) => describeRepository(repositoryOf({ ...files, [name]: bytes }, source));
  return file(JSON.stringify(files[name]), read, more);
}

function withIndexChecksum(index) {
  const manifest = JSON.parse(PACK['tandem-pack.json']);
  manifest.splits.train.indexChecksum = checksumOf(index);
  return { ...PACK, 'tandem-pack.json': JSON.stringify(manifest) };
}

const jpeg = (name) =>
  file(stored(VALUES, 'jpegs', name), (bytes) => decodePlainJpeg(bytes, wholeOf, (length) => new Uint8Array(length)));

async function readPicture(bytes, source) {
  await decodePicture(bytes).catch((error) =>
    Promise.reject(new UserError('invalid-data', `${source} ${problemOf(error)}`)),
  );
}

async function keptScan() {
  const [cache, content] = [scratch(), Buffer.from(NPY)];
  vi.stubEnv('TANDEM_CACHE', cache);
  const kept = new KeptFile('kind', [], 'list');
  vi.unstubAllEnvs();
  await kept.write(content);
  const path = join(cache, 'kind', readdirSync(join(cache, 'kind'))[0]);
  return file(stored(path), async (bytes) => {
    writeFileSync(path, bytes);
    if (!content.equals((await kept.read()) ?? content)) throw new Error('a damaged scan was used');
  });
}

export const PARSERS = {
  safetensors: file(CHECKPOINT, decodeCheckpoint),
  "safetensors' header": file(HEADER, decodeSafetensors, {
    wrap: (header) => withHeader(header, CHECKPOINT.subarray(HEADER_END)),
  }),
  "a checkpoint's description": file(JSON.parse(HEADER).__metadata__.tandem, decodeCheckpoint, {
    wrap: (text) => withHeader(Buffer.from(JSON.stringify({ __metadata__: { tandem: String(text) } }))),
  }),
  '.params': file(readFixture('types.params'), decodeParams),
  '.npy': file(NPY, decodeMeanImage),
  ".npy's header": file(NPY.subarray(10, 128), decodeMeanImage, {
    wrap: (text) => Buffer.concat([NPY.subarray(0, 8), lengthOf(text).subarray(0, 2), text, NPY.subarray(128)]),
  }),
  '.npz': file(await npzOf({ a: NPY, b: NPY }, { level: 6, lastModDate: new Date(2020, 1) }), openForeignFile),
  "timm's config.json": file(
    JSON.stringify({
      architecture: 'resnet18',
      num_classes: 2,
      label_names: ['a', 'b'],
      pretrained_cfg: { input_size: [3, 160, 192], crop_pct: 0.95, interpolation: 'bicubic', mean: [0.5, 0.5, 0.5] },
    }),
    describeConfig,
    { allows: NUMBERED.config },
  ),
  "timm's config.json with arguments": publishedFile('timm, with model_args', 'config.json', {
    allows: NUMBERED.config,
  }),
  "transformers' config.json": publishedFile('transformers, ViT', 'config.json'),
  'preprocessor_config.json': publishedFile('transformers, DINOv2', 'preprocessor_config.json'),
  'a recipe': file(
    '{"model": "resnet18", "size": [64, 48], "lr": 0.1, "milestones": "3,6", "forModels": {"vgg*": {"epochs": 2}}}',
    parseRecipeFile,
  ),
  RecordIO: data('a.rec', Buffer.concat([mxnetFile('parts.rec'), mxnetFile('packed.rec')]), {}),
  '.idx': data('a.idx', mxnetFile('plain.idx'), { 'a.rec': mxnetFile('plain.rec') }),
  "Chainer's list": list('a/1.jpg 0\na/2.JPEG 1\nb b/3.png 2\n'),
  "im2rec's list": list('7\t0.000000\ta/1.jpg\n3\t1.000000\ta/2.JPEG\n'),
  'a table': list('note,path,label\n"x, y",a/1,cat\n,"b b/3.png",n01440764 1 2 3 4\n'),
  "ImageNet's labels": data('x.txt', '490\n361\n171\n', { 'ILSVRC2012_val_00000001.JPEG': '' }, { opens: 'x.txt' }),
  'class names': data(
    'classes.txt',
    'id,name\n1,"sea bird"\n0,n01443537 goldfish\n',
    { ...PICTURES, 'x.txt': 'a/1.jpg 1' },
    { opens: 'x.txt' },
  ),
  "Food-101's list": data('meta/train.txt', 'a/1\nb/2\n', FOOD),
  "a pack's manifest": data('tandem-pack.json', PACK['tandem-pack.json'], PACK, { opens: 'tandem-pack.json' }),
  "a pack's index": data('train.index', PACK['train.index'], withIndexChecksum),
  "timm's _info.json": data('_info.json', TIMM_SHARDS['_info.json'], TIMM_SHARDS),
  'a WebDataset shard': data('x.tar', stored(FOREIGN_SHARDS, 'pax.tar'), {}, { wrap: withTarChecksums }),
  'a tar of tars': data(
    'x.tar',
    tarOf({ 'a.tar': tarOf({ '1.jpg': '1' }), 'b/2.jpg': '2' }),
    {},
    { wrap: withTarChecksums },
  ),
  "ImageNet's kit": data(
    'ILSVRC2012_devkit_t12.tar.gz',
    tarOf({ [TRUTH]: '490\n361\n' }),
    { 'ILSVRC2012_img_val.tar': tarOf({ 'ILSVRC2012_val_00000001.JPEG': '1' }) },
    { wrap: (tar) => gzipSync(withTarChecksums(tar)) },
  ),
  'a kept scan': await keptScan(),
  'a colour JPEG': jpeg('420-restarts.jpg'),
  'a grey JPEG': jpeg('grey-2x2-restarts.jpg'),
  'a TIFF': file(stored(VALUES, 'formats/lzw.tif'), readPicture),
  'a PPM': file(stored(VALUES, 'formats/binary.ppm'), readPicture),
  'a plain PGM': file(stored(VALUES, 'formats/plain.pgm'), readPicture),
  'a HEIC': file(stored(VALUES, 'formats/alpha.heic'), readPicture),
  'a BMP': file(stored(VALUES, 'pictures/24-bit.bmp'), readPicture),
};
