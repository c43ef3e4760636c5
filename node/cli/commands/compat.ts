import type { Command } from 'commander';
import { shellWord } from '../../../src/util/format.ts';
import { SCRIPTS } from '../compat/scripts.ts';
import { translate } from '../compat/translate.ts';
import { terminal } from '../terminal/terminal.ts';
import { leaveSpeakingToFirstRank } from './in-job.ts';

export async function run(args: string[], _flags: object, command: Command): Promise<void> {
  leaveSpeakingToFirstRank();
  const [name, program] = [command.name(), command.parent!.parent!];
  const { script } = await SCRIPTS[name]!.load();
  const { words, notes, check, isDryRun } = await translate(name, script, args, program);
  const line = ['tandem', ...words].map(shellWord).join(' ');
  if (words.includes('--json') && !isDryRun) terminal.note(line);
  else terminal.result(line);
  for (const note of notes) terminal.note(`note: ${note}`);
  if (isDryRun) return;
  check?.();
  terminal.note('');
  await program.parseAsync(words, { from: 'user' });
}
