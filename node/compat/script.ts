// What a script's stand-in is made of.

import { type Command, InvalidArgumentError } from 'commander';
import { UserError } from '../../src/errors.ts';
import { MODELS } from '../../src/models/registry.ts';

/** By long flag. `true` is a switch; `undefined` leaves the flag out. */
export type Flags = Record<`--${string}`, string | number | true | undefined>;

/** One of Tandem's commands. */
export interface Translation {
  readonly command: 'train' | 'bench';
  readonly data?: string;
  readonly flags: Flags;
  /** Says why this process has nothing to do. */
  readonly idle?: string;
  /** Before the command runs: refuses, in the script's own terms, a default path that is not there. */
  check?(): void;
}

export interface Context {
  /** With the script's own arguments read. */
  readonly parsed: Command;
  /** The flags of `tandem train` that were given beside the script's. They override the translation. */
  readonly extra: Flags;
  /** Whether the user typed this one of the script's flags. */
  isGiven(name: string): boolean;
  note(line: string): void;
}

export interface Script {
  /** Adds the script's own arguments, with its short forms and defaults. */
  declare(command: Command): Command;
  /**
   * For Tandem's flags that a run remembers, the script's that each follows from. When a run of Tandem's resumes, one
   * is passed only if the user typed any of those: a default must not contradict what the run has.
   */
  readonly sources: Readonly<Record<keyof Flags, readonly string[]>>;
  translate(context: Context): Translation | Promise<Translation>;
}

/** A script's own name for a model or, since messages may suggest them, Tandem's. */
export function modelNamed(name: string, own: Readonly<Record<string, string>>): string {
  if (Object.hasOwn(own, name)) return own[name]!;
  if (MODELS.some((model) => model.name === name)) return name;
  throw new UserError(`There is no model "${name}". Give ${Object.keys(own).join(' or ')}, or one of "tandem models".`);
}

export function decimalNumber(text: string): number {
  if (text.trim() !== '' && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Give a number.');
}

/** The script would have split each batch over `count` devices. */
export function noteOneDevice(count: number, { note }: Context): void {
  if (count > 1) note(`This version trains on one device, so one takes the whole of each batch instead of ${count}.`);
}
