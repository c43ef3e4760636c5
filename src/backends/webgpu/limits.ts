import { nodesOfKind, type ProgramSet } from '../../graph/program.ts';
import { formatShape, type Shape, sameShape, sizeOf } from '../../graph/shape.ts';
import { UserError } from '../../util/errors.ts';
import type { Text } from '../../util/wording.ts';
import { option, say } from '../../util/wording.ts';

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

/** A fully connected layer over a whole map flattens its weight, which is as large as the image makes that map. */
function growsWithPicture({ programs }: ProgramSet, weight: Shape): boolean {
  const reshapes = Object.values(programs).flatMap((program) => nodesOfKind(program, 'reshape'));
  return sizeOf(weight.slice(0, -2)) > 1 && reshapes.some(({ inputs }) => sameShape(inputs[0]!.shape, weight));
}

function adviceOnWeight(set: ProgramSet, { shape }: Need): Text {
  const resize = growsWithPicture(set, shape)
    ? say` From random weights, a smaller ${option('size')} shrinks it too.`
    : '';
  return say`It is a weight, so a smaller batch would not help. Use another ${option('model')} or ${option('backend')}.${resize}`;
}

function adviceOnActivation(set: ProgramSet, { bytes }: Need, limit: number): Text {
  const fitting = Math.floor((batchSizeOf(set) * limit) / bytes);
  const smaller = fitting > 0 ? say`${option('batchSize', fitting)} or less` : say`a smaller ${option('size')}`;
  return say`Use ${smaller}, or another ${option('backend')}.`;
}

/** Refuses a set with a tensor that one binding cannot hold, and says what would make every tensor fit. */
export function requireTensorsFit(set: ProgramSet, needs: readonly Need[], limit: number): void {
  const tooLarge = needs.filter(({ bytes }) => bytes > limit).toSorted((a, b) => b.bytes - a.bytes);
  if (tooLarge.length === 0) return;
  const weight = tooLarge.find(({ shape }) => Object.values(set.state).some((other) => sameShape(other, shape)));
  const need = weight ?? tooLarge[0]!;
  const advice = weight ? adviceOnWeight(set, weight) : adviceOnActivation(set, need, limit);
  throw new UserError('out-of-memory', [
    `A ${formatShape(need.shape)} tensor${need.origin && ` in ${need.origin}`} needs ${mebibytes(need.bytes)}, and `,
    `this adapter's limit for one tensor is ${mebibytes(limit)}. `,
    advice,
  ]);
}
