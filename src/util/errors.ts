import { closest, distance } from 'fastest-levenshtein';

/** A message may quote a name from a damaged file, of any length. */
const LINE = { longest: 5000, kept: 500 };

const shortened = (line: string): string =>
  line.length > LINE.longest ? `${line.slice(0, LINE.kept)} … ${line.slice(-LINE.kept)}` : line;

/** Something the user can put right. The message names the cause and the fix, and is shown without a stack. */
export class UserError extends Error {
  override name = 'UserError';

  constructor(message = '', options?: ErrorOptions) {
    super(message.split('\n').map(shortened).join('\n'), options);
  }
}

export const USER_ERROR_STATUS = 2;

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A sentence, with its leading space, that offers the nearest known name; empty if none is near. */
export function didYouMean(name: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const typed = name.toLowerCase();
  const nearest = closest(typed, known);
  const isNear = distance(typed, nearest) <= Math.max(2, typed.length / 3) || nearest.startsWith(typed);
  return isNear ? ` Did you mean "${nearest}"?` : '';
}

/** Names the first few items and counts the rest. */
export function listSome(items: readonly string[], most = 5): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}
