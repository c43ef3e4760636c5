// The kinds of value that settings have. Each is also read from text, as a flag or an address gives it.

import { z } from 'zod';
import { NONE } from '../util/wording.ts';

export const MAX_SIDE = 4096;

/** Flags are text, and people quote numbers in files. */
export function number(allowed: string, isAllowed: (value: number) => boolean = () => true): z.ZodType<number> {
  const fromText = (value: unknown): unknown =>
    typeof value === 'string' && value.trim() !== '' && Number.isFinite(Number(value)) ? Number(value) : value;
  return z.preprocess(fromText, z.number(`expected ${allowed}`).refine(isAllowed, `expected ${allowed}`));
}

/** An array, or its items separated by commas. */
export function list<Items>(schema: z.ZodType<Items>): z.ZodType<Items> {
  const fromText = (value: unknown): unknown =>
    value === '' ? [] : typeof value === 'string' || typeof value === 'number' ? String(value).split(',') : value;
  // Each bad item would be described, and only the first is reported.
  const untilFault = (items: unknown): unknown => {
    if (!Array.isArray(items) || !(schema instanceof z.ZodArray)) return items;
    const fault = items.findIndex((item) => !z.validate(schema.element, item));
    return fault < 0 ? items : items.slice(0, fault + 1);
  };
  return z.preprocess((value) => untilFault(fromText(value)), schema);
}

export function range(item: z.ZodType<number>): z.ZodType<[number, number]> {
  const pair = z.tuple([item, item], 'expected two numbers, such as 0.5,1');
  return list(pair.refine(([least, greatest]) => least <= greatest, 'expected the smaller number first'));
}

export function choice<const Names extends readonly string[]>(names: Names): z.ZodType<Names[number]> {
  return z.preprocess(
    (value) => (typeof value === 'string' ? value.toLowerCase() : value),
    z.enum(names, `expected one of ${names.join(', ')}`),
  );
}

export function orNone<Value>(schema: z.ZodType<Value>): z.ZodType<Value | null> {
  const fromText = (value: unknown): unknown =>
    typeof value === 'string' && value.toLowerCase() === NONE ? null : value;
  return z.preprocess(fromText, schema.nullable());
}

export const anyNumber = number('a number');
export const positive = number('a number above 0', (value) => value > 0);
export const nonNegative = number('a number of 0 or more', (value) => value >= 0);
export const belowOne = number('a number from 0 to below 1', (value) => value >= 0 && value < 1);
export const fraction = number('a number above 0 and up to 1', (value) => value > 0 && value <= 1);

export function between(least: number, most: number): z.ZodType<number> {
  return number(`a number from ${least} to ${most}`, (value) => value >= least && value <= most);
}

export function whole(least: number, most: number = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  const span = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  return number(`a whole number ${span}`, (value) => Number.isInteger(value) && value >= least && value <= most);
}

export const chance = between(0, 1);
export const count = whole(1);
const side = whole(1, MAX_SIDE);
export const rgb = (item: z.ZodType<number>): z.ZodType<number[]> =>
  list(z.array(item).length(3, 'expected three numbers, such as 0.5,0.5,0.5'));

export const size = z.preprocess(
  (value) => {
    const sides = typeof value === 'object' ? [value].flat() : String(value).split(/[x×]/i);
    return sides.length === 1 ? [sides[0], sides[0]] : sides;
  },
  z.tuple([side, side], 'expected a side such as 224, or height and width such as 160x224'),
);
