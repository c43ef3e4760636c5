import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { adviceOn } from '../../src/checkpoint/foreign/import.ts';
import { paddleRefusal } from '../../src/checkpoint/foreign/refusals.ts';
import { defaultWeights, findModel } from '../../src/models/registry.ts';
import { normalisationState } from '../../src/train/programs/normalise.ts';
import { inPageTerms, REWORDINGS } from '../../web/page/state/wording.ts';
import { ROOT } from '../support/paths.ts';

function messageFrom(work) {
  try {
    work();
  } catch (error) {
    return error.message;
  }
}

test.each([
  ["Choose that, or other first weights: random ones, or Chainer's .npz.", messageFrom(() => defaultWeights('nin'))],
  ['It fits squeezenet1.1: use the model squeezenet1.1.', adviceOn(findModel('squeezenet1.1'))],
  ['Choose its model under Set up. Those of Gluon, ChainerMN and Food-101 take such files.', adviceOn(undefined)],
  ['Choose pretrained weights instead.', paddleRefusal('f').message],
  [
    'Set resize to 8x8 under More settings, or choose another.',
    messageFrom(() => normalisationState({ meanImage: 'f', resize: [9, 9] }, { shape: [3, 8, 8] })),
  ],
])('the page says: %s', (ending, message) => {
  expect(inPageTerms(message).slice(-ending.length)).toBe(ending);
});

test('each rewording still has its message in the core', () => {
  const folder = join(ROOT, 'src');
  const source = readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('\n')
    // Strings that go on in the next line are joined, and what is filled in becomes a word.
    .replace(/['"`] \+\n\s*['"`]/g, '')
    .replace(/\$\{[^}]*\}/g, 'x');
  const lost = REWORDINGS.filter(([{ source: pattern }]) => !new RegExp(pattern.replace(/\$$/, '')).test(source));
  expect(lost).toEqual([]);
});
