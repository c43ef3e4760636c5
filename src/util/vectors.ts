export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at]! * b[at]!;
  return sum;
}

/** In place: `a += factor × b`. */
export function addScaled(a: Float32Array, factor: number, b: Float32Array): Float32Array {
  for (let at = 0; at < a.length; at++) a[at]! += factor * b[at]!;
  return a;
}
