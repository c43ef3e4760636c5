// `--model ./my-model.js`. Only the command line names code to run: a checkpoint or a recipe never does.

import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { ownModel } from '../../../src/library/own-model.ts';
import type { Model } from '../../../src/models/model.ts';
import { textOf, UserError } from '../../../src/util/errors.ts';
import { say } from '../../../src/util/wording.ts';

/** The module's innermost line that led to an error, as `:12`. */
function lineIn(url: string, error: unknown): string {
  if (!(error instanceof Error)) return '';
  return lineIn(url, error.cause) || (/^:\d+/.exec(error.stack?.split(url)[1] ?? '')?.[0] ?? '');
}

export async function loadModelModule(path: string): Promise<Model> {
  if (!existsSync(path)) throw new UserError('not-found', `The model's module ${path} does not exist. Check the path.`);
  const url = pathToFileURL(await realpath(path)).href;
  try {
    const { default: definition } = await import(url);
    if (definition === undefined) {
      throw new UserError('invalid-model', 'It has no default export. Write: export default { name, size, build }');
    }
    return ownModel(definition);
  } catch (error) {
    const isCommonJs = error instanceof SyntaxError && /'export'|import statement/.test(error.message);
    const hint = isCommonJs ? '. Node reads it as CommonJS, so end its name with .mjs.' : '';
    throw new UserError('invalid-model', say`${path}${lineIn(url, error)}: ${textOf(error)}${hint}`);
  }
}
