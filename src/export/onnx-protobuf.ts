// The part of ONNX's protocol buffers that we write. Field numbers are from onnx.proto.

import protobuf from 'protobufjs';
import type { Shape } from '../graph/shape.ts';

const { root } = protobuf.parse(`
  syntax = "proto2";
  message AttributeProto {
    optional string name = 1; optional float f = 2; optional int64 i = 3; repeated int64 ints = 8; optional int32 type = 20;
  }
  message NodeProto {
    repeated string input = 1; repeated string output = 2; optional string name = 3; optional string op_type = 4;
    repeated AttributeProto attribute = 5;
  }
  message TensorProto {
    repeated int64 dims = 1; optional int32 data_type = 2; optional string name = 8; optional bytes raw_data = 9;
  }
  message Dimension { optional int64 dim_value = 1; optional string dim_param = 2; }
  message TensorShapeProto { repeated Dimension dim = 1; }
  message TensorType { optional int32 elem_type = 1; optional TensorShapeProto shape = 2; }
  message TypeProto { optional TensorType tensor_type = 1; }
  message ValueInfoProto { optional string name = 1; optional TypeProto type = 2; }
  message GraphProto {
    repeated NodeProto node = 1; optional string name = 2; repeated TensorProto initializer = 5;
    repeated ValueInfoProto input = 11; repeated ValueInfoProto output = 12;
  }
  message OperatorSetIdProto { optional string domain = 1; optional int64 version = 2; }
  message StringStringEntryProto { optional string key = 1; optional string value = 2; }
  message ModelProto {
    optional int64 ir_version = 1; optional string producer_name = 2; optional GraphProto graph = 7;
    repeated OperatorSetIdProto opset_import = 8; repeated StringStringEntryProto metadata_props = 14;
  }
`);

/** Old runtimes and converters read ONNX 1.8, from 2020. It has all that we need but layer norm, which came with 1.12. */
const VERSIONS = { usual: { irVersion: 7, opset: 13 }, withLayerNorm: { irVersion: 8, opset: 17 } };

/** `TensorProto.DataType`. */
export const ONNX_TYPES = { float32: 1, uint8: 2, int8: 3, int64: 7, bool: 9, float16: 10 } as const;
/** `AttributeProto.AttributeType`. */
const ATTRIBUTE_TYPES = { float: 1, integer: 2, integers: 7 };

export type OnnxAttributes = Readonly<Record<string, number | readonly number[] | { readonly float: number }>>;

export interface OnnxNode {
  /** Its output's too. */
  readonly name: string;
  readonly opType: string;
  readonly input: readonly string[];
  readonly attributes: OnnxAttributes;
}

export interface OnnxTensor {
  readonly name: string;
  readonly dims: Shape;
  readonly dataType: number;
  readonly rawData: Uint8Array;
}

interface OnnxEnd {
  readonly name: string;
  /** By default, float32. */
  readonly type?: keyof typeof ONNX_TYPES;
  /** Without the batch. A free length is a name. */
  readonly shape: readonly (number | string)[];
}

export interface OnnxGraph {
  readonly nodes: readonly OnnxNode[];
  readonly initializer: readonly OnnxTensor[];
  readonly input: OnnxEnd;
  readonly output: OnnxEnd;
}

function nodeProto({ attributes, ...node }: OnnxNode): object {
  const attribute = Object.entries(attributes).map(([name, value]) =>
    typeof value === 'number'
      ? { name, type: ATTRIBUTE_TYPES.integer, i: value }
      : 'float' in value
        ? { name, type: ATTRIBUTE_TYPES.float, f: value.float }
        : { name, type: ATTRIBUTE_TYPES.integers, ints: value },
  );
  return { ...node, output: [node.name], attribute };
}

function valueInfo({ name, type = 'float32', shape }: OnnxEnd): object {
  const dim = ['batch', ...shape].map((length) =>
    typeof length === 'string' ? { dimParam: length } : { dimValue: length },
  );
  return { name, type: { tensorType: { elemType: ONNX_TYPES[type], shape: { dim } } } };
}

export function encodeOnnx(name: string, graph: OnnxGraph, metadata: Readonly<Record<string, string>>): Uint8Array {
  const { nodes, initializer, input, output } = graph;
  const hasLayerNorm = nodes.some(({ opType }) => opType === 'LayerNormalization');
  const { irVersion, opset } = hasLayerNorm ? VERSIONS.withLayerNorm : VERSIONS.usual;
  const model = {
    irVersion,
    producerName: 'tandem',
    opsetImport: [{ domain: '', version: opset }],
    graph: { name, node: nodes.map(nodeProto), initializer, input: [valueInfo(input)], output: [valueInfo(output)] },
    metadataProps: Object.entries(metadata).map(([key, value]) => ({ key, value })),
  };
  // Without a copy, which for VGG would be 550 MB.
  return root.lookupType('ModelProto').encode(model).finish(true);
}
