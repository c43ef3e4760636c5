import { closest, distance } from 'fastest-levenshtein';
import type { Text, Wording } from './wording.ts';
import { AS_OPTIONS, inWords } from './wording.ts';

/** A message may quote a name from a damaged file, of any length. */
const LINE = { longest: 5000, kept: 500 };

const shortened = (line: string): string =>
  line.length > LINE.longest ? `${line.slice(0, LINE.kept)} … ${line.slice(-LINE.kept)}` : line;

/** Programs test these, so none is ever renamed. docs/library.md says what each means. */
export type ErrorCode =
  | 'invalid-option'
  | 'invalid-model'
  | 'invalid-data'
  | 'invalid-weights'
  | 'not-found'
  | 'output-exists'
  | 'in-use'
  | 'file-system'
  | 'download-failed'
  | 'cannot-resume'
  | 'data-changed'
  | 'cannot-export'
  | 'not-finite'
  | 'out-of-memory'
  | 'device'
  | 'not-set-up'
  | 'distributed';

/** Something the user can put right. It names the cause and the fix, and is shown without a stack. */
export class UserError extends Error {
  override name = 'UserError';

  /** The `message` is `text` in the library's words. */
  constructor(
    readonly code: ErrorCode,
    readonly text: Text,
    options?: ErrorOptions,
  ) {
    super(errorInWords(text, AS_OPTIONS), options);
  }

  /** The same failure, with more said after it. */
  and(more: Text): UserError {
    return new UserError(this.code, [this.text, ' ', more], { cause: this });
  }
}

export function errorInWords(text: Text, wording: Wording): string {
  return inWords(text, wording).split('\n').map(shortened).join('\n');
}

export const USER_ERROR_STATUS = 2;

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function textOf(error: unknown): Text {
  return error instanceof UserError ? error.text : messageOf(error);
}

/** The known name that is nearest to a mistyped one, if any is near. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const [typed, folded] = [name.toLowerCase(), known.map((each) => each.toLowerCase())];
  const found = closest(typed, folded);
  const isNear = distance(typed, found) <= Math.max(2, typed.length / 3) || found.startsWith(typed);
  return isNear ? known[folded.indexOf(found)] : undefined;
}

/** A sentence, with its leading space, that offers it; or nothing. */
export function didYouMean(name: string, known: readonly string[]): string {
  const meant = nearest(name, known);
  return meant === undefined ? '' : ` Did you mean "${meant}"?`;
}

/** Names the first few items and counts the rest. */
export function listSome(items: readonly string[], most = 5): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}
