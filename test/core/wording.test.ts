import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { UserError } from '../../src/util/errors.ts';
import { AS_FLAGS, AS_OPTIONS, inWords, option, say } from '../../src/util/wording.ts';
import { AS_LABELS } from '../../web/page/state/wording.ts';
import { ROOT } from '../support/paths.ts';

test('each front end names an option in its own way, and leaves what the user wrote alone', () => {
  const text = say`${'--a.png'}: ${option('batchSize')}, ${option('resize', [8, 9])}, ${option('ema', null)}, ${option('nesterov', false)}`;
  expect([AS_FLAGS, AS_OPTIONS, AS_LABELS].map((wording) => inWords(text, wording))).toEqual([
    '--a.png: --batch-size, --resize 8x9, --ema none, --no-nesterov',
    '--a.png: "batchSize", { resize: [8,9] }, { ema: null }, { nesterov: false }',
    '--a.png: batch size, resize = 8x9, ema = none, nesterov = false',
  ]);
  expect(new UserError('invalid-option', text).message).toBe(inWords(text, AS_OPTIONS));
});

function codeIn(...folders) {
  return folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true })
      .filter((name) => /(?<!generated)\.ts$/.test(name))
      .map((name) => [
        join(folder, name),
        readFileSync(join(ROOT, folder, name), 'utf8').replace(/^\s*(\/\/|\/?\*).*/gm, ''),
      ]),
  );
}

const flagsIn = (sources, pattern) =>
  sources.flatMap(([file, code]) => (code.match(pattern) ?? []).map((flag) => `${file}: ${flag}`));

test("the core and the libraries name no flag, and Node's host names none of train's", async () => {
  expect(flagsIn(codeIn('src', 'web/host', 'web/library', 'node/library'), /(?<![\w-])--[a-z][\w-]*/g)).toEqual([]);
  const { createProgram } = await import('../../node/cli/command-line.ts');
  const flags = createProgram().commands[0].options.map(({ long }) => long);
  expect(flagsIn(codeIn('node/host'), new RegExp(`(${flags.join('|')})(?![\\w-])`, 'g'))).toEqual([]);
});

test('the manual has every code', () => {
  const codes = readFileSync(join(ROOT, 'src/util/errors.ts'), 'utf8').match(/(?<=\| ')[a-z-]+/g);
  const manual = readFileSync(join(ROOT, 'docs/library.md'), 'utf8');
  expect(codes.length).toBeGreaterThan(10);
  expect(codes.filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});
