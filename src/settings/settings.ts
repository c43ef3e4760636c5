// The types, schemas and defaults that follow from the table of settings.

import { z } from 'zod';
import type { Model } from '../models/model.ts';
import { didYouMean, UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import type { Row } from './row.ts';
import { TABLE } from './table.ts';

type Table = typeof TABLE;
export type Group = keyof Table;
type NameIn<Of extends Group> = { [Each in Of]: keyof Table[Each] }[Of];
type Name = NameIn<Group>;
type RowOf<Of extends Name> = Extract<Table[Group], Record<Of, unknown>>[Of];

export type Settings = { [Each in Name]: RowOf<Each> extends Row<infer Value> ? Value : never };

export const GROUPS = Object.keys(TABLE) as Group[];
export const ROWS: { readonly [Each in Name]: Row<Settings[Each]> } = Object.assign({}, ...Object.values(TABLE));
export const SETTING_NAMES = Object.keys(ROWS) as Name[];

export function namesIn<Of extends Group>(group: Of): NameIn<Of>[] {
  return Object.keys(TABLE[group]) as NameIn<Of>[];
}

/** One column of the table, for the rows that have it. */
export function column(cell: (row: Row, name: Name) => unknown): Recipe {
  const cells = SETTING_NAMES.map((name) => [name, cell(ROWS[name], name)]);
  return Object.fromEntries(cells.filter(([, value]) => value !== undefined));
}

/** For training from random weights. `resolveSettings` chooses the other two. */
export const DEFAULTS = column((row) => row.default) as Omit<Settings, 'batchSize' | 'size'>;

/** Those that a resumed run may change. It keeps the others, or it would not be the same run. */
export function changeable(settings: Recipe): Recipe {
  return column((row, name) => row.mayChange && settings[name]);
}

/** For stored values, which may lack all but the `required`. */
function schemaOf<Of extends Name>(names: readonly Of[], required: readonly Of[]): z.ZodType<Pick<Settings, Of>> {
  const shape = names.map((name) => {
    const { schema, default: usual }: Row = ROWS[name];
    return [name, required.includes(name) ? schema : schema.default(usual)];
  });
  return z.object(Object.fromEntries(shape)) as z.ZodType as z.ZodType<Pick<Settings, Of>>;
}

export const settingsSchema = schemaOf(SETTING_NAMES, ['model', 'size', 'batchSize', 'epochs', 'optimizer', 'lr']);
export const augmentationSchema = schemaOf(namesIn('augmentation'), []);
export const preprocessingSchema = schemaOf(
  [
    'size',
    'cropFraction',
    'resize',
    'cropMode',
    'interpolation',
    'resizer',
    'reducedDecode',
    'background',
    'valueRange',
    'mean',
    'std',
  ],
  ['size', 'cropFraction', 'interpolation', 'mean', 'std'],
);

export type Recipe = Partial<Settings>;

/** Settings as a user gives them. With a model of their own, `model` is its name. */
export interface Chosen extends Recipe {
  readonly ownModel?: Model;
}

/** A recipe as it is written down, before its model is known. */
export interface WholeRecipe extends Recipe {
  /** What differs for the models that a pattern such as `vgg*` names. A later entry overrides an earlier one. */
  readonly forModels?: Readonly<Record<string, Recipe>>;
}

export interface NamedRecipe {
  readonly name: string;
  /** Its line in "tandem recipes". */
  readonly summary: string;
  readonly recipe: WholeRecipe;
  /** Whether its milestones are meant to stay where they are in a shorter run. */
  readonly keepsMilestones?: boolean;
}

/** Those that are a height and a width. */
export const SIZE_NAMES = ['size', 'startSize', 'evalSize', 'resize'] as const;

const bare = (name: string): string => name.replace(/[-_ ]/g, '').toLowerCase();
const SETTINGS_BY_BARE_NAME = new Map(SETTING_NAMES.map((name) => [bare(name), name]));

/** `batchSize`, `batch-size` and `batch_size` are one name. */
export function isSameName(a: string, b: string): boolean {
  return bare(a) === bare(b);
}

/** Checks some settings. `file` is the recipe file that they come from, if any. */
export function parseRecipe(given: Readonly<Record<string, unknown>>, file?: string): Recipe {
  const recipe: Record<string, unknown> = {};
  for (const [written, value] of Object.entries(given)) {
    const name = SETTINGS_BY_BARE_NAME.get(bare(written));
    if (!name)
      throw new UserError(
        'invalid-option',
        `${file}: there is no setting "${written}".${didYouMean(written, SETTING_NAMES)}`,
      );
    if (name in recipe) throw new UserError('invalid-option', `${file}: ${name} is given twice. Remove one.`);
    const result = ROWS[name].schema.safeParse(value);
    if (!result.success) {
      const reason = result.error.issues[0]!.message.replace(/^[A-Z][^:]*: /, '').replace(/, received \w+$/, '');
      const subject = file ? `${file}: ${written}` : option(name);
      throw new UserError('invalid-option', say`${subject} cannot be ${JSON.stringify(value)}: ${reason}.`);
    }
    recipe[name] = result.data;
  }
  return recipe as Recipe;
}
