// Reads an RGB image between its pixels, in float64 as Pillow does. A vector holds red and green, or blue.
// Each function writes the colour at `count` points (x, y) into `line`, and skips those outside the image.

let image: usize = 0;
let width: i32 = 0;
let height: i32 = 0;
/** Added to a level before its fraction is cut off. */
let rounding: f64 = 0;

export function setWarped(pixels: usize, columns: i32, rows: i32, added: f64): void {
  image = pixels;
  width = columns;
  height = rows;
  rounding = added;
}

function isInside(x: f64, y: f64): bool {
  return x >= 0 && x < f64(width) && y >= 0 && y < f64(height);
}

/** The pixels at the edges go on beyond them. */
function rowAt(row: i32): usize {
  return image + usize(3 * width * min(max(row, 0), height - 1));
}

function columnAt(column: i32): usize {
  return usize(3 * min(max(column, 0), width - 1));
}

/** Two bytes. */
function levelsAt(address: usize): v128 {
  return f64x2.convert_low_i32x4_s(i32x4.extend_low_i16x8_u(v128.load8x8_u(address)));
}

function storeColour(to: usize, redGreen: v128, blue: v128): void {
  const added = f64x2.splat(rounding);
  // Adding this to a whole number leaves it in the low bits.
  const shift = f64x2.splat(6755399441055744);
  const first = f64x2.add(f64x2.trunc(f64x2.add(redGreen, added)), shift);
  const last = f64x2.add(f64x2.trunc(f64x2.add(blue, added)), shift);
  const whole = i32x4.shuffle(first, last, 0, 2, 4, 6);
  const words = i16x8.narrow_i32x4_s(whole, whole);
  const bytes = i8x16.narrow_i16x8_u(words, words);
  v128.store16_lane(to, bytes, 0);
  v128.store8_lane(to + 2, bytes, 2);
}

export function sampleNearest(points: usize, count: i32, line: usize): void {
  for (; count > 0; count--, points += 16, line += 3) {
    const x = load<f64>(points);
    const y = load<f64>(points, 8);
    if (inline.always(isInside(x, y))) memory.copy(line, rowAt(i32(y)) + columnAt(i32(x)), 3);
  }
}

function between(from: v128, to: v128, part: v128): v128 {
  return f64x2.add(from, f64x2.mul(part, f64x2.sub(to, from)));
}

/** A shear or a shift stays on the pixels' centres along one axis, and then needs fewer of them. */
function across(row: usize, left: usize, right: usize, dx: f64): v128 {
  const first = inline.always(levelsAt(row + left));
  return dx === 0 ? first : inline.always(between(first, inline.always(levelsAt(row + right)), f64x2.splat(dx)));
}

function bilinear(upper: usize, lower: usize, left: usize, right: usize, dx: f64, dy: f64): v128 {
  const above = inline.always(across(upper, left, right, dx));
  return dy === 0
    ? above
    : inline.always(between(above, inline.always(across(lower, left, right, dx)), f64x2.splat(dy)));
}

export function sampleBilinear(points: usize, count: i32, line: usize): void {
  for (; count > 0; count--, points += 16, line += 3) {
    const x = load<f64>(points);
    const y = load<f64>(points, 8);
    if (!inline.always(isInside(x, y))) continue;
    // The last pixel whose centre lies before the point.
    const column = floor(x - 0.5);
    const row = floor(y - 0.5);
    const dx = x - 0.5 - column;
    const dy = y - 0.5 - row;
    const upper = inline.always(rowAt(i32(row)));
    const lower = inline.always(rowAt(i32(row) + 1));
    const left = inline.always(columnAt(i32(column)));
    const right = inline.always(columnAt(i32(column) + 1));
    const redGreen = inline.always(bilinear(upper, lower, left, right, dx, dy));
    inline.always(storeColour(line, redGreen, inline.always(bilinear(upper + 2, lower + 2, left, right, dx, dy))));
  }
}

/** Keys' cubic with a = -1, at `t` of the way from `b` to `c`. Pillow resizes with another. */
function cubic(a: v128, b: v128, c: v128, d: v128, t: v128): v128 {
  const third = f64x2.add(f64x2.sub(f64x2.sub(b, a), c), d);
  const second = f64x2.sub(f64x2.add(f64x2.mul(f64x2.splat(2), f64x2.sub(a, b)), c), d);
  const first = f64x2.add(f64x2.sub(c, a), f64x2.mul(t, f64x2.add(second, f64x2.mul(t, third))));
  return f64x2.add(b, f64x2.mul(t, first));
}

function alongRow(row: usize, column: i32, dx: f64): v128 {
  const b = inline.always(levelsAt(row + inline.always(columnAt(column))));
  if (dx === 0) return b;
  const a = inline.always(levelsAt(row + inline.always(columnAt(column - 1))));
  const c = inline.always(levelsAt(row + inline.always(columnAt(column + 1))));
  const d = inline.always(levelsAt(row + inline.always(columnAt(column + 2))));
  return inline.always(cubic(a, b, c, d, f64x2.splat(dx)));
}

function bicubic(channel: usize, column: i32, row: i32, dx: f64, dy: f64): v128 {
  const b = inline.always(alongRow(inline.always(rowAt(row)) + channel, column, dx));
  if (dy === 0) return b;
  const a = inline.always(alongRow(inline.always(rowAt(row - 1)) + channel, column, dx));
  const c = inline.always(alongRow(inline.always(rowAt(row + 1)) + channel, column, dx));
  const d = inline.always(alongRow(inline.always(rowAt(row + 2)) + channel, column, dx));
  return inline.always(cubic(a, b, c, d, f64x2.splat(dy)));
}

export function sampleBicubic(points: usize, count: i32, line: usize): void {
  for (; count > 0; count--, points += 16, line += 3) {
    const x = load<f64>(points);
    const y = load<f64>(points, 8);
    if (!inline.always(isInside(x, y))) continue;
    const column = floor(x - 0.5);
    const row = floor(y - 0.5);
    const dx = x - 0.5 - column;
    const dy = y - 0.5 - row;
    const redGreen = inline.always(bicubic(0, i32(column), i32(row), dx, dy));
    inline.always(storeColour(line, redGreen, inline.always(bicubic(2, i32(column), i32(row), dx, dy))));
  }
}
