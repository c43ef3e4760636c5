import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { beforeAll, expect, test } from 'vitest';
import { checkpointAt, jsonOf, refuses, succeeds, tandem } from '../support/command.ts';
import { differences, expectSameRun, newFolder, readJson } from '../support/folders.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { TINY } from '../support/tiny-models.ts';

runCommandsHere();

const SMALL = [...TINY, '--workers', 0];

describeWith(['tensorflow'], 'tandem train', () => {
  // 39 training images in batches of 8 and a last one of 7: four epochs of five steps.
  const RECIPE = [...SMALL, '--epochs', 4, '--batch-size', 8, '--keep-short-batch', '--dropout', 0.2, '--seed', 3];
  const whole = {};
  beforeAll(async () => {
    whole.data = scratch(await shapeFiles('', 16));
    whole.out = newFolder();
    whole.result = await succeeds(['train', whole.data, ...RECIPE, '--workers', 1, '--out', whole.out]);
  });

  test('writes the run folder', async () => {
    const { out, result } = whole;
    const names = [
      'accuracy.png',
      'args.json',
      'best.safetensors',
      'events.out.tfevents.tandem',
      'holdout.txt',
      'last.safetensors',
      'log.json',
      'loss.png',
      'training.log',
    ];
    expect(readdirSync(out).sort()).toEqual(names);
    const log = readJson(out, 'log.json');
    expect(log.flatMap(({ epoch, step }) => [epoch, step])).toEqual([1, 5, 2, 10, 3, 15, 4, 20]);
    expect(Object.keys(log[0]).join()).toBe(
      'epoch,step,lr,loss,top1,valLoss,valTop1,valTop5,valCount,imagesPerSecond,seconds',
    );
    expect(readFileSync(join(out, 'holdout.txt'), 'utf8').match(/^(cross|disc|ring)\/\d+\.png$/gm)).toHaveLength(9);
    expect(readJson(out, 'args.json')).toMatchObject({
      seed: 3,
      holdOut: 0.2,
      size: [32, 32],
      run: { data: whole.data },
    });
    expect((await sharp(join(out, 'loss.png')).stats()).entropy).toBeGreaterThan(0.1);
    expect(result.stdout).toMatch(/^epoch +loss/);
    expect(result.stderr).toMatch(/39 training images, 9 held out for validation/);
    expect(result.stdout + result.stderr).not.toMatch(/\r|\[K|oneDNN/);
  });

  test('20 steps equal 7 steps, a resume with other workers, and 13 more, bit for bit', async () => {
    const out = newFolder();
    const { stdout } = await succeeds([
      'train',
      whole.data,
      ...RECIPE,
      '--workers',
      3,
      '--stop-after',
      7,
      '--out',
      out,
    ]);
    expect(stdout).toMatch(/stopped at step 7/);
    expect(differences(join(out, 'last.safetensors'), join(whole.out, 'last.safetensors'))).not.toEqual([]);
    await succeeds(['train', '--resume', out, ...SMALL]);
    expectSameRun(out, whole.out);
  });

  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
    ['SIGHUP', 129],
  ])('%s saves a run that can be resumed, and whose folder no other could take', async (signal, status) => {
    const out = newFolder();
    const args = ['train', whole.data, ...RECIPE, '--log-interval', 1, '--out', out, '--overwrite'];
    let second = null;
    // It is held still meanwhile, or it would finish first.
    const onOutput = (child, { stderr }) => {
      if (second || !stderr.includes('step 2/5')) return;
      child.kill('SIGSTOP');
      second = refuses(args, /Another run is writing to/).finally(() => child.kill(signal) && child.kill('SIGCONT'));
    };
    const result = await tandem(args, { onOutput });
    await second;
    expect([result.status, result.stdout]).toEqual([status, expect.stringMatching(/Saved and stopped at step/)]);
    const [last, step] = [join(out, 'last.safetensors'), Number(result.stdout.match(/stopped at step (\d+)/)[1])];
    expect(checkpointAt(last).training.progress.step).toBe(step);
    // All three save by one path.
    if (signal !== 'SIGINT' && !IS_THOROUGH) return;
    await succeeds(['train', '--resume', last, ...SMALL]);
    expectSameRun(out, whole.out);
  });

  test("a run's args.json is a recipe that repeats it, into a new folder under runs/", async () => {
    const cwd = scratch();
    const log = await jsonOf(['train', whole.data, '--recipe', join(whole.out, 'args.json'), ...SMALL], {
      cwd,
    });
    const [name] = readdirSync(join(cwd, 'runs'));
    expectSameRun(join(cwd, 'runs', name), whole.out);
    expect(log).toEqual(readJson(cwd, 'runs', name, 'log.json'));
  });

  test('a run is not overwritten unasked', async () => {
    const out = newFolder();
    cpSync(whole.out, out, { recursive: true });
    await refuses(['train', whole.data, ...SMALL, '--out', out], /already holds a run.*--overwrite/);
    const other = scratch({ 'log.json': JSON.stringify(readJson(out, 'log.json').slice(1)) });
    await refuses(['train', ...SMALL, '--resume', out, '--out', other], /already holds a run/);
    await refuses(['train', whole.data, '--init', out, '--out', out, '--overwrite'], /would delete the run/);
    expectSameRun(out, whole.out);
    await succeeds(['train', whole.data, ...SMALL, '--out', out, '--overwrite', '--stop-after', 1]);
    expect([readJson(out, 'log.json'), existsSync(join(out, 'best.safetensors'))]).toEqual([[], false]);
  });

  test('resuming keeps the settings and the data, but may follow the data and go on for longer', async () => {
    const [out, moved] = [newFolder(), newFolder()];
    cpSync(whole.out, out, { recursive: true });
    cpSync(whole.data, moved, { recursive: true });
    await refuses(
      ['train', ...SMALL, '--resume', out, '--lr', 0.5],
      /--lr cannot change when a run resumes: it was 0.001/,
    );
    await refuses(['train', ...SMALL, '--resume', out, '--stop-after', 20], /the run is at step 20/);
    await refuses(['train', ...SMALL, '--resume', join(out, 'best.safetensors')], /holds weights alone/);
    expect(await jsonOf(['train', moved, ...SMALL, '--resume', out, '--epochs', 5, '--seed', 3])).toHaveLength(5);
    rmSync(moved, { recursive: true });
    await refuses(['train', ...SMALL, '--resume', out], /data is no longer at/);
  });

  test('a loss that is no longer finite stops the run and keeps the last good checkpoint', async () => {
    const out = newFolder();
    const exploding = [
      '--optimizer',
      'sgd',
      '--schedule',
      'step',
      '--milestones',
      1,
      '--milestone-factor',
      1e30,
      '--warmup-epochs',
      0,
    ];
    await refuses(
      ['train', whole.data, ...RECIPE, ...exploding, '--out', out],
      /no longer finite.*last good checkpoint is/,
    );
    const { training, tensors } = checkpointAt(join(out, 'last.safetensors'));
    expect(training.progress.step).toBe(5);
    expect([...tensors.values()].every(({ values }) => values.every(Number.isFinite))).toBe(true);
  });

  test('--init with other classes has a new head, and --freeze leaves layers as they were', async () => {
    const [out, init] = [newFolder(), join(whole.out, 'best.safetensors')];
    const data = scratch(await shapeFiles('', 6, ['cross', 'disc', 'triangle']));
    const { stderr } = await succeeds([
      'train',
      data,
      '--init',
      init,
      '--freeze',
      'block2',
      ...SMALL,
      '--epochs',
      1,
      '--out',
      out,
    ]);
    expect(stderr).toMatch(/with a new head for these 3 classes/);
    const changed = differences(init, join(out, 'best.safetensors')).map((name) => name.split('.')[0]);
    expect(new Set(changed)).toEqual(new Set(['block3', 'fc']));

    const same = await succeeds([
      'train',
      whole.data,
      '--init',
      init,
      ...SMALL,
      '--stop-after',
      1,
      '--out',
      newFolder(),
    ]);
    expect(same.stderr).not.toMatch(/new head/);
  });

  test('a broken image is named and skipped, with --val and fewer images than a batch', async () => {
    const [data, val] = [scratch(await shapeFiles('', 3)), join(scratch(await shapeFiles('val/', 2, ['ring'])), 'val')];
    writeFileSync(join(data, 'disc/1.png'), 'oops');
    const out = newFolder();
    const { stdout, stderr } = await succeeds([
      'train',
      data,
      '--val',
      val,
      ...SMALL,
      '--batch-size',
      64,
      '--epochs',
      2,
      '--out',
      out,
    ]);
    expect(stderr).toMatch(/only 9 training images/);
    expect(stderr.match(/disc\/1.png is not a JPEG.*skipped/g)).toHaveLength(1);
    expect(stdout).toContain('Skipped as unreadable: 1 image.');
    const scored = await jsonOf(['eval', join(out, 'last.safetensors'), val, ...SMALL]);
    expect(scored.loss).toBeCloseTo(readJson(out, 'log.json')[1].valLoss, 5);
  });

  test.each([
    [['--epochs', 'ten'], /--epochs cannot be "ten"/],
    [['--freeze', 'layer3'], /random first values/],
    [['--pretrained', '--init', 'a.safetensors'], /Choose one/],
    [['--init', 'gone.safetensors'], /gone.safetensors does not exist/],
    [['--device', '0,0'], /GPU 0 is named twice/],
    [['--device', '63'], /GPU 63 cannot be used: .*--device cpu/],
  ])('%j is refused, and leaves no folder', async (flags, message) => {
    const cwd = scratch();
    await refuses(['train', whole.data, ...flags], message, { cwd });
    expect(readdirSync(cwd)).toEqual([]);
  });

  test('too many broken images stop the run with its work saved, and it resumes once they are mended', async () => {
    const [data, out] = [newFolder(), newFolder()];
    cpSync(whole.data, data, { recursive: true });
    const heldOut = readFileSync(join(whole.out, 'holdout.txt'), 'utf8').split('\n');
    await succeeds(['train', data, ...RECIPE, '--out', out, '--stop-after', 1]);
    for (const name of heldOut.slice(0, 4)) writeFileSync(join(data, name), '');
    await refuses(['train', '--resume', out, ...SMALL], /4 of 9 images cannot be read/);
    expect(checkpointAt(join(out, 'last.safetensors')).training.progress.step).toBe(5);
    cpSync(whole.data, data, { recursive: true });
    await succeeds(['train', '--resume', out, ...SMALL]);
    expectSameRun(out, whole.out);
  });

  test('a run inside its data is no class, and its command can be given again to resume it', async () => {
    const cwd = scratch(await shapeFiles('', 3));
    const command = ['train', '.', ...SMALL, '--batch-size', 64, '--epochs', 2, '--nesterov'];
    const { stderr } = await succeeds([...command, '--stop-after', 1, '--out', 'runs/here'], { cwd });
    expect(stderr).toMatch(/--nesterov has no effect without --optimizer sgd/);
    expect(await jsonOf([...command, '--resume', 'runs/here'], { cwd })).toHaveLength(2);
  });

  test('data named after --pretrained gets the right command', async () => {
    await refuses(['train', '--pretrained', whole.data], /Name the data first, as in: tandem train '.*'/);
  });
});
