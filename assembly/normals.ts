// The normal values of `Random.normals` in src/util/random.ts, several at a time.

function mix(words: v128): v128 {
  const first = i32x4.mul(v128.xor(words, i32x4.shr_u(words, 16)), i32x4.splat(0x7feb352d));
  const second = i32x4.mul(v128.xor(first, i32x4.shr_u(first, 15)), i32x4.splat(0x846ca68b));
  return v128.xor(second, i32x4.shr_u(second, 16));
}

/** In [-1, 1). They have 24 bits, so nothing is rounded. */
function drawCoordinates(key: i32, first: i32, count: usize, at: usize): void {
  let indices = i32x4.add(i32x4.splat(first), i32x4(0, 1, 2, 3));
  for (let i: usize = 0; i < count; i += 4) {
    const whole = f32x4.convert_i32x4_s(i32x4.shr_u(mix(v128.xor(i32x4.splat(key), mix(indices))), 8));
    v128.store(at + 4 * i, f32x4.sub(f32x4.mul(whole, f32x4.splat(1.0 / 0x800000)), f32x4.splat(1)));
    indices = i32x4.add(indices, i32x4.splat(4));
  }
}

/** Closes up the points that lie inside the unit circle, with no branch to mispredict. Gives where they end. */
function keepInsideCircle(start: usize, end: usize): usize {
  let kept = start;
  for (let point = start; point < end; point += 8) {
    const x = f64(load<f32>(point));
    const y = f64(load<f32>(point, 4));
    const radius = x * x + y * y;
    store<u64>(kept, load<u64>(point));
    kept += 8 * (usize(radius < 1) & usize(radius > 0));
  }
  return kept;
}

const ONE_BITS: i64 = 0x3ff0000000000000;
/** Near enough to those of √½. */
const ROOT_HALF_BITS: i64 = 0x3fe6a09e00000000;
const TWO_TO_52_BITS: i64 = 0x4330000000000000;

function times(a: v128, b: v128, plus: f64): v128 {
  return f64x2.add(f64x2.mul(a, b), f64x2.splat(plus));
}

/** Of positive numbers, to a double's last bit or two. Each is 2^k × m with m near 1, and log m = 2 atanh s. */
function logarithms(values: v128): v128 {
  const exponents = i64x2.shr_u(i64x2.add(values, i64x2.splat(ONE_BITS - ROOT_HALF_BITS)), 52);
  const k = f64x2.sub(v128.or(exponents, i64x2.splat(TWO_TO_52_BITS)), i64x2.splat(TWO_TO_52_BITS + 1023));
  const m = i64x2.add(i64x2.sub(values, i64x2.shl(exponents, 52)), i64x2.splat(ONE_BITS));
  const s = f64x2.div(f64x2.sub(m, f64x2.splat(1)), f64x2.add(m, f64x2.splat(1)));
  const z = f64x2.mul(s, s);
  const high = times(z, times(z, times(z, times(z, f64x2.splat(2.0 / 19), 2.0 / 17), 2.0 / 15), 2.0 / 13), 2.0 / 11);
  const series = times(z, times(z, times(z, times(z, high, 2.0 / 9), 2.0 / 7), 2.0 / 5), 2.0 / 3);
  const logOfM = f64x2.add(f64x2.add(s, s), f64x2.mul(f64x2.mul(s, z), series));
  return f64x2.add(f64x2.mul(k, f64x2.splat(Math.LN2)), logOfM);
}

/** Two points at a time, so it may write one beyond `end`. */
function scalePoints(start: usize, end: usize, deviation: f64): void {
  for (let at = start; at < end; at += 16) {
    const points = v128.load(at);
    const x = f64x2.promote_low_f32x4(v128.shuffle<f32>(points, points, 0, 2, 0, 2));
    const y = f64x2.promote_low_f32x4(v128.shuffle<f32>(points, points, 1, 3, 1, 3));
    const radius = f64x2.add(f64x2.mul(x, x), f64x2.mul(y, y));
    const squared = f64x2.div(f64x2.mul(f64x2.splat(-2), logarithms(radius)), radius);
    const scale = f64x2.mul(f64x2.splat(deviation), f64x2.sqrt(squared));
    const scaledX = f32x4.demote_f64x2_zero(f64x2.mul(x, scale));
    const scaledY = f32x4.demote_f64x2_zero(f64x2.mul(y, scale));
    v128.store(at, v128.shuffle<f32>(scaledX, scaledY, 0, 4, 1, 5));
  }
}

/** Makes what it can of `count` numbers of a key's stream, a multiple of four, and gives how many values that is. */
export function drawNormals(key: i32, first: i32, count: usize, deviation: f64, at: usize): usize {
  drawCoordinates(key, first, count, at);
  const end = keepInsideCircle(at, at + 4 * count);
  scalePoints(at, end, deviation);
  return (end - at) / 4;
}
