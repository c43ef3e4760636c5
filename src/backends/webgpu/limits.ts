import { UserError } from '../../errors.ts';
import { nodesOfKind, type ProgramSet } from '../../graph/program.ts';
import { formatShape, type Shape, sameShape } from '../../graph/shape.ts';

export interface Need {
  readonly shape: Shape;
  readonly bytes: number;
  /** The layer that it belongs to. */
  readonly origin: string;
}

export function mebibytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toPrecision(4))} MiB`;
}

/** The length of the inputs' first axis. */
export function batchSizeOf({ programs }: ProgramSet): number {
  const inputs = Object.values(programs).flatMap((program) => nodesOfKind(program, 'input'));
  return Math.max(1, ...inputs.map(({ outputs }) => outputs[0]!.shape[0] ?? 1));
}

/** Refuses a set with a tensor that one binding cannot hold, and names the largest batch at which every tensor fits. */
export function requireTensorsFit(set: ProgramSet, needs: readonly Need[], limit: number): void {
  const tooLarge = needs.filter(({ bytes }) => bytes > limit).toSorted((a, b) => b.bytes - a.bytes);
  if (tooLarge.length === 0) return;
  const weight = tooLarge.find(({ shape }) => Object.values(set.state).some((other) => sameShape(other, shape)));
  const { shape, bytes, origin } = weight ?? tooLarge[0]!;
  const fitting = Math.floor((batchSizeOf(set) * limit) / bytes);
  const smaller = weight ? 'a smaller --model' : fitting > 0 ? `--batch-size ${fitting} or less` : 'a smaller --size';
  throw new UserError(
    `A ${formatShape(shape)} tensor${origin && ` in ${origin}`} needs ${mebibytes(bytes)}, and this adapter's limit ` +
      `for one tensor is ${mebibytes(limit)}. Use ${smaller}, or another --backend.`,
  );
}
