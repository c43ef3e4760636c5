// A product's matrices need not be stored as matrices. Each axis is a number of several digits, such as sample, row
// and column, and an element's address is linear in those digits. So it is the sum of one part from each axis, and a
// thread can work out a row's part once.

import type { Value } from '../../../graph/program.ts';
import { sizeOf } from '../../../graph/shape.ts';
import { digitsOf, type Shader, u32 } from '../shader.ts';
import { quadsIn, type Tensor } from '../tensor.ts';
import { evaluateQuad, type Formula } from './expression.ts';

/** Each digit's count, most significant first. */
export type Axis = Readonly<Record<string, number>>;

/** A multiple of each digit, plus `base`. */
export type Linear = Readonly<Record<string, number>>;

export interface View {
  readonly tensor: Tensor;
  readonly address: Linear;
  /** At most two coordinates, with their lengths. An element is zero where one lies outside. */
  readonly bounds?: readonly (readonly [coordinate: Linear, length: number])[];
  /** Whether its rows are stored in whole quads. What fills them up must be zero, if the inner axis lies along them. */
  readonly isPadded?: boolean;
}

/** An axis as a kernel walks it. */
export interface Walk {
  readonly digits: Axis;
  /** The last digit, and its count before it was rounded up to whole quads. */
  readonly last: readonly [name: string, count: number];
  readonly length: number;
}

/** `inQuads`: some matrix is read along this axis, so no quad may straddle two values of a higher digit. */
export function walk(axis: Axis, inQuads: boolean): Walk {
  const last = Object.entries(axis).at(-1)!;
  const digits = inQuads ? { ...axis, [last[0]]: 4 * quadsIn(last[1]) } : axis;
  return { digits, last, length: sizeOf(Object.values(digits)) };
}

function sum(linear: Linear, names: readonly string[]): string {
  const terms = names
    .filter((name) => linear[name])
    .map((name) => (name === 'base' ? u32(linear.base!) : `${name} * ${u32(linear[name]!)}`));
  return terms.join(' + ') || '0u';
}

/** The stride from one index to the next, if an axis's digits only count through evenly spaced elements. */
function evenStride(address: Linear, digits: Axis): number | undefined {
  const [names, counts] = [Object.keys(digits), Object.values(digits)];
  const stride = address[names.at(-1)!] ?? 0;
  const isEven = (name: string, place: number): boolean =>
    (place > 0 && counts[place] === 1) || address[name] === stride * sizeOf(counts.slice(place + 1));
  return names.every(isEven) ? stride : undefined;
}

/** Of the element at `index` along an axis, whose digits are declared, and at the digits in `extras`. */
function addressOf({ address }: View, index: string, { digits }: Walk, extras: readonly string[] = []): string {
  const stride = evenStride(address, digits);
  const along = stride === undefined ? sum(address, Object.keys(digits)) : `${index} * ${u32(stride)}`;
  return `${along} + ${sum(address, extras)}`;
}

function canLeave([coordinate, length]: NonNullable<View['bounds']>[number], digits: Axis): boolean {
  const reaches = Object.entries(digits).map(([name, count]) => (coordinate[name] ?? 0) * (count - 1));
  const furthest = (pick: typeof Math.min): number =>
    reaches.reduce((total, reach) => total + pick(0, reach), coordinate.base ?? 0);
  return furthest(Math.min) < 0 || furthest(Math.max) >= length;
}

function isAligned({ address, isPadded = false }: View, [name, count]: Walk['last']): boolean {
  return (
    (isPadded || count % 4 === 0) &&
    Object.entries(address).every(([other, stride]) => other === name || stride % 4 === 0)
  );
}

/**
 * Declares, for a matrix that is read, `NAME_outer(index, ofGroups)` and `NAME_inner(index)`, which give an axis's part of
 * (address, lanes, bounded coordinates), and `NAME_load(outer, inner)`, which gives the quad there. That is
 * `NAME_fetch`, which gives a `NAME_Stored`, and then `NAME_use`: only the second waits for memory.
 * Past the outer axis it repeats the last quad, whose products are not stored. Past the inner axis it is zero.
 */
export function declareReader(
  shader: Shader,
  name: string,
  view: View & { readonly isAlongInner: boolean },
  outer: Walk,
  inner: Walk & { readonly isOverrun: boolean },
  groups: Axis,
): void {
  const bounds = (view.bounds ?? []).filter((bound) => canLeave(bound, { ...outer.digits, ...inner.digits }));
  const along = view.isAlongInner ? inner : outer;
  const isWhole = isAligned(view, along.last);
  const place = (axis: Walk, extras: readonly string[], exists: string): string => {
    const names = [...Object.keys(axis.digits), ...extras];
    const lanes = axis === along && !isWhole ? `min(4u, ${along.last[1]} - ${along.last[0]})` : '4u';
    const coordinates = [0, 1].map((index) => sum(bounds[index]?.[0] ?? {}, names));
    return `vec4u(${addressOf(view, 'index', axis, extras)}, select(0u, ${lanes}, ${exists}), ${coordinates.join(', ')})`;
  };

  const [digit, count] = inner.last;
  const innerChecks = [
    ...(inner.isOverrun ? [`index < ${inner.length}`] : []),
    ...(inner.digits[digit]! > count && !view.isAlongInner ? [`${digit} < ${count}`] : []),
  ];
  const checks = [
    ...(innerChecks.length > 0 ? ['(inner.y > 0)'] : []),
    ...bounds.map(([, length], index) => `(place[${2 + index}] < ${length})`),
  ];
  const lanes = isWhole ? null : 'max(1u, min(outer.y, inner.y))';
  const isHalf = isWhole && view.tensor.type === 'float16';
  const at = `select(0u, outer.x + inner.x, ${name}_exists(outer, inner))`;
  const stored = isHalf
    ? `${shader.array(view.tensor, 'vec4<f16>')}[${at} / 4]`
    : shader.loadQuad(view.tensor, at, lanes);
  shader.declare(`fn ${name}_outer(wanted: u32, ofGroups: u32) -> vec4u {
    let index = min(wanted, ${outer.length - (view.isAlongInner ? 1 : 4)});
    ${digitsOf('index', outer.digits)}
    ${digitsOf('ofGroups', groups)}
    return ${place(outer, [...Object.keys(groups), 'base'], `${outer.last[0]} < ${outer.last[1]}`)};
  }
  fn ${name}_inner(index: u32) -> vec4u {
    ${digitsOf('index', inner.digits)}
    return ${place(inner, [], innerChecks.join(' && ') || 'true')};
  }
  alias ${name}_Stored = ${isHalf ? 'vec4h' : 'vec4f'};
  fn ${name}_exists(outer: vec4u, inner: vec4u) -> bool {
    let place = outer + inner;
    return ${checks.join(' & ') || 'true'};
  }
  fn ${name}_fetch(outer: vec4u, inner: vec4u) -> ${name}_Stored { return ${stored}; }
  fn ${name}_use(stored: ${name}_Stored, exists: bool) -> vec4f { return select(vec4f(), vec4f(stored), exists); }
  fn ${name}_load(outer: vec4u, inner: vec4u) -> vec4f {
    return ${name}_use(${name}_fetch(outer, inner), ${name}_exists(outer, inner));
  }`);
}

/** What is made of a product before it is stored, in a tensor of the same layout. */
export interface Finish {
  readonly product: Value;
  readonly formula: Formula;
  /** Where the product itself is stored too. */
  readonly kept?: Tensor;
}

export type Destination = View & { readonly finish?: Finish };

/** Declares `put(row, column, ofGroups, quad)`, which stores as much of a quad of columns as the matrix has. */
export function declareWriter(shader: Shader, view: Destination, rows: Walk, columns: Walk, groups: Axis): void {
  const { tensor, finish } = view;
  const lanes = isAligned(view, columns.last) ? null : `min(4u, ${columns.last[1]} - ${columns.last[0]})`;
  const { code, result } = finish
    ? evaluateQuad(shader, { ...finish.formula, held: new Map([[finish.product, 'quad']]) }, tensor.shape, 'at', lanes)
    : { code: '', result: 'quad' };
  shader.declare(`fn put(atRow: u32, atColumn: u32, ofGroups: u32, quad: vec4f) {
    ${digitsOf('atRow', rows.digits)}
    ${digitsOf('atColumn', columns.digits)}
    ${digitsOf('ofGroups', groups)}
    if (atRow < ${rows.length} && atColumn < ${columns.length} && ${rows.last[0]} < ${rows.last[1]}) {
      let at = ${addressOf(view, 'atRow', rows)} + ${addressOf(view, 'atColumn', columns, [...Object.keys(groups), 'base'])};
      ${code}
      ${finish?.kept ? shader.storeQuad(finish.kept, 'at', 'quad', lanes) : ''}
      ${shader.storeQuad(tensor, 'at', result, lanes)}
    }
  }`);
}
