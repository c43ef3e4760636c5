import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mergeRecipes, RECIPES, resolveSettings } from '../../src/settings/recipes.ts';
import { VALUES } from './oracle.ts';

/** What test/oracle/recipes.py stored. */
export const scripts = JSON.parse(readFileSync(join(VALUES, 'recipes.json'), 'utf8'), (key, value) =>
  key === 'data' ? new Uint8Array(Buffer.from(value, 'base64')) : value,
);

export function settingsOf(recipe, given = {}) {
  return resolveSettings(mergeRecipes(RECIPES.get(recipe), given), Infinity);
}
