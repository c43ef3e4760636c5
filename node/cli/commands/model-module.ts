// `--model ./my-model.js`. Only the command line names code to run: a checkpoint or a recipe never does.

import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { ownModel } from '../../../src/library/own-model.ts';
import { registerModel } from '../../../src/models/registry.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { shellWord } from '../../../src/util/format.ts';

const modules = new Map<string, string>();

/** The module's innermost line that led to an error, as `:12`. */
function lineIn(url: string, error: unknown): string {
  if (!(error instanceof Error)) return '';
  return lineIn(url, error.cause) || (/^:\d+/.exec(error.stack?.split(url)[1] ?? '')?.[0] ?? '');
}

/** Gives the name under which the module's model is now registered. */
export async function loadModelModule(path: string): Promise<string> {
  if (!existsSync(path)) throw new UserError(`The model's module ${path} does not exist. Check the path.`);
  const url = pathToFileURL(await realpath(path)).href;
  try {
    const { default: definition } = await import(url);
    if (definition === undefined) {
      throw new UserError('It has no default export. Write: export default { name, size, build }');
    }
    const model = ownModel(definition);
    registerModel(model);
    modules.set(model.name, path);
    return model.name;
  } catch (error) {
    const isCommonJs = error instanceof SyntaxError && /'export'|import statement/.test(error.message);
    const hint = isCommonJs ? '. Node reads it as CommonJS, so end its name with .mjs.' : '';
    throw new UserError(`${path}${lineIn(url, error)}: ${messageOf(error)}${hint}`);
  }
}

/** What a command needs to open a checkpoint of this model, with its leading space. Empty for a built-in one. */
export function modelFlag(name: string): string {
  const path = modules.get(name);
  return path === undefined ? '' : ` --model ${shellWord(path)}`;
}
