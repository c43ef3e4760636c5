// The flags of `train` that ask for more files and lines.

import { type Command, InvalidArgumentError } from 'commander';
import type { z } from 'zod';
import { outputOptionsSchema, USUAL_SAVE_MINUTES, USUAL_STATE_PATTERN } from '../../host/run/output-options.ts';
import { parseDuration, wholeNumber } from '../values.ts';

function checked(schema: z.ZodType, advice: string): (text: string) => string {
  return (text) => {
    if (schema.safeParse(text).success) return text;
    throw new InvalidArgumentError(advice);
  };
}

export function addOutputFlags(command: Command): Command {
  const { keepState, chainerLog, graph } = outputOptionsSchema.shape;
  const withEpoch = checked(keepState, 'Give a name with {epoch} in it and no folder, such as model-{epoch}.');
  const plain = 'Give a name without a folder, which no other file of the run has.';
  return command
    .optionsGroup('Output:')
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
      checked(chainerLog, plain),
    )
    .option('--graph <name>', "write the model's graph for Graphviz", checked(graph, plain));
}
