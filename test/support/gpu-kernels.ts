// Looks a graph's nodes up in the kernel registry of TensorFlow's CUDA build, as test/oracle/gpu_kernels.py stored it.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { attribute, CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { VALUES } from './oracle.ts';

export const REGISTRY = JSON.parse(gunzipSync(readFileSync(join(VALUES, 'gpu-kernels.json.gz'))).toString());

const INT32 = attribute.type('int32').type;

/** A GPU's int32 kernels mostly run on the host. These only make shapes, and dropout's few keys and indices. */
const SMALL_ON_HOST = ['Const', 'Range', 'Reshape'];

/**
 * TensorFlow's generated element-wise kernels, which are its library's `_mlir_ciface_*_GPU_*` symbols. From Hopper on, only a
 * recent driver can load them, so a graph for XLA must leave none outside its clusters.
 */
const GENERATED =
  `Abs AddV2 BitwiseAnd BitwiseOr BitwiseXor Cast Ceil Div DivNoNan Equal Erf Erfc Exp Floor FloorDiv FloorMod Greater
  GreaterEqual IsFinite IsInf IsNan LeftShift Less LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul MulNoNan
  Neg NotEqual OnesLike Pow RealDiv Reciprocal Relu RightShift Round Rsqrt SelectV2 Sigmoid Sign Sqrt Square SquaredDifference Sub
  Tanh ZerosLike`.split(/\s+/);

function typesOf({ attr }) {
  const types = {};
  for (const name in attr)
    if (attr[name].type ?? attr[name].list?.type) types[name] = attr[name].type ?? attr[name].list.type;
  return types;
}

function registryFault(node) {
  const operation = REGISTRY.operations[node.op];
  if (!operation) return 'no kernel for any type';
  const types = { ...operation.defaults, ...typesOf(node) };
  if (
    !Object.values(typesOf(node))
      .flat()
      .every((type) => REGISTRY.types.includes(type))
  )
    return 'a type that was not stored';
  const matching = (kernels) =>
    kernels.find((kernel) =>
      Object.entries(kernel.types).every(([name, allowed]) =>
        [types[name]].flat().every((type) => allowed.includes(type)),
      ),
    );

  // Nodes are placed before XLA sees them, so even those that it compiles need a kernel of the device's.
  const kernel = matching(operation.gpu) ?? matching(operation.anyDevice);
  if (!kernel) return 'no GPU kernel';
  if (node.attr._XlaCompile?.b) return matching(operation.xla) ? null : 'no XLA kernel';
  const isSmall = SMALL_ON_HOST.includes(node.op) && Object.values(types).every((type) => type === INT32);
  return kernel.onHost && !isSmall ? 'runs on the host' : null;
}

/** What registered kernels refuse when they run. */
function attributeFault({ op, attr }) {
  if (attr._XlaCompile?.b === false && GENERATED.includes(op)) return 'a generated kernel outside XLA';
  const strides = attr.strides?.list.i;
  if (op.startsWith('Depthwise') && strides[1] !== strides[2]) return 'unequal strides';
  if (!op.includes('Pool') || attr.padding.s !== 'EXPLICIT') return null;
  if (attr._XlaCompile?.b || !op.startsWith('MaxPool')) return 'explicit padding';
  const fits = attr.explicit_paddings.list.i.every((amount, place) => amount < attr.ksize.list.i[place >> 1]);
  return fits ? null : 'padding as large as the window';
}

/** Gives what is wrong with the nodes that are placed on a GPU, and the operations and types that they have. */
export function checkKernels(nodes) {
  const [faults, kinds] = [new Set(), new Map()];
  for (const node of nodes) {
    if (node.device === CPU) continue;
    let kind = node.op;
    for (const name in node.attr) if (node.attr[name].type) kind += ` ${name}=${node.attr[name].type}`;
    if (node.attr._XlaCompile?.b) kind += ' in XLA';
    if (!kinds.has(kind)) kinds.set(kind, registryFault(node));
    const fault = kinds.get(kind) ?? attributeFault(node);
    if (fault) faults.add(`${kind}: ${fault}`);
  }
  return { faults: [...faults], kinds: [...kinds.keys()] };
}
