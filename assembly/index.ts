// Inner loops, in AssemblyScript. They allocate nothing: the caller lays out the memory above `firstFree`.

export { narrowFloats, sumHalves } from './bfloat';
export { readScan, setBox, setComponent, setFrame, setPlanes, writeRgb } from './jpeg/decode';
export { drawNormals } from './normals';
export { filterLines, transpose } from './resample';
export { sharpenRow } from './sharpen';
export { sampleBicubic, sampleBilinear, sampleNearest, setWarped } from './warp';

export function firstFree(): usize {
  return __heap_base;
}
