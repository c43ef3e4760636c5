// The options that ask for more files and lines. They change no result, and a resumed run keeps them.

import { z } from 'zod';
import { HISTORY, OTHER_FILES, RESULTS, TEXT_LOG } from './file-names.ts';

/** Chainer's log alone may share a file: the history. */
const TAKEN = [...RESULTS, ...OTHER_FILES, TEXT_LOG].filter((name) => name !== HISTORY);
const EPOCH_FIELD = /\{epoch(-1)?(?::(\d))?\}/;

export const USUAL_STATE_PATTERN = 'epoch-{epoch}';
export const USUAL_SAVE_MINUTES = 10;

const fileName = z.string().refine((name) => /^(?!\.\.?$)[^/\\\0]+$/.test(name) && !TAKEN.includes(name));
const pattern = fileName.refine((name) => EPOCH_FIELD.test(name));
const graphName = fileName.refine((name) => name !== HISTORY);

export const outputOptionsSchema = z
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

export type OutputOptions = z.infer<typeof outputOptionsSchema>;

/** The names under which each epoch is kept. `keepLast` alone keeps the state. */
export function keptPatterns({ keepWeights, keepState, keepLast }: OutputOptions): {
  weights?: string;
  state?: string;
} {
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
