// The kernels in optimised HLO, and the memory that each reads and writes.

import { sizeOf } from '../../src/graph/shape.ts';

interface Instruction {
  readonly name: string;
  readonly shape: string;
  readonly opcode: string;
  readonly operands: readonly string[];
  readonly attributes: string;
}

type Computation = ReadonlyMap<string, Instruction>;

export interface Kernel {
  readonly name: string;
  /** The node of the graph that it is named after. */
  readonly origin: string;
  readonly bytes: number;
}

const NO_KERNEL = ['parameter', 'constant', 'tuple', 'get-tuple-element', 'bitcast'];
const INSTRUCTION = /^\s+(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([a-z-]+)\((.*?)\)(?:, (.*))?$/gm;
const ARRAY = /([a-z]+(\d*))\[([\d,]*)\]/g;

function arraysIn(shape: string): { count: number; width: number }[] {
  return [...shape.matchAll(ARRAY)].map(([, , bits, lengths]) => ({
    count: lengths ? sizeOf(lengths.split(',').map(Number)) : 1,
    width: bits ? Number(bits) / 8 : 1,
  }));
}

const bytesIn = (arrays: ReturnType<typeof arraysIn>): number =>
  arrays.reduce((sum, { count, width }) => sum + count * width, 0);

function parse(hlo: string): Map<string, Computation> {
  const computations = [...hlo.matchAll(/^(ENTRY )?%(\S+) \(.*\n([\s\S]*?)^}/gm)].map(([, entry, name, body]) => {
    const instructions = [...body!.matchAll(INSTRUCTION)].map(([, own, shape, opcode, operands, attributes = '']) => {
      const names = operands!.match(/(?<=%)[\w.#-]+|^\d+$/g) ?? [];
      return [own!, { name: own!, shape: shape!, opcode: opcode!, operands: names, attributes }] as const;
    });
    return [entry ? 'ENTRY' : name!, new Map(instructions)] as const;
  });
  return new Map(computations);
}

/** Of a fusion's parameter: all of it, unless only slices of it are used. */
function elementsRead(body: Computation, { name, shape }: Instruction): number {
  const whole = arraysIn(shape)[0]!.count;
  const users = [...body.values()].filter(({ operands }) => operands.includes(name));
  const parts = users.map((user) => {
    if (user.opcode === 'slice') return arraysIn(user.shape)[0]!.count;
    return ['convert', 'bitcast'].includes(user.opcode) ? elementsRead(body, user) : whole;
  });
  return users.length > 0
    ? Math.min(
        whole,
        parts.reduce((sum, part) => sum + part),
      )
    : whole;
}

/** Each operand and result counts once. A library's workspace does not count. */
export function kernelsIn(hlo: string): Kernel[] {
  const computations = parse(hlo);
  const entry = computations.get('ENTRY')!;
  // An element of a tuple is written as `name#index`.
  const operandBytes = (operand: string): number => {
    const [name, index] = operand.split('#');
    const arrays = arraysIn(entry.get(name!)!.shape);
    return bytesIn(index ? [arrays[Number(index)]!] : arrays);
  };
  const bytesOf = ({ opcode, shape, operands, attributes }: Instruction): number => {
    const results = arraysIn(shape);
    const written = bytesIn(opcode === 'custom-call' && results.length > 1 ? results.slice(0, -1) : results);
    const body = opcode === 'fusion' && computations.get(/calls=%([\w.-]+)/.exec(attributes)![1]!);
    if (!body) return operands.reduce((sum, operand) => sum + operandBytes(operand), written);
    return [...body.values()]
      .filter((each) => each.opcode === 'parameter')
      .reduce((sum, each) => sum + elementsRead(body, each) * arraysIn(each.shape)[0]!.width, written);
  };
  return [...entry.values()]
    .filter(({ opcode }) => !NO_KERNEL.includes(opcode))
    .map((each) => ({
      name: each.name,
      origin: /op_name="(.*?)"/.exec(each.attributes)?.[1] ?? '',
      bytes: bytesOf(each),
    }));
}
