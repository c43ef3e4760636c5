// From a script's command line to the words of Tandem's.

import { statSync } from 'node:fs';
import { Command, Option } from 'commander';
import { UserError } from '../../src/errors.ts';
import type { Flags, Script, Translation } from './script.ts';

export interface Translated extends Pick<Translation, 'idle' | 'check'> {
  readonly words: readonly string[];
  readonly notes: readonly string[];
  readonly isDryRun: boolean;
}

/** Python's argparse takes any beginning of a long flag that no other shares. */
function inFull(word: string, own: readonly string[], all: readonly string[]): string {
  const [, flag, value = ''] = word.match(/^(--[^=]+)(=.*)?$/s) ?? [];
  if (!flag || all.includes(flag)) return word;
  const fitting = own.filter((each) => each.startsWith(flag));
  if (fitting.length > 1) throw new UserError(`${flag} could be ${fitting.join(' or ')}. Write it in full.`);
  return (fitting[0] ?? flag) + value;
}

const longFlags = ({ options }: Command): string[] => options.map(({ long }) => long!);

/** Lets `parser` take those of Tandem's flags that the script does not have, and gathers them unread. */
function passingOn(parser: Command, commands: readonly Command[]): Flags {
  const extra: Flags = {};
  for (const { flags, long } of commands.flatMap(({ options }) => options)) {
    if (longFlags(parser).includes(long!)) continue;
    const option = new Option(flags).hideHelp();
    // Under its own name, "--no-x" would change the value of a script's "--x".
    option.attributeName = () => `passed ${long}`;
    parser.addOption(option).on(`option:${option.name()}`, (value?: string | null) => {
      extra[long as keyof Flags] = value ?? true;
    });
  }
  return extra;
}

/** A run of Tandem's own knows its recipe and where its weights came from. */
function withoutBeginning(flags: Flags): Flags {
  const resume = flags['--resume'];
  if (resume === undefined || !isOwnRun(String(resume))) return flags;
  const beginning = ['--recipe', '--init', '--pretrained', '--start-epoch', '--mean-image'];
  return Object.fromEntries(Object.entries(flags).filter(([flag]) => !beginning.includes(flag)));
}

function isOwnRun(path: string): boolean {
  return path.endsWith('.safetensors') || statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** A script's device is the CPU or a CUDA card, which another back end has no use for. */
function withoutDevice(flags: Flags, extra: Flags): Flags {
  const isOther = ['webgpu', 'wasm'].includes(String(extra['--backend']));
  return isOther ? { ...flags, '--device': extra['--device'] } : flags;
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
  const translation = await script.translate(parser.opts() as never, {
    operands: parser.args,
    extra,
    isGiven: (flag) => parser.getOptionValueSource(flag) === 'cli',
    note: (line) => void notes.push(line),
  });
  const known = longFlags(commandNamed(translation.command));
  for (const flag of Object.keys(extra).filter((each) => !known.includes(each))) {
    notes.push(`${flag} has no effect on "tandem ${translation.command}".`);
    delete extra[flag as keyof Flags];
  }
  const words = wordsOf(translation, withoutBeginning(withoutDevice({ ...translation.flags, ...extra }, extra)));
  return { ...translation, words, notes, isDryRun: parser.opts().dryRun === true };
}
