// Writes one compute shader. Kernels say what they load and store; types, bindings and the grid are handled here.
// Most sizes are written into the code as constants, so that the driver can fold them. Indices are u32, and may wrap.

import { sizeOf } from '../../graph/shape.ts';
import { totalBytes } from '../allocation.ts';
import type { Limits } from './device.ts';
import { quadsIn, type StorageType, type Tensor } from './tensor.ts';

/** What kernels need to know of the device. */
export interface Target {
  readonly limits: Limits;
  readonly isSoftware: boolean;
  /** Threads in aligned runs of this many can read each other's values. Without subgroups, 1. */
  readonly subgroupSize: number;
}

interface Binding {
  readonly tensor: Tensor;
  readonly isWritten: boolean;
}

export interface Dispatch {
  /** Says what it computes, and on what shapes. */
  readonly label: string;
  readonly code: string;
  /** In the order of their numbers. */
  readonly bindings: readonly Binding[];
  readonly grid: readonly [number, number];
  readonly flops: number;
  /** That it has to read and write. */
  readonly bytes: number;
}

/** Work that can be done in several ways, whose results differ only by rounding. */
export interface Task {
  /** Equal for tasks that run equally fast. */
  readonly key: string;
  /** The likeliest to be fastest comes first. */
  readonly variants: readonly string[];
  build(variant: string): Dispatch[];
}

export type Work = Dispatch | Task;

interface Launch {
  readonly label: string;
  /** Per workgroup. */
  readonly threads: number;
  readonly groups: number;
  /** It sees `group`, and `thread` within that. */
  readonly body: string;
  readonly flops?: number;
  readonly bytes?: number;
}

/** How many of a quad's elements exist, from 1 to 4. Null: all four do, and the quad starts at a multiple of four. */
export type Lanes = string | null;

const SCALARS: Record<StorageType, string> = { float32: 'f32', float16: 'f16', int32: 'u32', uint8: 'u32' };

/** WGSL lets a value past f16's range become its largest, which would hide an overflow from loss scaling. */
const NARROW = `fn narrow(x: vec4f) -> vec4h {
  let infinity = (bitcast<vec4u>(x) & vec4u(0x80000000)) | vec4u(0x7f800000);
  return vec4h(select(x, bitcast<vec4f>(infinity), abs(x) > vec4f(65504)));
}`;

/** The end of `main`'s parameters, and what gives `thread`. */
const BY_INDEX = '@builtin(local_invocation_index) thread: u32) {';
const BY_SUBGROUP = `@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_size) subgroupSize: u32,
  @builtin(subgroup_invocation_id) inSubgroup: u32) {
  let thread = subgroup * subgroupSize + inSubgroup;`;

/** A u32 that is not known to be 0 until the shader runs. */
export const RUNTIME_ZERO = '(arrayLength(&t0) & 0)';

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** A line for each index. */
export function repeat(count: number, line: (index: number) => string): string {
  return range(count).map(line).join('\n');
}

/** An integer as WGSL's u32, where adding a negative one wraps to the right sum. */
export function u32(value: number): string {
  return `${value >>> 0}u`;
}

/** Not every driver fuses a multiplication with an addition unasked. */
export function addProduct(sum: string, a: string, b: string): string {
  return `${sum} = fma(${a}, ${b}, ${sum});`;
}

/** Splits `index` into named digits, most significant first. The first is not bounded. */
export function digitsOf(index: string, counts: Readonly<Record<string, number>>): string {
  const entries = Object.entries(counts);
  return repeat(entries.length, (place) => {
    const [name, count] = entries[place]!;
    const unit = sizeOf(Object.values(counts).slice(place + 1));
    return `let ${name} = ${index} / ${unit}${place > 0 ? ` % ${count}` : ''};`;
  });
}

/** The lanes of the quad that starts at channel `channel` of `channels`. */
export function lanesAt(channel: string, channels: number): Lanes {
  return channels % 4 === 0 ? null : `min(4u, ${channels} - ${channel})`;
}

export class Shader {
  private readonly bindings: { tensor: Tensor; element: string; isWritten: boolean }[] = [];
  private readonly declarations = new Set<string>();
  private stageLength = 0;
  private usesSubgroups = false;
  /** By a number of quads, an array that is so long. */
  private readonly measured = new Map<number, string>();

  constructor(readonly target: Target) {}

  declare(declaration: string): void {
    this.declarations.add(declaration);
  }

  /** Makes `stage`, the workgroup's array of vec4f, at least this long. Its uses follow one another. */
  reserveStage(length: number): void {
    this.stageLength = Math.max(this.stageLength, length);
  }

  /** `value` as the thread has it whose number differs by the bits of `mask`. That must be within the subgroup. */
  shuffled(value: string, mask: number): string {
    this.usesSubgroups = true;
    return `subgroupShuffleXor(${value}, ${mask}u)`;
  }

  /**
   * The quads in a tensor of floats. A GPU reads that from the binding, so that one pipeline serves every size. A
   * software adapter would divide by it too slowly.
   */
  quadsOf(tensor: Tensor): string {
    const quads = quadsIn(sizeOf(tensor.shape));
    if (this.target.isSoftware) return `${quads}u`;
    if (!this.measured.has(quads)) this.measured.set(quads, this.array(tensor, `vec4<${SCALARS[tensor.type]}>`));
    return `arrayLength(&${this.measured.get(quads)})`;
  }

  /** The name of the tensor as an array of `element`. */
  array(tensor: Tensor, element: string, isWritten = false): string {
    const { bindings } = this;
    let index = bindings.findIndex((each) => each.tensor.allocation === tensor.allocation && each.element === element);
    if (index < 0) index = bindings.push({ tensor, element, isWritten }) - 1;
    bindings[index]!.isWritten ||= isWritten;
    return `t${index}`;
  }

  /** One element, as f32. */
  load(tensor: Tensor, at: string): string {
    const array = this.array(tensor, SCALARS[tensor.type]);
    if (tensor.type === 'uint8') return `f32(extractBits(${array}[(${at}) / 4], (${at}) % 4 * 8, 8))`;
    return tensor.type === 'int32' ? `f32(i32(${array}[${at}]))` : `f32(${array}[${at}])`;
  }

  /** The quad from element `at`, as vec4f. Lanes that do not exist are zero. */
  loadQuad(tensor: Tensor, at: string, lanes: Lanes = null): string {
    if (lanes === null && tensor.type === 'uint8') {
      return `vec4f((vec4u(${this.array(tensor, 'u32')}[(${at}) / 4]) >> vec4u(0, 8, 16, 24)) & vec4u(255))`;
    }
    if (lanes === null) {
      const quad = `${this.array(tensor, `vec4<${SCALARS[tensor.type]}>`)}[(${at}) / 4]`;
      return `vec4f(${tensor.type === 'int32' ? `vec4i(${quad})` : quad})`;
    }
    const name = `load_${this.array(tensor, SCALARS[tensor.type])}`;
    const elements = range(4).map((lane) => this.load(tensor, `at + min(${lane}u, lanes - 1)`));
    this.declare(`fn ${name}(at: u32, lanes: u32) -> vec4f {
      return select(vec4f(), vec4f(${elements.join(', ')}), vec4u(0, 1, 2, 3) < vec4u(lanes));
    }`);
    return `${name}(${at}, ${lanes})`;
  }

  /** Zeros unless `condition` holds. It does not branch, so a thread's loads can all be under way at once. */
  loadQuadIf(condition: string, tensor: Tensor, at: string, lanes: Lanes = null): string {
    return `select(vec4f(), ${this.loadQuad(tensor, `select(0u, ${at}, ${condition})`, lanes)}, ${condition})`;
  }

  /** The vec4f as it would be read back from the tensor. */
  rounded({ type }: Tensor, value: string): string {
    if (type === 'float16') this.declare(NARROW);
    return type === 'float16' ? `vec4f(narrow(${value}))` : value;
  }

  storeQuad(tensor: Tensor, at: string, value: string, lanes: Lanes = null): string {
    const scalar = SCALARS[tensor.type];
    if (tensor.type === 'float16') this.declare(NARROW);
    const stored = tensor.type === 'float16' ? `narrow(${value})` : value;
    if (lanes === null) return `${this.array(tensor, `vec4<${scalar}>`, true)}[(${at}) / 4] = ${stored};`;
    const array = this.array(tensor, scalar, true);
    this.declare(`fn store_${array}(at: u32, value: vec4<${scalar}>, lanes: u32) {
      ${repeat(4, (lane) => `if (${lane} < lanes) { ${array}[at + ${lane}] = value[${lane}]; }`)}
    }`);
    return `store_${array}(${at}, ${stored}, ${lanes});`;
  }

  launch({ label, threads, groups, body, flops = 0, bytes }: Launch): Dispatch {
    const rows = Math.ceil(groups / this.target.limits.maxComputeWorkgroupsPerDimension);
    const columns = Math.ceil(groups / rows);
    const arrays = this.bindings.map(({ element, isWritten }, index) => {
      const access = isWritten ? 'read_write' : 'read';
      return `@group(0) @binding(${index}) var<storage, ${access}> t${index}: array<${element}>;`;
    });
    const code = [
      ...(this.bindings.some(({ tensor }) => tensor.type === 'float16') ? ['enable f16;'] : []),
      ...(this.usesSubgroups ? ['enable subgroups;'] : []),
      ...arrays,
      ...(this.stageLength > 0 ? [`var<workgroup> stage: array<vec4f, ${this.stageLength}>;`] : []),
      ...this.declarations,
      `@compute @workgroup_size(${threads})`,
      `fn main(@builtin(workgroup_id) cell: vec3u, ${this.usesSubgroups ? BY_SUBGROUP : BY_INDEX}`,
      `let group = ${rows > 1 ? `cell.y * ${columns} + ` : ''}cell.x;`,
      ...(rows * columns > groups ? [`if (group >= ${groups}) { return; }`] : []),
      body,
      '}',
    ].join('\n');
    const touched = new Set(this.bindings.map(({ tensor }) => tensor.allocation));
    return {
      label,
      code,
      bindings: this.bindings,
      grid: [columns, rows],
      flops,
      bytes: bytes ?? totalBytes([...touched]),
    };
  }

  /** One thread for each `item` below `count`, which the shader knows as `limit`. */
  launchEach(label: string, count: number, body: string, { flops = 0, limit = `${count}` } = {}): Dispatch {
    const threads = 128;
    const start = `let item = group * ${threads} + thread;\nif (item >= ${limit}) { return; }`;
    return this.launch({ label, threads, groups: Math.ceil(count / threads), body: `${start}\n${body}`, flops });
  }
}
