// The settings live in the address, under the flags' names. All else here follows from it.

import { computed, effect, signal } from '@preact/signals';
import { decodeMeanImage } from '../../../src/checkpoint/checkpoint.ts';
import type { WeightsChoice } from '../../../src/checkpoint/open.ts';
import type { StoredTensor } from '../../../src/checkpoint/safetensors.ts';
import { recipeFromQuery, recipeToQuery, trainCommand } from '../../../src/settings/arguments.ts';
import { isPlanned } from '../../../src/settings/planned.ts';
import { applyRecipe, mergeRecipes, RECIPES, recipeNamed, resolveSettings } from '../../../src/settings/recipes.ts';
import type { Recipe, Settings } from '../../../src/settings/settings.ts';
import { changeable, column, DEFAULTS } from '../../../src/settings/settings.ts';
import { DURATION_FORMS, secondsIn } from '../../../src/util/duration.ts';
import { UserError } from '../../../src/util/errors.ts';
import { shellWord } from '../../../src/util/format.ts';
import { flagOf, kebabCase, NONE, option, say } from '../../../src/util/wording.ts';
import type { TrainingOptions } from '../engine/training.ts';
import type { WeightsSummary } from '../engine/weights.ts';
import { data, validation } from './data.ts';
import { adapter, engine } from './engine.ts';
import { wordsFor } from './task.ts';

/** They say how to run, not what. */
const PAGE_OPTIONS = ['recipe', 'time', 'backend', 'tune', 'save-every'];
const SAVE_EVERY_SECONDS = 60;

export const TRAIN_ALL = { freeze: '', 'cache-features': '' };

export const query = signal<Readonly<Record<string, string>>>(Object.fromEntries(new URLSearchParams(location.search)));

/** An empty value removes its name. */
export function changeQuery(changes: Readonly<Record<string, string>>): void {
  query.value = Object.fromEntries(Object.entries({ ...query.value, ...changes }).filter(([, value]) => value !== ''));
  const search = new URLSearchParams(query.value).toString();
  history.replaceState(null, '', `${location.pathname}${search && `?${search}`}${location.hash}`);
}

/** The file that `init` names. An address cannot hold it, so it must be chosen again after a reload. */
export const firstWeights = signal<({ readonly file: File } & Omit<WeightsSummary, 'model'>) | undefined>(undefined);

/** What Gluon's and Chainer's files are read against. */
export function weightsChoice(): WeightsChoice {
  return { model: queryOverRecipe.value.model ?? DEFAULTS.model, classes: data.value?.classes.map(({ name }) => name) };
}

export async function startFromFile(file: File): Promise<void> {
  const { model, ...summary } = await engine.describeWeights(file, weightsChoice());
  firstWeights.value = { file, ...summary };
  const isOtherModel = model !== undefined && model !== weightsChoice().model;
  changeQuery({ init: file.name, pretrained: '', ...(isOtherModel && { model, ...TRAIN_ALL }) });
}

/** The image that `mean-image` names, which must likewise be chosen again after a reload. */
export const meanImageFile = signal<{ readonly file: File; readonly image: StoredTensor } | undefined>(undefined);

export async function chooseMeanImage(file: File): Promise<void> {
  meanImageFile.value = {
    file,
    image: decodeMeanImage(new Uint8Array(await file.arrayBuffer()), file.name),
  };
  changeQuery({ 'mean-image': file.name });
}

function meanImageOf({ meanImage: name }: Recipe): StoredTensor | undefined {
  if (!name) return undefined;
  if (meanImageFile.value?.file.name === name) return meanImageFile.value.image;
  throw new UserError('not-found', `Choose the mean image ${name}, under Every other setting.`);
}

/** What is wrong with a setting's own text. */
export function faultIn(name: keyof Settings): string | undefined {
  const text = query.value[kebabCase(name)];
  try {
    if (text !== undefined) recipeFromQuery([[kebabCase(name), text]]);
    return undefined;
  } catch (error) {
    return wordsFor(error);
  }
}

export const isSample = computed(() => data.value?.origin.kind === 'generated');

/** Drawn shapes need no download, and little training. That would do photographs no good, so the address omits it. */
export const effectiveQuery = computed((): Readonly<Record<string, string>> => {
  const { init, freeze, time } = query.value;
  const quick = isSample.value && !time && { recipe: 'quick', ...(!init && !freeze && { pretrained: 'false' }) };
  const { recipe, ...others }: Record<string, string> = { ...quick, ...query.value };
  return recipe === undefined || recipe === NONE ? others : { recipe, ...others };
});

/** What the recipe that the address names says for its model, under the address's names. */
export const recipeQuery = computed((): Readonly<Record<string, string>> => {
  const { recipe = '', model, pretrained, init } = effectiveQuery.value;
  const given = {
    ...(model && { model }),
    ...(pretrained === 'false' && { pretrained: false }),
    ...(init && { init }),
  };
  const stated = recipeToQuery(applyRecipe(RECIPES.get(recipe.toLowerCase()) ?? {}, given));
  return Object.fromEntries(stated.filter(([, value]) => value !== NONE));
});

export const queryOverRecipe = computed(() => ({ ...recipeQuery.value, ...effectiveQuery.value }));

export function resetSettings(): void {
  const names = Object.keys(query.value).filter(
    (name) => name === 'recipe' || name === 'time' || !PAGE_OPTIONS.includes(name),
  );
  changeQuery(Object.fromEntries(names.map((name) => [name, ''])));
}

export const options = computed((): TrainingOptions => {
  const { backend, tune, 'save-every': seconds } = query.value;
  return {
    backend: backend === 'wasm' ? 'wasm' : 'webgpu',
    tune: tune !== 'false',
    saveEverySeconds: Number(seconds) > 0 ? Number(seconds) : SAVE_EVERY_SECONDS,
  };
});

export const hasHardware = computed(() => options.value.backend === 'wasm' || Boolean(adapter.value));

interface Choice {
  /** What differs from the recipe. */
  readonly given: Recipe;
  readonly recipe: Recipe;
  /** As far as they are known before the hub's weights are read. */
  readonly settings: Settings;
  /** Whether the automatic plan takes the run. The settings are then not known until it starts. */
  readonly isPlanned: boolean;
  /** The plan's limit, in seconds. */
  readonly time?: number;
}

function timeLimit(): number | undefined {
  const { time } = query.value;
  const seconds = time === undefined ? undefined : secondsIn(time);
  if (time === undefined || seconds) return seconds;
  throw new UserError('invalid-option', say`${option('time')} cannot be "${time}". Give ${DURATION_FORMS}.`);
}

function choose(extra: Recipe): Choice {
  const { recipe: name, init } = effectiveQuery.value;
  const named = recipeNamed(name);
  const typed = recipeFromQuery(Object.entries(effectiveQuery.value).filter(([key]) => !PAGE_OPTIONS.includes(key)));
  const planned = isPlanned(typed, name);
  const isPretrained = !planned && init === undefined && named.pretrained === undefined;
  const given = { ...(isPretrained && { pretrained: true }), ...extra, ...typed };
  const recipe = mergeRecipes(named, given);
  const { train = Infinity, val = 1 } = data.value ?? {};
  const trained =
    val > 0 || validation.value ? train : Math.round(train * (1 - resolveSettings(recipe, train).holdOut));
  return {
    given,
    recipe,
    isPlanned: planned,
    time: planned ? timeLimit() : undefined,
    settings: resolveSettings(
      recipe,
      Math.max(1, trained),
      init === undefined ? undefined : firstWeights.value,
      meanImageOf(recipe),
    ),
  };
}

function tryChoosing(extra: Recipe): Choice | { readonly error: string } {
  try {
    return choose(extra);
  } catch (error) {
    return { error: wordsFor(error) };
  }
}

const asTyped = computed(() => tryChoosing({}));
const suitedBatch = signal<Recipe>({});

effect(() => {
  const typed = asTyped.value;
  suitedBatch.value = {};
  if ('error' in typed || typed.isPlanned || typed.recipe.batchSize !== undefined || !data.value || !hasHardware.value)
    return;
  engine.suitableBatchSize(options.value, typed.settings, data.value.classes.length).then(
    (batchSize) => {
      if (asTyped.value === typed && batchSize < typed.settings.batchSize) suitedBatch.value = { batchSize };
    },
    // Starting the run meets the same mistake, and reports it.
    () => {},
  );
});

export const choice = computed(() => tryChoosing(suitedBatch.value));

/** By the address alone, so that a half-typed value does not change the form. */
export const isAutomatic = computed(() => {
  const { recipe, pretrained, ...others } = effectiveQuery.value;
  const stated = column((_, name) => others[kebabCase(name)]);
  return isPlanned({ ...stated, ...(pretrained !== undefined && { pretrained: pretrained === 'true' }) }, recipe);
});

/** What the address states of the settings that a resumed run may change. */
export const resumeChanges = computed((): Recipe => ('error' in choice.value ? {} : changeable(choice.value.given)));

export const command = computed(() =>
  'error' in choice.value
    ? null
    : trainCommand(
        data.value?.origin.root ?? 'photos',
        choice.value.given,
        effectiveQuery.value.recipe,
        validation.value?.origin.root,
      ) + (choice.value.time ? ` ${flagOf('time')} ${shellWord(query.value.time!)}` : ''),
);
