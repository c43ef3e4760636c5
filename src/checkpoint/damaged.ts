import { UserError } from '../util/errors.ts';

export function damaged(source: string, reason: string): UserError {
  return new UserError('invalid-weights', `${source} is damaged: ${reason}. Copy or download it again.`);
}
