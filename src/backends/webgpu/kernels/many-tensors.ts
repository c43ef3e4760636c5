// Kernels that treat many tensors in one dispatch. The tensors lie in a few banks, which are bound whole, and a table
// tells each workgroup where its piece of each operand is. Tensors whose code comes out equal share a dispatch.

import type { Expression } from '../../../graph/expression.ts';
import type { Value } from '../../../graph/program.ts';
import { sizeOf } from '../../../graph/shape.ts';
import { type Dispatch, Shader, type Target } from '../shader.ts';
import { constantTensor, quadsIn, type Tensor } from '../tensor.ts';
import { clear } from './elementwise.ts';
import { describeExpression, ExpressionWriter } from './expression.ts';

const THREADS = 256;
const PIECE = 8 * THREADS;

interface Job {
  readonly size: number;
  /** Statements for quad `quad` of the piece. `operand` gives a tensor's quad there, or its only element. */
  write(operand: (tensor: Tensor, isWritten?: boolean) => string, shader: Shader): string;
}

interface Written {
  readonly shader: Shader;
  readonly code: string;
  readonly operands: readonly Tensor[];
  readonly size: number;
}

function writeJob(target: Target, { size, write }: Job): Written {
  const shader = new Shader(target);
  const operands: Tensor[] = [];
  const code = write((tensor, isWritten) => {
    let index = operands.findIndex(({ allocation }) => allocation === tensor.allocation);
    if (index < 0) index = operands.push(tensor) - 1;
    const bank = shader.array({ ...tensor, allocation: tensor.allocation.within!.bank }, 'vec4<f32>', isWritten);
    return sizeOf(tensor.shape) === size ? `${bank}[start${index} + quad]` : `${bank}[start${index}].xxxx`;
  }, shader);
  return { shader, code, operands, size };
}

/** A row holds a piece's count of elements, then the quad at which it starts in each operand's bank. */
function tableRows({ operands, size }: Written): number[][] {
  return Array.from({ length: Math.ceil(quadsIn(size) / PIECE) }, (_, piece) => [
    Math.min(4 * PIECE, size - 4 * piece * PIECE),
    ...operands.map(
      ({ shape, allocation }) => allocation.within!.offset / 16 + (sizeOf(shape) === size ? piece * PIECE : 0),
    ),
  ]);
}

function launchJobs(target: Target, jobs: readonly (Job & { readonly what: string })[]): Dispatch[] {
  const banks: unknown[] = [];
  const numberOf = (bank: unknown): number => (banks.includes(bank) ? banks.indexOf(bank) : banks.push(bank) - 1);
  const alike = new Map<string, { what: string; members: Written[] }>();
  for (const job of jobs) {
    const written = writeJob(target, job);
    const key = `${written.operands.map(({ allocation }) => numberOf(allocation.within!.bank))} ${written.code}`;
    if (!alike.has(key)) alike.set(key, { what: job.what, members: [] });
    alike.get(key)!.members.push(written);
  }
  return [...alike.values()].map(({ what, members }) => {
    const { shader, code, operands } = members[0]!;
    const rows = members.flatMap(tableRows);
    const table = shader.array(constantTensor(Uint32Array.from(rows.flat())), 'u32');
    const body = `let row = group * ${operands.length + 1};
      let count = ${table}[row];
      ${operands.map((_, index) => `let start${index} = ${table}[row + ${index + 1}];`).join('\n')}
      for (var quad = thread; 4 * quad < count; quad += ${THREADS}) {
        ${code}
      }`;
    const bytes = members
      .flatMap((member) => member.operands)
      .reduce((sum, { allocation }) => sum + allocation.bytes, 0);
    const label = `${what} of ${members.length} tensor${members.length > 1 ? 's' : ''}`;
    return shader.launch({ label, threads: THREADS, groups: rows.length, body, bytes });
  });
}

/** New values for state tensors of one size, which one thread stores only after it has worked out them all. */
export type Assignments = readonly { readonly state: Tensor; readonly expression: Expression }[];

export function updateState(
  target: Target,
  all: readonly Assignments[],
  tensorOf: (value: Value) => Tensor,
): Dispatch[] {
  const jobs = all.map((assignments) => ({
    what: `update by ${describeExpression(assignments.at(-1)!.expression)}`,
    size: sizeOf(assignments[0]!.state.shape),
    write(operand: Parameters<Job['write']>[0]): string {
      const writer = new ExpressionWriter((value) => operand(tensorOf(value)));
      const stores = assignments.map(
        ({ state, expression }) => `${operand(state, true)} = ${writer.nameOf(expression)};`,
      );
      return [writer.code, ...stores].join('\n');
    },
  }));
  return launchJobs(target, jobs);
}

/** It looks at the bits, since WGSL may assume that every float is finite. */
export function anyNonFinite(target: Target, tensors: readonly Tensor[], found: Tensor): Dispatch[] {
  const jobs = tensors.map((tensor) => ({
    what: 'overflow check',
    size: sizeOf(tensor.shape),
    write: (operand: Parameters<Job['write']>[0], shader: Shader): string =>
      `let exponents = bitcast<vec4u>(${operand(tensor)}) & vec4u(0x7f800000);
      if (any((exponents == vec4u(0x7f800000)) & (4 * quad + vec4u(0, 1, 2, 3) < vec4u(count)))) {
        atomicStore(&${shader.array(found, 'atomic<u32>', true)}[0], bitcast<u32>(1f));
      }`,
  }));
  return [clear(target, found), ...launchJobs(target, jobs)];
}
