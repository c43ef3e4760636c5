// From a script's command line to the words of Tandem's.

import { existsSync } from 'node:fs';
import { Command, Option } from 'commander';
import { UserError } from '../../../src/util/errors.ts';
import { findResumable } from '../../host/run/resumable.ts';
import {
  type Context,
  type Flags,
  hasOtherBackend,
  namesSeveral,
  resumesFromFile,
  type Script,
  type Translation,
} from './script.ts';

interface Translated extends Pick<Translation, 'check'> {
  readonly words: readonly string[];
  readonly notes: readonly string[];
  readonly isDryRun: boolean;
}

/** Python's argparse takes any beginning of a long flag that no other shares. */
function inFull(word: string, own: readonly string[], all: readonly string[]): string {
  const [, flag, value = ''] = word.match(/^(--[^=]+)(=.*)?$/s) ?? [];
  if (!flag || all.includes(flag)) return word;
  const fitting = own.filter((each) => each.startsWith(flag));
  if (fitting.length > 1)
    throw new UserError('invalid-option', `${flag} could be ${fitting.join(' or ')}. Write it in full.`);
  return (fitting[0] ?? flag) + value;
}

const longFlags = ({ options }: Command): string[] => options.map(({ long }) => long!);

/** Its value is kept apart: Tandem's "--no-x" must not change a script's "--x". */
class PassedOption extends Option {
  override attributeName(): string {
    return `passed ${this.long}`;
  }
}

/** Lets `parser` take those of Tandem's flags that the script does not have, and gathers them unread. */
function passingOn(parser: Command, commands: readonly Command[]): Flags {
  const extra: Flags = {};
  for (const { flags, long } of commands.flatMap(({ options }) => options)) {
    if (longFlags(parser).includes(long!)) continue;
    const option = new PassedOption(flags).hideHelp();
    parser.addOption(option).on(`option:${option.name()}`, (value?: string | null) => {
      extra[long as keyof Flags] = value ?? true;
    });
  }
  return extra;
}

async function resumesOwnRun(flags: Flags): Promise<boolean> {
  const path = flags['--resume'];
  return resumesFromFile(path) && existsSync(path) && (await findResumable(path)).kind === 'Tandem';
}

/** A run of Tandem's own knows its recipe, and all that the user does not say again. */
function typedAlone(flags: Flags, { sources }: Script, { isGiven }: Context): Flags {
  const all: Script['sources'] = { '--recipe': [], ...sources };
  return Object.fromEntries(Object.entries(flags).filter(([flag]) => all[flag as keyof Flags]?.some(isGiven) ?? true));
}

function withoutDevice(flags: Flags, { extra, note }: Context): Flags {
  if (!hasOtherBackend(extra) || extra['--device']) return flags;
  if (namesSeveral(flags['--device']))
    note(`--backend ${extra['--backend']} has one device, which takes the whole of each batch.`);
  return { ...flags, '--device': undefined };
}

function wordsOf({ command, data }: Translation, flags: Flags): string[] {
  const options = Object.entries(flags).flatMap(([flag, value]) => {
    if (value === undefined) return [];
    // A value that begins with a dash could be taken for the next flag.
    return value === true ? [flag] : String(value).startsWith('-') ? [`${flag}=${value}`] : [flag, String(value)];
  });
  return [command, ...(data === undefined ? [] : [data.replace(/^-/, './-')]), ...options];
}

/** `program` is Tandem's own command line. */
export async function translate(
  name: string,
  script: Script,
  args: readonly string[],
  program: Command,
): Promise<Translated> {
  const parser = script.declare(new Command(`tandem compat ${name}`).exitOverride());
  const own = longFlags(parser);
  parser
    .option('--dry-run', 'print the equal command, and do not run it')
    .addHelpText('after', '\nAny other flag of "tandem train", such as --size or --stop-after, is passed on.');
  const commandNamed = (wanted: string): Command => program.commands.find((each) => each.name() === wanted)!;
  const extra = passingOn(parser, [commandNamed('train'), commandNamed('bench')]);
  const all = [...longFlags(parser), '--help'];
  parser.parse(
    args.map((word) => inFull(word, own, all)),
    { from: 'user' },
  );

  const notes: string[] = [];
  const context: Context = {
    parsed: parser,
    extra,
    isGiven: (flag) => parser.getOptionValueSource(flag) === 'cli',
    note: (line) => void notes.push(line),
  };
  const translation = await script.translate(context);
  const known = longFlags(commandNamed(translation.command));
  for (const flag of Object.keys(extra).filter((each) => !known.includes(each))) {
    notes.push(`${flag} has no effect on "tandem ${translation.command}".`);
    delete extra[flag as keyof Flags];
  }
  const isResumed = await resumesOwnRun({ ...translation.flags, ...extra });
  const flags = isResumed ? typedAlone(translation.flags, script, context) : translation.flags;
  // The scripts write over an earlier run without asking.
  const room: Flags = translation.command === 'train' && !extra['--overwrite'] ? { '--set-aside': true } : {};
  const words = wordsOf(translation, withoutDevice({ ...flags, ...room, ...extra }, context));
  return { ...translation, words, notes, isDryRun: parser.opts().dryRun === true };
}
