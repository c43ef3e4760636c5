// What `tandem compat` makes of each script's command line.

import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { createProgram } from '../../node/cli/command-line.ts';
import { SCRIPTS } from '../../node/cli/compat/scripts.ts';
import { translate } from '../../node/cli/compat/translate.ts';
import { askDriver } from '../../node/host/backends/tensorflow/cuda.ts';
import { recordedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { epochFileName, epochOfFile } from '../../node/host/run/output-options.ts';
import { readFixture } from '../support/foreign.ts';
import { scratch } from '../support/scratch.ts';

vi.mock('../../node/host/backends/tensorflow/cuda.ts', () => ({ askDriver: vi.fn() }));
vi.mock('../../node/host/backends/tensorflow/runtime.ts', () => ({ recordedRuntime: vi.fn() }));

afterEach(() => vi.unstubAllEnvs().resetAllMocks());

/** The words are checked by Tandem's own parser, so `flags` is what the command would get. */
async function translated(line, ...more) {
  const [name, ...args] = line.split(' ');
  const program = createProgram();
  const result = await translate(name, (await SCRIPTS[name].load()).script, [...args, ...more], program);
  const command = program.commands.find((each) => each.name() === result.words[0]).action(() => {});
  await program.parseAsync(result.words, { from: 'user' });
  return { ...result, line: result.words.join(' '), notes: result.notes.join('\n'), flags: command.opts() };
}

const GLUON = 'gluon --train-rec t.rec --train-idx t.idx --val-rec v.rec';

test.each([
  [
    `${GLUON} --model resnet50_v1`,
    'train t.rec --index t.idx --val v.rec --recipe gluon --model resnet50_v1 --batch-size 256 --device cpu ' +
      '--mode eager --epochs 120 --lr 0.1 --momentum 0.9 --weight-decay 0.0001 --seed 123 --out . ' +
      '--keep-weights imagenet-resnet50_v1-{epoch} --log-interval 50 --set-aside',
  ],
  [
    'chainermn t.txt v.txt',
    'train t.txt --val v.txt --root . --recipe chainermn --model nin --batch-size 32 --epochs 10 ' +
      '--mean-image mean.npy --out result --chainer-log log --graph cg.dot --set-aside',
  ],
  [
    'paddle',
    'train ILSVRC2012/train_list.txt --val ILSVRC2012/test_list.txt --recipe paddle --model se_resnext50_paddle ' +
      '--batch-size 256 --epochs 120 --out model/se_resnext --keep-state {epoch-1} --log-interval 10 --set-aside',
  ],
  [
    'food101 --dataset food',
    'train food --recipe food101 --model resnet50_food101 --size 224 --batch-size 64 --epochs 100 --seed 12345 ' +
      '--out trained --keep-weights model_epoch_{epoch} --keep-state snapshot_epoch_{epoch} --chainer-log log.json ' +
      '--set-aside',
  ],
])("%s has its script's defaults", async (line, expected) => {
  expect((await translated(line)).line).toBe(expected);
});

test.each([
  [`${GLUON} --model vgg16 --batch-norm --mode hybrid`, { model: 'vgg16_bn', mode: 'compiled' }],
  [`${GLUON} --model resnet18_v2 --use_thumbnail --gpus 1`, { model: 'resnet18_v2_thumbnail', device: 0 }],
  [`${GLUON} --model alexnet --mode symbolic`, { mode: 'compiled', keepWeights: 'alexnet-{epoch:4}' }],
  [`${GLUON} --model=alexnet --wd 5e-4 --epoch 3 --start 1`, { weightDecay: '0.0005', epochs: '3', startEpoch: 1 }],
  [`${GLUON} --model alexnet --size 64 --out run --backend webgpu`, { size: '64', out: 'run', device: 'auto' }],
  ['gluon --model inceptionv3 --benchmark --batch-size 8', { model: 'inceptionv3', batchSize: '8', steps: 5 }],
  [
    'chainermn -a resnet50 -B8 t v -E 2 -j 3 -m m.npy -R pictures -o out --test --initmodel w.npz',
    { model: 'resnet50_chainer', batchSize: '8', epochs: '2', workers: 3, meanImage: 'm.npy', root: 'pictures' },
  ],
  [
    'chainermn t v --test -r s.npz --std 2,2,2',
    { validateEvery: 10, resume: 's.npz', recipe: 'chainermn', std: '2,2,2' },
  ],
  ['paddle --model se_resnext --num_layers 152', { model: 'se_resnext152_paddle' }],
  ['paddle --model mobilenet --batch_size 8 --epochs 1', { model: 'mobilenet1.0', batchSize: '8', epochs: '1' }],
  ['food101 --device -1 -b 4 -e 2 --height 96 --width 64', { device: 'cpu', batchSize: '4', size: '96x64' }],
  ['food101 --device 2 3 --model mv2 --destination=-x', { device: [2, 3], model: 'mobilenetv2_food101', out: '-x' }],
  ['food101 --device cpu,-1', { device: ['cpu', 'cpu'] }],
  [`${GLUON} --model alexnet --gpus 4`, { device: [0, 1, 2, 3], batchSize: '256', mode: 'compiled' }],
  [`${GLUON} --model alexnet --device cpu,cpu --precision mixed`, { mode: 'compiled', precision: 'mixed' }],
  [`${GLUON} --model alexnet --gpus 4 --backend wasm`, { device: 'auto', mode: 'eager' }],
  [`${GLUON} --model resnet18_v1 --resume auto --init w.params`, { resume: 'auto', init: 'w.params', recipe: 'gluon' }],
  ['chainermn t v -r auto --initmodel w.npz', { resume: 'auto', init: 'w.npz', recipe: 'chainermn' }],
  [`${GLUON} --model resnet50 --mode eager --overwrite`, { model: 'resnet50', mode: 'eager', overwrite: true }],
  ['food101 --model mobilenetv2_food101 --device cpu', { model: 'mobilenetv2_food101', device: 'cpu' }],
  ['paddle --model seresnext50_32x4d --pretrained', { model: 'seresnext50_32x4d', pretrained: true }],
  ['food101 --no-pretrained --freeze none', { pretrained: false, freeze: 'none' }],
])('%s', async (line, expected) => {
  expect((await translated(line)).flags).toMatchObject(expected);
});

test.each([
  [`${GLUON} --model alexnet --iter cc`, '--iter has no effect'],
  [`${GLUON} --model alexnet --batch-norm`, '--batch-norm has no effect on alexnet'],
  [`${GLUON} --model alexnet --gpus 4`, 'with several the steps are compiled'],
  [`${GLUON} --model alexnet --gpus 4 --backend webgpu`, 'webgpu has one device, which takes the whole'],
  ['food101 --device 0 1 2', 'for its steps, add --lr 0.03.'],
  ['chainermn t v --communicator flat', '--communicator flat has no effect: NCCL sums the gradients of GPUs'],
  ['gluon --model alexnet --benchmark --out run', '--out has no effect on "tandem bench"'],
  ['chainermn t v --communicator pure_nccl -b 100', /MPI those of CPUs.*\n--val_batchsize has no effect/],
  ['paddle --with_mem_opt False --parallel_exe=1', /--with_mem_opt has no effect.*\n--parallel_exe has no effect/],
  ['food101', /timm's ResNet-50.*\n.*83\.7%, add --freeze none/],
])('%s gets a note', async (line, note) => {
  expect((await translated(line)).notes).toMatch(note);
});

test.each([
  [`${GLUON} --model resnet50v1`, 'Did you mean "resnet50_v1"'],
  [`${GLUON} --model alexnet --mode hybird`, 'Allowed choices are imperative, hybrid, symbolic'],
  [`${GLUON} --model alexnet --resume 3`, 'There is no imagenet-alexnet-3.params'],
  ['gluon --model alexnet --train x', '--train could be --train-rec or --train-idx'],
  [`${GLUON} --model alexnet --resume 3 --init a.params`, 'both give the first weights'],
  ['paddle --model resnext', 'Give se_resnext or mobilenet'],
  ['gluon --model alexnet', 'Name the training data'],
  ['paddle --num_layers 101', 'Allowed choices are 50, 152'],
  ['paddle --parallel_exe perhaps', 'Give true or false'],
  ['food101 --device 0 -1', 'The CPU cannot share a batch with GPUs'],
  ['food101 --epochz 3', "unknown option '--epochz'"],
])('%s is refused', async (line, message) => {
  vi.spyOn(process.stderr, 'write').mockReturnValueOnce(true);
  await expect(translated(line)).rejects.toThrow(message);
});

test("Gluon's --pretrained takes the zoo's own file, or timm's for the same layers, or stops", async () => {
  const home = scratch({ 'models/resnet50_v1-0aee57f9.params': '', 'models/resnet18_v1b-2d9d980c.params': '' });
  vi.stubEnv('MXNET_HOME', home);
  const withModel = (model) => translated(`${GLUON} --pretrained --model ${model}`);
  expect((await withModel('resnet50_v1')).flags.init).toBe(join(home, 'models/resnet50_v1-0aee57f9.params'));
  expect((await withModel('resnet18_v1')).flags.pretrained).toBe(true);
  await expect(withModel('resnet50_v2')).rejects.toThrow('The nearest model that has some is resnet50.');
});

describe("Gluon's --resume", () => {
  const row = { step: 1, lr: 1, loss: 1, top1: 1, valLoss: 1, valTop1: 1, valTop5: 1, imagesPerSecond: 1, seconds: 1 };
  const out = scratch({
    'imagenet-alexnet-1.safetensors': '',
    'imagenet-alexnet-2.safetensors': '',
    'last.safetensors': '',
    'best.params': readFixture('types.params'),
    'args.json': JSON.stringify({ model: 'alexnet', lr: 0.01 }),
    'log.json': JSON.stringify([1, 2].map((epoch) => ({ ...row, epoch }))),
  });
  const resumed = async (...args) =>
    (await translated(`${GLUON} --model alexnet --out`, out, '--resume', ...args)).flags;

  test('goes on with the momentum from the epoch that Tandem trained last', async () => {
    const flags = await resumed('2');
    expect(flags.resume).toBe(out);
    expect(flags.recipe ?? flags.init ?? flags.startEpoch ?? flags.lr).toBeUndefined();
    expect(await resumed('2', '--lr', '0.01', '--start-epoch', '2')).toMatchObject({ resume: out, lr: '0.01' });
  });

  test('starts from the weights where a setting changes', async () => {
    const init = join(out, 'imagenet-alexnet-2.safetensors');
    expect(await resumed('2', '--lr', '0.5')).toMatchObject({ init, startEpoch: 2, lr: '0.5', recipe: 'gluon' });
  });

  test('asks for the epoch of a file whose name has none', async () => {
    await expect(resumed(join(out, 'best.params'))).rejects.toThrow('Give --start-epoch');
  });

  test("takes any other epoch's weights, and its number unless --start-epoch is given", async () => {
    expect(await resumed('1')).toMatchObject({ init: join(out, 'imagenet-alexnet-1.safetensors'), startEpoch: 1 });
    expect(await resumed('2', '--start-epoch', '0')).toMatchObject({ startEpoch: 0 });
    expect(await resumed('old/alexnet-0040.params')).toMatchObject({ init: 'old/alexnet-0040.params', startEpoch: 40 });
  });
});

test("ChainerMN's batch is for each rank, and every rank has the same command", async () => {
  vi.stubEnv('OMPI_COMM_WORLD_SIZE', '4');
  vi.stubEnv('OMPI_COMM_WORLD_RANK', '0');
  const first = await translated('chainermn t v -B 16');
  expect(first.flags.batchSize).toBe('64');
  vi.stubEnv('OMPI_COMM_WORLD_RANK', '3');
  expect((await translated('chainermn t v -B 16')).line).toBe(first.line);
});

test('Paddle takes every GPU, and starts the driver only to do so', async () => {
  recordedRuntime.mockReturnValue({ kind: 'cuda' });
  askDriver.mockReturnValue({ gpus: ['A100', 'A100', 'A100'] });
  expect((await translated('paddle')).flags.device).toEqual([0, 1, 2]);
  expect((await translated('paddle --device 1')).flags.device).toBe(1);
  vi.stubEnv('PMI_SIZE', '3').stubEnv('PMI_RANK', '1');
  expect((await translated('paddle')).flags.device).toBe('auto');
  expect(askDriver).toHaveBeenCalledOnce();
});

test("Paddle's later name for the validation list is found", async () => {
  const folder = scratch({ 'val_list.txt': '' });
  expect((await translated('paddle --data_dir', folder)).flags.val).toBe(join(folder, 'val_list.txt'));
});

test.each([
  ['model_epoch_{epoch}', 'model_epoch_12.safetensors'],
  ['{epoch-1}.safetensors', '11.safetensors'],
  ['mobilenet0.25-{epoch:4}', 'mobilenet0.25-0012.safetensors'],
])('epoch 12 of %s is %s', (name, expected) => {
  expect(epochFileName(name, 12)).toBe(expected);
  expect(epochOfFile(name, expected)).toBe(12);
  expect(epochOfFile(name, expected.replace('safetensors', 'npz'))).toBeUndefined();
});
