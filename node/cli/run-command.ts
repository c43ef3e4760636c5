import { CommanderError } from 'commander';
import { errorInWords, USER_ERROR_STATUS, UserError } from '../../src/util/errors.ts';
import { AS_FLAGS } from '../../src/util/wording.ts';
import { explainFileError } from '../host/system/files.ts';
import { createProgram } from './command-line.ts';
import { terminal } from './terminal/terminal.ts';

/** Runs a command line. A user's mistake becomes one message and an exit status. */
export async function runCommand(args: readonly string[]): Promise<void> {
  try {
    await createProgram().parseAsync(args, { from: 'user' });
  } catch (thrown) {
    terminal.clearProgress();
    // A rank that fails outside its job has nobody to speak for it.
    terminal.isSilent = false;
    const error = explainFileError(thrown);
    if (error instanceof UserError) terminal.note(`error: ${errorInWords(error.text, AS_FLAGS)}`);
    else if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : USER_ERROR_STATUS;
  }
}
