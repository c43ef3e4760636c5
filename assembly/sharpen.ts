// Pillow's sharpness, eight bytes at a time.

function columnSum(at: usize, line: usize): v128 {
  return i16x8.add(i16x8.add(v128.load8x8_u(at - line), v128.load8x8_u(at)), v128.load8x8_u(at + line));
}

/** In float32, as Pillow has it. */
function stretched(level: v128, base: v128, factor: v128): v128 {
  const away = f32x4.mul(factor, f32x4.convert_i32x4_s(i32x4.sub(level, base)));
  return i32x4.trunc_sat_f32x4_s(f32x4.add(f32x4.convert_i32x4_s(base), away));
}

/** Writes `length` bytes, and up to seven more. Each needs its eight neighbours. */
export function sharpenRow(from: usize, line: usize, length: usize, factor: f32, to: usize): void {
  const factors = f32x4.splat(factor);
  for (const end = from + length; from < end; from += 8, to += 8) {
    const level = v128.load8x8_u(from);
    const sides = i16x8.add(inline.always(columnSum(from - 3, line)), inline.always(columnSum(from + 3, line)));
    const sum = i16x8.add(i16x8.add(sides, inline.always(columnSum(from, line))), i16x8.shl(level, 2));
    // A thirteenth, to the nearest: 20165 is 2^18 / 13.
    const base = i16x8.shr_u(i16x8.q15mulr_sat_s(i16x8.add(sum, i16x8.splat(6)), i16x8.splat(20165)), 3);
    const low = inline.always(stretched(i32x4.extend_low_i16x8_u(level), i32x4.extend_low_i16x8_u(base), factors));
    const high = inline.always(stretched(i32x4.extend_high_i16x8_u(level), i32x4.extend_high_i16x8_u(base), factors));
    const words = i16x8.narrow_i32x4_s(low, high);
    v128.store64_lane(to, i8x16.narrow_i16x8_u(words, words), 0);
  }
}
