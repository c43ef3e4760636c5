// The flags of `train` that ask for more files and lines. They change no result, and a resumed run keeps them.

import { type Command, InvalidArgumentError } from 'commander';
import { z } from 'zod';
import { parseDuration } from '../../cli/arguments/duration.ts';
import { wholeNumber } from '../../cli/arguments/flags.ts';
import { HISTORY, OTHER_FILES, RESULTS, TEXT_LOG } from './file-names.ts';

/** Chainer's log alone may share a file: the history. */
const TAKEN = [...RESULTS, ...OTHER_FILES, TEXT_LOG].filter((name) => name !== HISTORY);
const EPOCH_FIELD = /\{epoch(-1)?(?::(\d))?\}/;

const USUAL_STATE_PATTERN = 'epoch-{epoch}';
export const USUAL_SAVE_MINUTES = 10;

const fileName = z.string().refine((name) => /^(?!\.\.?$)[^/\\\0]+$/.test(name) && !TAKEN.includes(name));
const pattern = fileName.refine((name) => EPOCH_FIELD.test(name));
const graphName = fileName.refine((name) => name !== HISTORY);

export const reportFlagsSchema = z
  .object({
    logInterval: z.number().int().min(0),
    validateEvery: z.number().int().min(1),
    /** In seconds; 0 is never. */
    saveEvery: z.number().min(0),
    keepLast: z.number().int().min(1),
    keepWeights: pattern,
    keepState: pattern,
    chainerLog: fileName,
    graph: graphName,
  })
  .partial();

export type ReportFlags = z.infer<typeof reportFlagsSchema>;

/** The names under which each epoch is kept. `keepLast` alone keeps the state. */
export function keptPatterns({ keepWeights, keepState, keepLast }: ReportFlags): { weights?: string; state?: string } {
  const state = keepState ?? (keepLast && !keepWeights ? USUAL_STATE_PATTERN : undefined);
  return { ...(keepWeights && { weights: keepWeights }), ...(state && { state }) };
}

/** `{epoch}` counts from 1, `{epoch-1}` from 0, and `{epoch:4}` has four digits. */
export function epochFileName(name: string, epoch: number): string {
  const filled = name.replace(EPOCH_FIELD, (_, less = 0, digits = 0) =>
    String(epoch + Number(less)).padStart(Number(digits), '0'),
  );
  return `${filled.replace(/\.safetensors$/, '')}.safetensors`;
}

/** The epoch whose file under this pattern has that name, if any. */
export function epochOfFile(pattern: string, name: string): number | undefined {
  const field = EPOCH_FIELD.exec(pattern)!;
  const epoch = Number.parseInt(name.slice(field.index), 10) - Number(field[1] ?? 0);
  return epoch >= 1 && epochFileName(pattern, epoch) === name ? epoch : undefined;
}

function checked(schema: z.ZodType<string>, advice: string): (text: string) => string {
  return (text) => {
    if (schema.safeParse(text).success) return text;
    throw new InvalidArgumentError(advice);
  };
}

export function addReportFlags(command: Command): Command {
  const withEpoch = checked(pattern, 'Give a name with {epoch} in it and no folder, such as model-{epoch}.');
  const plain = 'Give a name without a folder, which no other file of the run has.';
  return command
    .optionsGroup('More output:')
    .option('--log-interval <steps>', "log the epoch's scores so far, and the speed, this often", wholeNumber(0))
    .option('--validate-every <steps>', 'validate in mid-epoch too', wholeNumber(1))
    .option(
      '--save-every <time>',
      `save in mid-epoch too, this often: 90s, 1h30m or never (default: ${USUAL_SAVE_MINUTES}m)`,
      parseDuration,
    )
    .option('--keep-weights <name>', "keep each epoch's weights, under a name such as model-{epoch}", withEpoch)
    .option('--keep-state <name>', 'the same, with all that --resume needs', withEpoch)
    .option(
      '--keep-last <N>',
      `of those, keep the last N epochs and the best; alone, it implies --keep-state ${USUAL_STATE_PATTERN}`,
      wholeNumber(1),
    )
    .option(
      '--chainer-log <name>',
      "write a log with Chainer's keys; log.json gets both kinds",
      checked(fileName, plain),
    )
    .option('--graph <name>', "write the model's graph for Graphviz", checked(graphName, plain));
}
