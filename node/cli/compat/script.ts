// What a script's stand-in is made of.

import { type Command, InvalidArgumentError } from 'commander';
import { MODELS } from '../../../src/models/registry.ts';
import { AUTO } from '../../../src/session/request.ts';
import { didYouMean, UserError } from '../../../src/util/errors.ts';

/** By long flag. `true` is a switch; `undefined` leaves the flag out. */
export type Flags = Record<`--${string}`, string | number | true | undefined>;

/** One of Tandem's commands. */
export interface Translation {
  readonly command: 'train' | 'bench';
  readonly data?: string;
  readonly flags: Flags;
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
  const hint = didYouMean(name, [...Object.keys(own), ...MODELS.map((model) => model.name)]);
  throw new UserError(
    'invalid-option',
    `There is no model "${name}".${hint} Give ${Object.keys(own).join(' or ')}, or one of "tandem models".`,
  );
}

export function decimalNumber(text: string): number {
  if (text.trim() !== '' && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Give a number.');
}

/** The first `count` GPUs, for `--device`. */
export function firstGpus(count: number): string {
  return Array.from({ length: count }, (_, index) => index).join();
}

/** Whether the user chose a back end that has no use for a script's device, which is the CPU or CUDA cards. */
export function hasOtherBackend(extra: Flags): boolean {
  return ['webgpu', 'wasm'].includes(String(extra['--backend']));
}

export function namesSeveral(device: Flags['--device']): boolean {
  return String(device).includes(',');
}

/** Whether `--resume` brings the weights. With `auto`, the command must also be able to start the run. */
export function resumesFromFile(resume: Flags['--resume']): resume is string {
  return typeof resume === 'string' && resume !== '' && resume !== AUTO;
}
