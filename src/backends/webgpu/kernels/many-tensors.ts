// Kernels that treat many tensors in one dispatch. The tensors lie in a few banks, which are bound whole, and a table
// tells each workgroup where its piece of each operand is. Tensors whose code comes out equal share a dispatch.

import type { Expression } from '../../../graph/expression.ts';
import type { Value } from '../../../graph/program.ts';
import { sizeOf } from '../../../graph/shape.ts';
import { counted } from '../../../util/format.ts';
import { type Allocation, totalBytes } from '../../allocation.ts';
import { type Dispatch, range, repeat, Shader, type Target } from '../shader.ts';
import { constantTensor, quadsIn, type Tensor } from '../tensor.ts';
import { clear } from './elementwise.ts';
import { ExpressionWriter } from './expression.ts';

const THREADS = 256;
const PIECE = 8 * THREADS;

/** Gives a job's operands as WGSL, and notes what the table must hold for them. */
class Operands {
  readonly shader: Shader;
  readonly tensors: Tensor[] = [];
  readonly numbers: number[] = [];
  /** Statements that run once in each thread. */
  readonly preamble = new Set<string>();

  constructor(
    target: Target,
    readonly size: number,
  ) {
    this.shader = new Shader(target);
  }

  /** The tensor's quad `quad` of the piece, or its only element. */
  tensor(tensor: Tensor, isWritten = false): string {
    let index = this.tensors.findIndex(({ allocation }) => allocation === tensor.allocation);
    if (index < 0) index = this.tensors.push(tensor) - 1;
    const bank = this.shader.array({ ...tensor, allocation: tensor.allocation.within!.bank }, 'vec4<f32>', isWritten);
    if (sizeOf(tensor.shape) === this.size) return `${bank}[start${index} + quad]`;
    this.preamble.add(`let scalar${index} = ${bank}[start${index}].xxxx;`);
    return `scalar${index}`;
  }

  /** From the table, so that tensors that differ only in a rate or a decay share their code. */
  number(value: number): string {
    return `number${this.numbers.push(value) - 1}`;
  }

  /** For each piece: its count of elements, the quad at which it starts in each tensor's bank, and the numbers. */
  rows(): number[][] {
    const bits = new Uint32Array(Float32Array.from(this.numbers).buffer);
    return range(Math.ceil(quadsIn(this.size) / PIECE)).map((piece) => [
      Math.min(4 * PIECE, this.size - 4 * piece * PIECE),
      ...this.tensors.map(
        ({ shape, allocation }) => allocation.within!.offset / 16 + (sizeOf(shape) === this.size ? piece * PIECE : 0),
      ),
      ...bits,
    ]);
  }
}

interface Job {
  readonly size: number;
  /** Statements for one quad. They see `count`, the elements in the piece. */
  write(operands: Operands): string;
}

function launchAlike(what: string, code: string, members: readonly Operands[]): Dispatch {
  const { shader, tensors, numbers, preamble } = members[0]!;
  const rows = members.flatMap((member) => member.rows());
  const table = shader.array(constantTensor(Uint32Array.from(rows.flat())), 'u32');
  const body = `let row = group * ${rows[0]!.length};
    let count = ${table}[row];
    ${repeat(tensors.length, (at) => `let start${at} = ${table}[row + ${1 + at}];`)}
    ${repeat(numbers.length, (at) => `let number${at} = vec4f(bitcast<f32>(${table}[row + ${1 + tensors.length + at}]));`)}
    ${[...preamble].join('\n')}
    for (var quad = thread; 4 * quad < count; quad += ${THREADS}) {
      ${code}
    }`;
  const bytes = totalBytes(members.flatMap((member) => member.tensors.map(({ allocation }) => allocation)));
  const label = `${what} of ${counted(members.length, 'tensor')}`;
  return shader.launch({ label, threads: THREADS, groups: rows.length, body, bytes });
}

function launchJobs(target: Target, what: string, jobs: readonly Job[]): Dispatch[] {
  const banks: Allocation[] = [];
  const numberOf = (bank: Allocation): number => (banks.includes(bank) ? banks.indexOf(bank) : banks.push(bank) - 1);
  const alike = new Map<string, { code: string; members: Operands[] }>();
  for (const { size, write } of jobs) {
    const operands = new Operands(target, size);
    const code = write(operands);
    const key = `${operands.tensors.map(({ allocation }) => numberOf(allocation.within!.bank))} ${code}`;
    if (!alike.has(key)) alike.set(key, { code, members: [] });
    alike.get(key)!.members.push(operands);
  }
  return [...alike.values()].map(({ code, members }) => launchAlike(what, code, members));
}

/** New values for state tensors of one size, which one thread stores only after it has worked out them all. */
type Assignments = readonly { readonly state: Tensor; readonly expression: Expression }[];

export function updateState(
  target: Target,
  all: readonly Assignments[],
  tensorOf: (value: Value) => Tensor,
): Dispatch[] {
  const jobs = all.map((assignments) => ({
    size: sizeOf(assignments[0]!.state.shape),
    write(operands: Operands): string {
      const writer = new ExpressionWriter(
        (value) => operands.tensor(tensorOf(value)),
        (value) => operands.number(value),
      );
      const stores = assignments.map(
        ({ state, expression }) => `${operands.tensor(state, true)} = ${writer.nameOf(expression)};`,
      );
      return [writer.code, ...stores].join('\n');
    },
  }));
  return launchJobs(target, 'update', jobs);
}

/** It looks at the bits, since WGSL may assume that every float is finite. */
export function anyNonFinite(target: Target, tensors: readonly Tensor[], found: Tensor): Dispatch[] {
  const jobs = tensors.map((tensor) => ({
    size: sizeOf(tensor.shape),
    write: (operands: Operands): string =>
      `let exponents = bitcast<vec4u>(${operands.tensor(tensor)}) & vec4u(0x7f800000);
      if (any((exponents == vec4u(0x7f800000)) & (4 * quad + vec4u(0, 1, 2, 3) < vec4u(count)))) {
        atomicStore(&${operands.shader.array(found, 'atomic<u32>', true)}[0], bitcast<u32>(1f));
      }`,
  }));
  return [clear(target, found), ...launchJobs(target, 'overflow check', jobs)];
}
