// Settings as text, under the flags' names: in a page's address, and in a command.

import { findModel } from '../models/registry.ts';
import { didYouMean, UserError } from '../util/errors.ts';
import { shellWord } from '../util/format.ts';
import { flagOf, kebabCase, NONE } from '../util/wording.ts';
import { applyRecipe, RECIPES } from './recipes.ts';
import type { Row } from './row.ts';
import { DEFAULTS, parseRecipe, type Recipe, ROWS, SETTING_NAMES, type Settings, SIZE_NAMES } from './settings.ts';

function statedIn(recipe: Recipe): (keyof Settings)[] {
  return SETTING_NAMES.filter((name) => recipe[name] !== undefined);
}

function toText(recipe: Recipe, name: keyof Settings): string {
  const size = SIZE_NAMES.find((each) => each === name);
  const sides = size && recipe[size];
  return sides ? [...new Set(sides)].join('x') : String(recipe[name] ?? NONE);
}

/** The schema reads all but switches from text. A switch without a value is on. */
function fromText(name: keyof Settings, text: string): unknown {
  const usual = (DEFAULTS as Recipe)[name];
  if (typeof usual === 'boolean' && /^(true|false|)$/i.test(text)) return text.toLowerCase() !== 'false';
  return usual === null && text === '' ? null : text;
}

export function recipeToQuery(recipe: Recipe): [name: string, value: string][] {
  return statedIn(recipe).map((name) => [kebabCase(name), toText(recipe, name)]);
}

export function recipeFromQuery(entries: Iterable<[string, string]>): Recipe {
  const recipe: Recipe = {};
  for (const [written, text] of entries) {
    const name = SETTING_NAMES.find((known) => kebabCase(known) === written);
    if (!name) {
      const hint = didYouMean(written, SETTING_NAMES.map(kebabCase)) || ' Remove it.';
      throw new UserError('invalid-option', `The address has no setting "${written}".${hint}`);
    }
    if (name in recipe) throw new UserError('invalid-option', `The address has ${written} twice. Remove one.`);
    Object.assign(recipe, parseRecipe({ [name]: fromText(name, text) }));
  }
  if (recipe.model !== undefined) findModel(recipe.model);
  return recipe;
}

/** A value that begins with a dash could be taken for the next flag. */
function withValue(flag: string, text: string): string {
  return `${flag}${text.startsWith('-') ? '=' : ' '}${shellWord(text)}`;
}

/** The command that trains with `recipe` over the one named, for a POSIX shell. */
export function trainCommand(data: string, recipe: Recipe, recipeName?: string, val?: string): string {
  const named = recipeName === undefined ? {} : RECIPES.get(recipeName.toLowerCase());
  const stated = named && applyRecipe(named, recipe.model === undefined ? {} : { model: recipe.model });
  const flags = statedIn(recipe).flatMap((name) => {
    const [flag, value] = [flagOf(name), recipe[name]];
    // A recipe in a file may turn anything on. So may the data or the starting weights, where the default depends on them.
    const { defaultInWords }: Row = ROWS[name];
    const isOffAnyway = stated && !stated[name] && !defaultInWords && name !== 'resize';
    if ((value === null || value === false) && isOffAnyway) return [];
    if (value === false) return [flagOf(`no-${name}`)];
    return [value === true ? flag : withValue(flag, toText(recipe, name))];
  });
  if (recipeName !== undefined) flags.unshift(withValue(flagOf('recipe'), recipeName));
  if (val !== undefined) flags.unshift(withValue(flagOf('val'), val));
  return ['tandem train', shellWord(data.replace(/^-/, './-')), ...flags].join(' ');
}
