// The examples of docs/library.md, as the project of someone who has installed the package.

import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { installedPackage } from './installed.ts';
import { ROOT } from './paths.ts';
import { scratch, shapeFiles, shapePng } from './scratch.ts';

const PAGE = readFileSync(join(ROOT, 'docs/library.md'), 'utf8');
const BLOCKS = Array.from(PAGE.matchAll(/^```(\w+)\n(.*?)^```/gms), ([, language, code]) => ({ language, code }));

/** By the name in each one's first line. */
export const EXAMPLES = Object.fromEntries(
  BLOCKS.filter(({ language }) => language !== 'sh').map(({ code }) => [/^\S+ ([\w.-]+)/.exec(code)[1], code]),
);

/** Each one's words after `tandem`. */
export const COMMANDS = BLOCKS.filter(({ language }) => language === 'sh').flatMap(({ code }) =>
  code
    .trim()
    .split('\n')
    .map((line) => line.split(' ').slice(1)),
);

export async function exampleProject(files = {}) {
  const project = scratch({
    ...EXAMPLES,
    ...(await shapeFiles('photos/', 5)),
    'new.jpg': await shapePng('ring', 99),
    'package.json': '{"type": "module"}',
    'node_modules/': '',
    ...files,
  });
  symlinkSync(await installedPackage(), join(project, 'node_modules/tandem-train'));
  return project;
}
