// Output that cannot be written must not cost a run its save, so the command goes on and fails at its end.

import { USER_ERROR_STATUS } from '../../../src/util/errors.ts';
import { fileErrorCause } from '../../host/system/files.ts';
import { terminal } from './terminal.ts';

/** A reader such as `head` has left early, or the terminal has closed. */
const NO_READER = ['EPIPE', 'EIO'];

export function handleOutputErrors(): void {
  let hasFailed = false;
  // There is nowhere left to tell of this, and no result is lost.
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (hasFailed || NO_READER.includes(error.code ?? '')) return;
    hasFailed = true;
    const cause = fileErrorCause(error) ?? `cannot be written (${error.message})`;
    terminal.note(`error: Standard output ${cause}. What was printed is incomplete: send it to another place.`);
    process.once('exit', () => {
      process.exitCode ||= USER_ERROR_STATUS;
    });
  });
}
