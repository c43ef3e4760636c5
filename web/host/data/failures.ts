// The browser's failures with files and storage, in words that say what to do.

import { messageOf, UserError } from '../../../src/util/errors.ts';

const CHOOSE_AGAIN = 'Choose the images again.';
const MISSING = `does not exist. If it was moved or renamed, choose the images again.`;
const NOT_ALLOWED = `may not be read by this page. ${CHOOSE_AGAIN}`;

const FILE_FAILURES: Record<string, string> = {
  NotFoundError: MISSING,
  TypeMismatchError: MISSING,
  NotAllowedError: NOT_ALLOWED,
  SecurityError: NOT_ALLOWED,
  NotReadableError: `has changed since it was chosen, or cannot be read. ${CHOOSE_AGAIN}`,
};

export function missing(path: string): UserError {
  return new UserError('not-found', `${path} ${MISSING}`);
}

/** The message is the path, the cause, a full stop, and the fix. */
export function explainReading(error: unknown, path: string): UserError {
  if (error instanceof UserError) return error;
  const known = error instanceof DOMException ? FILE_FAILURES[error.name] : undefined;
  return new UserError('file-system', `${path} ${known ?? `cannot be read (${reasonOf(error)}). ${CHOOSE_AGAIN}`}`);
}

export async function naming<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw explainReading(error, path);
  }
}

/** Why a file could not be read, worded to follow its name. */
export function causeOf(error: unknown, path = ''): string {
  const { message } = explainReading(error, path);
  return (message.startsWith(`${path} `) ? message.slice(path.length + 1) : message).split('. ')[0]!;
}

/** Fit to stand in brackets. */
export function reasonOf(error: unknown): string {
  return messageOf(error).split(/\.(?:\s|$)|\n/)[0]!;
}

function isStorageFull(error: unknown): boolean {
  return error instanceof DOMException && error.name === 'QuotaExceededError';
}

/** `what` starts the message. */
export function explainStoring(error: unknown, what: string, otherwise: string): UserError {
  if (error instanceof UserError) return error;
  return new UserError(
    'file-system',
    isStorageFull(error)
      ? `${what} does not fit in the browser's storage. Delete old runs or free some disk space, or ${otherwise}.`
      : `${what} cannot be kept in the browser's storage (${reasonOf(error)}). Allow this site to store data, or ${otherwise}.`,
  );
}
