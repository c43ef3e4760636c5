import type { Chosen } from '../../../src/settings/settings.ts';
import { parseRecipe, ROWS } from '../../../src/settings/settings.ts';

/** The settings among a command's flags. `ownModel` is there once a module that `--model` names is loaded. */
export function settingsIn(flags: object): Chosen {
  const { ownModel } = flags as Chosen;
  const stated = parseRecipe(Object.fromEntries(Object.entries(flags).filter(([name]) => name in ROWS)));
  return { ...stated, ...(ownModel && { ownModel }) };
}
