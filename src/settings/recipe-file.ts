// A recipe as a JSON file.

import { decodeText } from '../data/files.ts';
import { MODELS } from '../models/registry.ts';
import { didYouMean, messageOf, UserError } from '../util/errors.ts';
import { fitsPattern } from './recipes.ts';
import { isSameName, parseRecipe, type Recipe, type WholeRecipe } from './settings.ts';

const MOST_BYTES = 2 ** 20;

function objectOf(value: unknown, place: string, example: string): Record<string, unknown> {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw new UserError('invalid-option', `${place} must hold one JSON object, such as ${example}.`);
}

/** A setting is a value or a flat list. Anything deeper is refused before it is made into text for a message. */
function parseSettings(given: Record<string, unknown>, place: string): Recipe {
  const isNested = (value: unknown): boolean =>
    [value].flat().some((item) => typeof item === 'object' && item !== null);
  const nested = Object.keys(given).find((name) => isNested(given[name]));
  if (nested === undefined) return parseRecipe(given, place);
  throw new UserError(
    'invalid-option',
    `${place}: ${nested} holds an object or a list of lists. Write settings as in {"lr": 0.01}.`,
  );
}

function parseForModels(content: unknown, place: string): Record<string, Recipe> {
  const names = MODELS.map(({ name }) => name);
  const entries = Object.entries(objectOf(content, place, '{"resnet*": {"lr": 0.01}}')).map(([pattern, settings]) => {
    if (!names.some((name) => fitsPattern(name, pattern))) {
      const hint = didYouMean(pattern, names);
      throw new UserError(
        'invalid-option',
        `${place}: no model is called "${pattern}".${hint} A * at the end stands for any ending.`,
      );
    }
    const entry = `${place}: ${pattern}`;
    const recipe = parseSettings(objectOf(settings, entry, '{"lr": 0.01}'), entry);
    if (recipe.model !== undefined)
      throw new UserError('invalid-option', `${entry} cannot choose the model. Move "model" to the top.`);
    return [pattern, recipe];
  });
  return Object.fromEntries(entries);
}

/** A run's `args.json` is a recipe with a `run` entry beside the settings, for what does not decide the result. */
export function parseRecipeFile(bytes: Uint8Array, file: string): WholeRecipe {
  if (bytes.length > MOST_BYTES)
    throw new UserError('invalid-option', `${file} is over 1 MiB, which no recipe is. Check the path.`);
  const text = decodeText(bytes, file);
  let content: unknown;
  try {
    content = JSON.parse(text);
  } catch (error) {
    const reason = messageOf(error).replace(/\s+/g, ' ');
    throw new UserError('invalid-option', `${file} is not valid JSON: ${reason}. A recipe looks like {"epochs": 10}.`);
  }
  const { run: _, ...written } = objectOf(content, file, '{"epochs": 10}');
  const key = Object.keys(written).find((name) => isSameName(name, 'forModels'));
  if (key === undefined) return parseSettings(written, file);
  const { [key]: forModels, ...settings } = written;
  return { ...parseSettings(settings, file), forModels: parseForModels(forModels, `${file}: ${key}`) };
}
