import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/paths.ts';

const PAGES = readdirSync(join(ROOT, 'docs'), { recursive: true }).filter((name) => name.endsWith('.md'));

const proseOf = (file) => readFileSync(file, 'utf8').replace(/^```.*?^```/gms, '');
const anchorOf = (title) =>
  title
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');
const anchorsOf = (file) => (proseOf(file).match(/(?<=^#+ ).*/gm) ?? []).map(anchorOf);

test.each(['README.md', 'CHANGELOG.md', ...PAGES.map((name) => `docs/${name}`)])(
  'each link in %s leads somewhere',
  (page) => {
    const from = join(ROOT, page);
    const broken = (proseOf(from).match(/(?<=\]\()(?!https:)[^)]+/g) ?? []).filter((link) => {
      const [path, anchor] = link.split('#');
      const file = path ? join(dirname(from), path) : from;
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    });
    expect(broken).toEqual([]);
  },
);

test('the README leads to every page', () => {
  const readme = readFileSync(join(ROOT, 'README.md'), 'utf8');
  expect(PAGES.filter((name) => !readme.includes(`(docs/${name}`))).toEqual([]);
});
