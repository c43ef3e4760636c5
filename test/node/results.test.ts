// A run's event file, `eval --report`, and `predict` on folders.

import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import sharp from 'sharp';
import { beforeAll, expect, test } from 'vitest';
import { predictionsCsv } from '../../node/cli/results/csv.ts';
import { pictureFiles } from '../../node/host/data/image-files.ts';
import { EVENTS } from '../../node/host/run/file-names.ts';
import { reportingTo } from '../../node/host/system/report.ts';
import { findRuns } from '../../node/serve/runs.ts';
import { curveSvg } from '../../src/report/curves.ts';
import { decodeEvents } from '../../src/report/event-file.ts';
import { succeeds } from '../support/command.ts';
import { newFolder, readJson } from '../support/folders.ts';
import { tandemHere } from '../support/in-process.ts';
import { mpirun } from '../support/mpi.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles, shapePng } from '../support/scratch.ts';

const text = (...path) => readFileSync(join(...path), 'utf8');
/** For names without commas or quotes. */
function rowsOf(csv) {
  const [header, ...rows] = csv
    .trimEnd()
    .split('\n')
    .map((line) => line.split(','));
  return rows.map((cells) => Object.fromEntries(header.map((name, at) => [name, cells[at]])));
}
const dataIn = (folder) => JSON.parse(text(folder, 'report.html').match(/id="page-data">(.*?)<\/script>/)[1]);

test('no name in a CSV is a formula, or spills into another cell', () => {
  const csv = predictionsCsv({ weights: { classes: ['=1+1', '@a,"b"\n'] }, task: {} }, { top: 5, hasTruth: true });
  const guesses = [1, 0].map((index) => ({ index, probability: (1 + index) / 3 }));
  expect(csv.header + csv.rows([{ file: '-a;=b.png', truth: { label: 0 }, guesses }])).toBe(
    'file,truth,truth_index,correct,label_1,index_1,probability_1,label_2,index_2,probability_2\n' +
      `"'-a;=b.png",'=1+1,0,0,"'@a,""b""\n",1,0.666667,'=1+1,0,0.333333\n`,
  );
});

test('a folder stands for its images in order, without what is hidden, a run, or no image', async () => {
  const names = ['b/2.png', 'b/10.JPG', 'B.png', 'a/x/1.webp', '.git/1.png', 'b/._2.png', 'notes.txt', 'empty/'];
  const run = ['args.json', 'training.log', 'loss.png'].map((name) => `run/${name}`);
  const root = scratch({ ...Object.fromEntries([...names, ...run].map((name) => [name, ''])), bare: await shapePng() });
  symlinkSync(root, join(root, 'a/up'));
  symlinkSync(join(root, 'b'), join(root, 'c'));
  const warnings = [];
  const listen = ({ type, text }) => warnings.push(`${type}: ${text}\n`);
  const files = await reportingTo(listen, () => pictureFiles([join(root, 'notes.txt'), `${root}/`]));
  expect(files.map((file) => relative(root, file)).join(' ')).toBe('notes.txt B.png a/x/1.webp b/10.JPG b/2.png bare');
  expect(warnings.join('')).toMatch(
    /^warning: .*up is a link.*\n.*c leads to a folder already.*\n.*notes.txt is not.*\n$/,
  );
  await expect(pictureFiles([join(root, 'empty')])).rejects.toThrow('empty holds no');
});

describeWith(['tensorflow'], 'a run with --ema', () => {
  const CPU = ['--device', 'cpu', '--workers', 0];
  const FLAGS = ['--model', 'mobilenet0.25', '--size', 32, '--batch-size', 4, '--epochs', 2, '--ema', 0.9, ...CPU];
  const out = newFolder();
  let data = '';
  const points = (folder) =>
    Array.from(decodeEvents(readFileSync(join(folder, EVENTS))), ({ step, values }) => {
      const { 'train/images_per_second': _, ...untimed } = values;
      return { step, ...untimed };
    });
  beforeAll(async () => {
    data = scratch(await shapeFiles('', 4));
    await tandemHere(['train', data, ...FLAGS, '--patience', 5, '--keep-state', 'state-{epoch}', '--out', out]);
    writeFileSync(join(data, 'cross/00.png'), 'damaged');
  });

  test('shows both scores in its event file, its plots and on the server', async () => {
    const log = readJson(out, 'log.json');
    const scores = points(out).filter((point) => 'val/loss' in point);
    expect(scores.map((point) => [point.step, point['val/loss'], point['val_ema/loss']])).toEqual(
      log.map(({ step, valLoss, emaLoss }) => [step, Math.fround(valLoss), Math.fround(emaLoss)]),
    );
    expect(curveSvg('accuracy', log, 'serif')).toContain('validation, EMA');
    expect(curveSvg('accuracy', [{ ...log[0], emaLoss: undefined, emaTop1: undefined }], 'serif')).not.toContain('EMA');
    expect(await findRuns(out)).toMatchObject([{ patience: 5, log }]);
  });

  test('has the same curves when resumed elsewhere, or in place from before its last points', async () => {
    const [copy, whole] = [newFolder(), scratch(await shapeFiles('', 4))];
    await tandemHere(['train', whole, '--resume', join(out, 'state-1.safetensors'), '--out', copy, ...CPU]);
    expect(points(copy)).toEqual(points(out));

    // A TensorBoard that has the file open must go on seeing it.
    const { ino } = statSync(join(copy, EVENTS));
    writeFileSync(join(copy, 'last.safetensors'), readFileSync(join(out, 'state-1.safetensors')));
    await tandemHere(['train', whole, '--resume', copy, '--stop-after', 3, ...CPU]);
    expect(points(copy)).toEqual(points(out).filter(({ step }) => step <= 3));
    expect(statSync(join(copy, EVENTS)).ino).toBe(ino);
  });

  test('eval --report lists each readable image, and the page has the log and the mistakes', async () => {
    const folder = join(scratch(), 'a', 'report');
    const args = ['eval', out, data, '--all', ...CPU, '--batch-size', 5, '--json', '--report', folder];
    const { count, loss, top1, top5 } = JSON.parse((await tandemHere(args)).stdout);
    const metrics = { count, loss, top1, top5 };
    const rows = rowsOf(text(folder, 'predictions.csv'));
    expect(rows.map(({ file }) => relative(data, file))).toEqual(Object.keys(await shapeFiles('', 4)));
    for (const { file, truth } of rows) expect(file).toContain(`/${truth}/`);
    const ofTruth = (row) => row[`probability_${[1, 2, 3].find((rank) => row[`index_${rank}`] === row.truth_index)}`];
    expect(rows.reduce((sum, row) => sum - Math.log(ofTruth(row)), 0) / 12).toBeCloseTo(metrics.loss, 4);

    const page = dataIn(folder);
    expect(page).toMatchObject({ metrics, unreadable: 1, isHeldOut: false, log: readJson(out, 'log.json') });
    const wrong = rows.filter(({ correct }) => correct === '0').map(({ file }) => relative(data, file));
    expect(wrong).toHaveLength(Math.round(12 * (1 - metrics.top1)));
    expect(page.thumbnails.map(([file]) => file).sort()).toEqual(wrong);
    const thumbnail = sharp(Buffer.from(page.thumbnails[0][1].split(',')[1], 'base64'));
    expect(await thumbnail.metadata()).toMatchObject({ format: 'webp', width: 160 });

    // Away from its run, and over the earlier report.
    const alone = join(scratch(), 'best.safetensors');
    cpSync(join(out, 'best.safetensors'), alone);
    await tandemHere(args.with(1, alone));
    expect(dataIn(folder).log).toEqual([]);
  });

  test("predict --submission gives each image's bare name and its label", async () => {
    const args = ['predict', out, join(data, 'disc', '2.png'), ...CPU];
    const [{ predictions }] = JSON.parse((await tandemHere([...args, '--json'])).stdout);
    expect((await tandemHere([...args, '--csv', '-', '--submission', 'Id,Category'])).stdout).toBe(
      `Id,Category\n2,${predictions[0].label}\n`,
    );
  });

  test('predict --csv has the figures of --json, in a file or on standard output', async () => {
    const [file, args] = [join(scratch(), 'new.csv'), ['predict', out, join(data, 'disc'), ...CPU, '--top', 2]];
    const results = JSON.parse((await tandemHere([...args, '--json', '--csv', file])).stdout);
    expect(results.map((result) => relative(data, result.file))).toEqual([0, 1, 2, 3].map((at) => `disc/${at}.png`));
    for (const [at, row] of rowsOf(text(file)).entries()) {
      const { label, index, probability } = results[at].predictions[1];
      expect([row.file, row.label_2, row.index_2]).toEqual([results[at].file, label, String(index)]);
      expect(Number(row.probability_2)).toBeCloseTo(probability, 5);
    }
    expect((await tandemHere([...args, '--csv', '-'])).stdout).toBe(text(file));
    await expect(tandemHere([...args, '--csv', '-', '--json'])).rejects.toThrow('Choose one');
  });

  test("neither writes over a file of the user's", async () => {
    const folder = scratch({ 'predictions.csv': 'id,label\n', 'a.png': await shapePng() });
    await expect(tandemHere(['eval', out, data, '--report', folder])).rejects.toThrow('not a file that --report wrote');
    await expect(tandemHere(['predict', out, '--csv', join(folder, 'a.png'), data])).rejects.toThrow('a.png exists');
    expect(readdirSync(folder)).toEqual(['a.png', 'predictions.csv']);
    expect(text(folder, 'predictions.csv')).toBe('id,label\n');
  });

  describeWith(['mpi', 'thorough'], 'under mpirun', () => {
    test('the report is that of one process', async () => {
      const [alone, shared] = [newFolder(), newFolder()];
      await tandemHere(['eval', out, data, '--all', ...CPU, '--batch-size', 3, '--report', alone]);
      await succeeds(['eval', out, data, '--all', ...CPU, '--batch-size', 6, '--report', shared], {
        launcher: mpirun(2),
      });
      const [first, second] = [alone, shared].map((folder) =>
        rowsOf(text(folder, 'predictions.csv')).map((row) => ({ ...row, sure: Number(row.probability_1) })),
      );
      expect(second).toMatchObject(
        first.map(({ file, truth, sure }) => ({ file, truth, sure: expect.closeTo(sure, 5) })),
      );
      expect(dataIn(shared).verdicts).toHaveLength(12);
    });
  });
});
