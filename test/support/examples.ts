// The examples of docs/library.md, as the project of someone who has installed the package.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { installedPackage } from './installed.ts';
import { blocksOf, filesAmong } from './manual.ts';
import { scratch, shapeFiles, shapePng } from './scratch.ts';

const BLOCKS = blocksOf('library.md');

export const EXAMPLES = filesAmong(BLOCKS);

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
