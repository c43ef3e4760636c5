import type { Supplied } from '../../graph/expand.ts';
import { type Node, type NodeOf, type Precision, type Program, productAxes, type Value } from '../../graph/program.ts';
import { lowerAttention, suitsFusedAttention } from './attention.ts';
import { lowerBatchNorm } from './batch-norm.ts';
import { lowerConvolution } from './convolution.ts';
import { lowerAnyNonFinite, lowerExpression, lowerUniform, TENSORFLOW_SUPPLIES } from './elementwise.ts';
import { attribute, type GraphWriter } from './graph-def.ts';
import { lowerAveragePool, lowerMaxPool } from './pooling.ts';
import type { Storage } from './storage.ts';
import { xlaLayerNorm } from './xla-norms.ts';

type Computing = Exclude<Node, NodeOf<'input' | 'state' | 'sumReplicas'>>;

/** The composites that need no expanding for this graph. */
export function suppliedFor({ options }: GraphWriter, program: Program, precision: Precision): Supplied {
  if (!options.xla) return TENSORFLOW_SUPPLIES;
  const attends = options.fusesAttention && suitsFusedAttention(program, precision, options.half);
  return new Set([...TENSORFLOW_SUPPLIES, 'layerNorm', ...(attends ? ['attention'] : [])]);
}

function isNorm(node: Node): boolean {
  return node.kind.startsWith('batchNorm') || ('composite' in node && node.composite.name === 'layerNorm');
}

function lowerComposite(
  graph: GraphWriter,
  node: NodeOf<'composite' | 'compositeGradient'>,
  inputs: readonly string[],
): string[] {
  const [{ composite }, { shape }] = [node, node.inputs[node.kind === 'composite' ? 0 : 2]!];
  const [a, b, c, d] = inputs as [string, string, string, string];
  switch (composite.name) {
    case 'attention': {
      const attention = lowerAttention(graph, shape, composite.heads);
      return [node.kind === 'composite' ? attention.forward(a) : attention.gradient(a, b, c)];
    }
    case 'layerNorm': {
      const norm = xlaLayerNorm(graph, shape, composite.epsilon);
      return node.kind === 'composite' ? [norm.forward(a, b, c)] : norm.gradient(a, c, d);
    }
    default:
      throw new Error(`${composite.name} was not expanded`);
  }
}

function lowerProduct(graph: GraphWriter, node: NodeOf<'matmul'>, a: string, b: string): string {
  const [transposeA, transposeB] = [attribute.flag(node.transposeA), attribute.flag(node.transposeB)];
  const [left, right] = node.inputs as [Value, Value];
  if (right.shape.length > 2) return graph.float('BatchMatMulV2', [a, b], { adj_x: transposeA, adj_y: transposeB });
  const multiply = (rows: string): string =>
    graph.float('MatMul', [rows, b], { transpose_a: transposeA, transpose_b: transposeB });
  if (left.shape.length === 2) return multiply(a);
  const { rows, inner } = productAxes(node);
  return graph.reshape(multiply(graph.reshape(a, [rows, inner])), node.outputs[0]!.shape);
}

/** Its floats, in and out, are of the graph's `floatType`. */
function lowerArithmetic(graph: GraphWriter, node: Computing, tensorOf: (value: Value) => string): string[] {
  const inputs = node.inputs.map(tensorOf);
  const [a, b, c, d, e] = inputs as [string, string, string, string, string];
  const [first, second] = node.inputs as [Value, Value];
  const { shape } = node.outputs[0]!;
  switch (node.kind) {
    case 'constant':
      return [graph.constant('float32', node.values, shape)];
    case 'uniform':
      return [lowerUniform(graph, a, node.salt, shape)];
    case 'map':
      return [lowerExpression(graph, node.expression, shape, tensorOf)];
    case 'reduce': {
      const op = node.reduction === 'sum' ? 'Sum' : 'Max';
      return [graph.float(op, [a, graph.integers(node.axes)], { keep_dims: attribute.flag(true) })];
    }
    case 'anyNonFinite':
      return [
        lowerAnyNonFinite(
          graph,
          inputs,
          node.inputs.map((value) => value.shape),
        ),
      ];
    case 'reshape':
      return [graph.reshape(a, shape)];
    case 'transpose':
      return [graph.float('Transpose', [a, graph.integers(node.order)])];
    case 'concat':
      return [graph.concat(inputs, node.axis)];
    case 'slice':
      return [graph.slice(a, shape.map(() => 0).with(node.axis, node.start), shape)];
    case 'lookup': {
      // TensorFlow keeps int32 tensors in the host's memory, even for a GPU.
      const types = {
        Tparams: attribute.type('float32'),
        Tindices: attribute.type('int64'),
        Taxis: attribute.type('int32'),
      };
      return [graph.node('GatherV2', [a, graph.cast(b, 'float32', 'int64'), graph.scalar(0, 'int32')], types)];
    }
    case 'matmul':
      return [lowerProduct(graph, node, a, b)];
    case 'composite':
    case 'compositeGradient':
      return lowerComposite(graph, node, inputs);
    case 'conv':
      return [lowerConvolution(graph, first.shape, second.shape, node.window).forward(a, b)];
    case 'convInputGradient':
      return [lowerConvolution(graph, shape, second.shape, node.window).inputGradient(a, b)];
    case 'convFilterGradient':
      return [lowerConvolution(graph, second.shape, shape, node.window).filterGradient(a, b)];
    case 'batchNorm':
      return lowerBatchNorm(graph, shape, node.epsilon).forward(a, b, c);
    case 'batchNormGradient':
      return lowerBatchNorm(graph, shape, node.epsilon).gradient(a, b, c, d, e);
    case 'maxPool':
      return [lowerMaxPool(graph, first.shape, node.window).forward(a)];
    case 'maxPoolGradient':
      return [lowerMaxPool(graph, shape, node.window).gradient(a, b, c)];
    case 'averagePool':
      return [lowerAveragePool(graph, first.shape, node.window).forward(a)];
    case 'averagePoolGradient':
      return [lowerAveragePool(graph, shape, node.window).gradient(a)];
  }
}

/** Writes one operation as TensorFlow nodes. The tensors that it takes and gives are of the types that `storage` says. */
export function lowerOperation(
  graph: GraphWriter,
  node: Computing,
  tensorOf: (value: Value) => string,
  storage: Storage,
  cluster: number,
): string[] {
  const working = storage.workingType(node);
  // The CPU's own 16-bit kernels also sum in 16 bits. Rounding around a float32 kernel gives what a GPU does.
  const isWidened = graph.usesCpuKernels || (graph.options.xla && isNorm(node));
  const computed = isWidened ? 'float32' : working;
  const take = (value: Value): string =>
    graph.cast(graph.cast(tensorOf(value), storage.typeOf(value), working), working, computed);
  const give = (tensor: string, value: Value): string =>
    graph.cast(graph.cast(tensor, computed, working), working, storage.typeOf(value));

  // A norm's kernels take what belongs to a channel in float32, whatever the map's type.
  const isCast = ({ type, shape }: Value): boolean => type === 'float32' && !(isNorm(node) && shape.length === 1);

  return graph.operation(computed, cluster, () => {
    const operands = new Map(node.inputs.map((value) => [value, isCast(value) ? take(value) : tensorOf(value)]));
    const results = lowerArithmetic(graph, node, (value) => operands.get(value)!);
    return node.outputs.map((value, index) => (isCast(value) ? give(results[index]!, value) : results[index]!));
  });
}
