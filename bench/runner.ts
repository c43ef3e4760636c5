// The command line that runs parts, for `npm run bench` and for the portable benchmark.

import { writeFileSync } from 'node:fs';
import { availableParallelism, constants, cpus, machine, totalmem, type } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { table } from '../node/cli/terminal/table.ts';
import { terminal } from '../node/cli/terminal/terminal.ts';
import { wholeNumber } from '../node/cli/values.ts';
import { PACKAGE } from '../node/host/system/package.ts';
import { findModel } from '../src/models/registry.ts';
import { messageOf, USER_ERROR_STATUS } from '../src/util/errors.ts';
import { bytes, counted, duration } from '../src/util/format.ts';
import type { Options, Part, Report } from './part.ts';

type Parts = Readonly<Record<string, Part>>;

export interface RunnerOptions extends Options {
  readonly json?: boolean;
  readonly out?: string;
}

function listed(heading: string, parts: Parts): string {
  const rows = table(
    Object.entries(parts).map(([name, { title }]) => [`  ${name}`, title]),
    2,
  );
  return ['', heading, ...rows.map((row) => row.trimEnd())].join('\n');
}

async function bench(wanted: Parts, { json, out, ...options }: RunnerOptions): Promise<void> {
  const print = (...paragraphs: string[]): void => {
    const text = `${paragraphs.filter(Boolean).join('\n\n')}\n`;
    if (json) terminal.note(text);
    else terminal.result(text);
  };
  const versions = `Tandem ${PACKAGE.version}, Node ${process.versions.node}, ${type()} on ${machine()}`;
  const hardware = `${cpus()[0]?.model.trim()}, ${counted(availableParallelism(), 'core')}, ${bytes(totalmem())}`;
  print(
    `${versions}; ${hardware}. A figure with a range is the median of ` +
      `${counted(options.rounds, 'round')}, with the least and the greatest. ` +
      "Ratios are taken round by round, and above 1 Tandem is faster. Memory is the process's resident peak.",
  );
  const parts: Record<string, Report> = {};
  const results = { versions, hardware, options, parts };
  const save = (): void => void (out && writeFileSync(out, JSON.stringify(results)));
  save();
  for (const [name, { title, run }] of Object.entries(wanted)) {
    const start = performance.now();
    parts[name] = await run(options).catch((error: unknown) => ({
      paragraphs: [`Failed: ${messageOf(error)}`],
      hasFailed: true,
    }));
    if (parts[name].hasFailed) process.exitCode = 1;
    save();
    terminal.note(`${name} took ${duration((performance.now() - start) / 1000)}.\n`);
    print(`## ${title}`, ...parts[name].paragraphs);
  }
  if (json) terminal.json(results);
}

export function parseModels(text: string): string[] {
  try {
    return [...new Set(text.split(',').map((name) => findModel(name).name))];
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

// Exiting ends the contenders and removes the temporary folders, which a signal alone would not.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

interface Benchmark {
  readonly usual: Parts;
  readonly others?: Parts;
  /** Of a turn, unless the command line says. */
  readonly seconds: number;
  /** Gives the options that the parts get. */
  complete?(given: RunnerOptions): RunnerOptions;
}

export function benchCommand(
  name: string,
  { usual, others = {}, seconds, complete = (given) => given }: Benchmark,
): Command {
  const all = { ...usual, ...others };
  return new Command(name)
    .addArgument(new Argument('[parts...]').choices(Object.keys(all)))
    .option('--rounds <N>', 'turns for each contender', wholeNumber(1), 5)
    .option('--seconds <N>', 'of a turn at steps or at loading', wholeNumber(1), seconds)
    .option('--models <names>', 'such as resnet18,resnet50; whole runs and parity take the first', parseModels)
    .option('--together', "compile all models' steps at once: quicker on many cores, in more memory")
    .option('--json', 'print one JSON value at the end, and the tables to standard error')
    .addHelpText('after', listed('Parts that run unless some are named:', usual))
    .addHelpText('after', Object.keys(others).length > 0 ? listed('Parts that run only when named:', others) : '')
    .exitOverride(({ exitCode }) => process.exit(exitCode && USER_ERROR_STATUS))
    .action((names: string[], given: RunnerOptions) =>
      bench(names.length > 0 ? Object.fromEntries(names.map((each) => [each, all[each]!])) : usual, complete(given)),
    );
}
