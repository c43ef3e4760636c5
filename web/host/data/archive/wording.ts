import { UserError } from '../../../../src/util/errors.ts';
import { OVERGROWN } from '../../../../src/util/limits.ts';

/** The way round any trouble with an archive. */
export const UNPACK_IT = 'unpack it yourself and choose the folder';

export function damaged(name: string, reason: string): UserError {
  return new UserError(
    'invalid-data',
    `${name} is damaged or cut short (${reason}). Download or copy it again, or ${UNPACK_IT}.`,
  );
}

export function overgrown(name: string): UserError {
  return new UserError('invalid-data', `${name} ${OVERGROWN}. If you trust it, ${UNPACK_IT}.`);
}
