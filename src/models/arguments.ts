// timm's `model_args`. Those that differ from a row's own are part of the model's name, as in
// `vit_base_patch16_224@depth=6,global_pool=avg`, so that whatever records a model's name records them too.

import { z } from 'zod';
import { UserError } from '../util/errors.ts';
import type { Architecture, Model } from './model.ts';

export type ModelArguments = Readonly<Record<string, unknown>>;

/** Well past any published model. They keep a damaged file from asking for an endless one. */
export const DEPTH = z.number().int().min(1).max(128);
export const WIDTH = z.number().int().min(1).max(8192);
export const EPSILON = z.number().positive().max(1);

/** A row's architecture, and the way to others of its family. */
export function configurable<Schema extends z.ZodObject>(
  schema: Schema,
  build: (options: z.output<Schema>) => Architecture,
  given: z.input<Schema>,
): Pick<Model, 'architecture' | 'family'> {
  const own = schema.parse(given);
  return { architecture: build(own), family: { own, schema, build: (options) => build(options as z.output<Schema>) } };
}

function toText(value: unknown): string {
  return Array.isArray(value) ? value.join('x') : String(value);
}

function fromText(text: string): unknown {
  if (/^\d+(x\d+)+$/.test(text)) return text.split('x').map(Number);
  return /^(true|false|null|\d+(\.\d+)?(e-\d+)?)$/.test(text) ? JSON.parse(text.replace(/^0+(?=\d)/, '')) : text;
}

export function splitName(name: string): { base: string; args: ModelArguments } {
  const [base = '', list] = name.split(/@(.*)/s);
  const entries = list?.split(',').map((item) => item.split(/=(.*)/s)) ?? [];
  return { base, args: Object.fromEntries(entries.map(([key, text = '']) => [key, fromText(text)])) };
}

/** The row itself, if it has these arguments already. */
export function withArguments(row: Model, args: ModelArguments): Model {
  const { family } = row;
  const known = Object.keys(family?.own ?? {});
  const changed = Object.keys(args).filter(
    (key) => !known.includes(key) || toText(args[key]) !== toText(family!.own[key]),
  );
  if (changed.length === 0) return row;
  const unknown = changed.find((key) => !known.includes(key));
  if (!family || unknown !== undefined) {
    throw new UserError(
      'invalid-option',
      `Tandem's ${row.name} has no argument "${unknown}". It takes ${known.join(', ') || 'none'}.`,
    );
  }
  const { data, error } = family.schema.safeParse({ ...family.own, ...args });
  if (error) {
    const { path, message } = error.issues[0]!;
    const key = String(path[0]);
    throw new UserError(
      'invalid-option',
      `Tandem's ${row.name} cannot take ${key} ${JSON.stringify(args[key] ?? family.own[key])}. ${message}.`,
    );
  }
  const name = `${row.name}@${changed.sort().map((key) => `${key}=${toText(data[key])}`)}`;
  return {
    ...row,
    name,
    architecture: family.build(data),
    family: { ...family, own: data },
    pretrained: undefined,
    nearest: row.nearest ?? row.name,
  };
}
