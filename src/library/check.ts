// Checks what a caller passes, since JavaScript does not.

import { z } from 'zod';
import { didYouMean, UserError } from '../util/errors.ts';

/** `owner` starts a message. An option that is undefined counts as left out, and an unknown one is refused. */
export function checkOptions<Shape extends z.ZodRawShape>(
  owner: string,
  shape: Shape,
  given: unknown,
): z.output<z.ZodObject<Shape>> {
  const names = Object.keys(shape);
  if (typeof given !== 'object' || given === null) {
    throw new UserError('invalid-option', `${owner} takes an object of options, such as { ${names[0]}: … }.`);
  }
  const stated = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  const unknown = Object.keys(stated).find((name) => !names.includes(name));
  if (unknown)
    throw new UserError('invalid-option', `${owner} has no option "${unknown}".${didYouMean(unknown, names)}`);
  const result = z.object(shape).safeParse(stated);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  const name = String(path[0]);
  if (!(name in stated)) throw new UserError('invalid-option', `${owner} needs the option "${name}".`);
  throw new UserError(
    'invalid-option',
    `${owner} cannot take that "${name}": ${message.replace(/^[A-Z][^:]*: /, '')}.`,
  );
}

export const count = z.number().int().min(1);
