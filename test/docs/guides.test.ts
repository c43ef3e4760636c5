// Every command of the guides, as it is printed, on a few photographs and with the packed file.

import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { hubFile } from '../../node/host/weights/hub.ts';
import { readJson } from '../support/folders.ts';
import { installedPackage } from '../support/installed.ts';
import { blocksOf, filesAmong } from '../support/manual.ts';
import { describeWith } from '../support/needs.ts';
import { DATA, FETCHED, ROOT } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

const GUIDES = ['app.md', 'cluster.md', 'first-model.md', 'from-timm.md'];

const ENVIRONMENT = {
  HF_HUB_OFFLINE: '1',
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
  OMPI_MCA_rmaps_base_oversubscribe: '1',
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

/** Of the tests' weights alone, so that the plan takes no larger backbone. */
async function smallCache() {
  const cache = scratch();
  for (const id of Object.keys(FETCHED)) {
    const [repository] = (await hubFile(id, 'config.json')).split('/snapshots/');
    symlinkSync(repository, join(cache, basename(repository)));
  }
  return cache;
}

function photographs() {
  const files = {};
  for (const dish of ['baklava', 'beignets', 'bibimbap']) {
    const folder = join(DATA, 'food-101-mini/images', dish);
    for (const [at, name] of readdirSync(folder).sort().slice(0, 9).entries())
      files[`${at < 8 ? 'photos' : 'test-photos'}/${dish}/${at}.jpg`] = readFileSync(join(folder, name));
  }
  return { ...files, 'new.jpg': files['test-photos/bibimbap/8.jpg'] };
}

test('there is no guide that is not run', () => {
  expect(readdirSync(join(ROOT, 'docs/guides')).sort()).toEqual(GUIDES);
});

describeWith(['tensorflow', 'data', 'weights'], 'the guides', () => {
  let cwd = '';
  beforeAll(async () => {
    const scripts = filesAmong(GUIDES.flatMap((guide) => blocksOf(`guides/${guide}`)));
    cwd = scratch({ ...photographs(), ...scripts, 'package.json': '{}' });
    const installed = await installedPackage();
    mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
    symlinkSync(join(installed, readJson(installed, 'package.json').bin.tandem), join(cwd, 'node_modules/.bin/tandem'));
  });

  async function follow(guide) {
    const commands = blocksOf(`guides/${guide}`).flatMap(({ language, code }) => (language === 'sh' ? code : []));
    // npm hands the tests its own project's settings.
    const own = Object.entries(process.env).filter(
      ([name]) => !/^npm_(config_(local_)?prefix|package|lifecycle)/.test(name),
    );
    const env = { ...Object.fromEntries(own), ...ENVIRONMENT, HF_HUB_CACHE: await smallCache() };
    return (await promisify(execFile)('sh', ['-ec', commands.join('')], { cwd, env })).stdout;
  }

  test('take a folder to a model, and that into an app', async () => {
    expect(await follow('first-model.md')).toMatch(/Finished.*^new\.jpg\n +[\d.]+% +bibimbap$/ms);
    expect(await follow('app.md')).toMatch(/^bibimbap \(\d+%\)/m);
  });

  test("repeat timm's run, and a script's", async () => {
    expect(await follow('from-timm.md')).toMatch(/Finished.*photos-timm.*tandem train /s);
  });

  describeWith(['mpi'], 'with MPI', () => {
    test('train on two ranks, and go on with one', async () => {
      await follow('cluster.md');
      const log = readJson(cwd, 'runs/cluster/log.json');
      expect(log.map((row) => 'exchangeSeconds' in row)).toEqual([true, true, false]);
    });
  });
});
