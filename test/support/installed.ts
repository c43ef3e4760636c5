// The package as its users get it: from the file that `npm pack` makes, with its declared dependencies and no others.

import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { readJson } from './folders.ts';
import { madeOnce } from './made-once.ts';
import { IS_THOROUGH } from './needs.ts';
import { ROOT } from './paths.ts';

const { scripts: _, ...manifest } = readJson(ROOT, 'package.json');
const HOME = join('node_modules', manifest.name);

const npm = (cwd, ...args) => execFileSync('npm', [...args, '--loglevel=error'], { cwd, encoding: 'utf8' }).trim();

/** From a copy without scripts: before version 11, npm always runs `prepare`, which would rebuild under the other tests. */
function pack(copy) {
  const tops = ['', ...manifest.files.map((path) => path.split('/')[0])];
  cpSync(ROOT, copy, { recursive: true, filter: (path) => tops.includes(relative(ROOT, path).split('/')[0]) });
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));
  return join(copy, npm(copy, 'pack'));
}

/** Thorough tests have npm install it. The others link the checkout's copies of its dependencies. */
async function install(project) {
  const file = pack(join(project, 'source'));
  writeFileSync(join(project, 'package.json'), '{}');
  if (IS_THOROUGH) return npm(project, 'install', file, '--no-audit', '--prefer-offline');
  mkdirSync(join(project, HOME), { recursive: true });
  execFileSync('tar', ['-xzf', file, '-C', join(project, HOME), '--strip-components=1']);
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
}

export async function installedPackage() {
  return join(await madeOnce('installed', install), HOME);
}
