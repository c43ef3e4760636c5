// The part of TensorFlow's protocol buffers that we write. Field numbers are from its .proto files.

import protobuf from 'protobufjs';
import type { Shape } from '../../graph/shape.ts';
import { mapValues } from '../../util/records.ts';
import { type NodeDef, tensorType } from './graph-def.ts';

const { root } = protobuf.parse(`
  syntax = "proto3";
  message TensorShapeProto {
    message Dim { int64 size = 1; }
    repeated Dim dim = 2;
  }
  message TensorProto { int32 dtype = 1; TensorShapeProto tensor_shape = 2; bytes tensor_content = 4; }
  message AttrValue {
    message ListValue {
      repeated string s = 2; repeated int64 i = 3; repeated float f = 4; repeated int32 type = 6;
      repeated TensorShapeProto shape = 7;
    }
    oneof value {
      ListValue list = 1; string s = 2; int64 i = 3; float f = 4; bool b = 5; int32 type = 6;
      TensorShapeProto shape = 7; TensorProto tensor = 8;
    }
  }
  message NodeDef {
    string name = 1; string op = 2; repeated string input = 3; string device = 4; map<string, AttrValue> attr = 5;
  }
  message VersionDef { int32 producer = 1; }
  message GraphDef { repeated NodeDef node = 1; VersionDef versions = 4; }
  message MetaInfoDef { repeated string tags = 4; }
  message TensorInfo { string name = 1; int32 dtype = 2; TensorShapeProto tensor_shape = 3; }
  message SignatureDef {
    map<string, TensorInfo> inputs = 1; map<string, TensorInfo> outputs = 2; string method_name = 3;
  }
  message MetaGraphDef {
    MetaInfoDef meta_info_def = 1; GraphDef graph_def = 2; map<string, SignatureDef> signature_def = 5;
  }
  message SavedModel { int64 saved_model_schema_version = 1; repeated MetaGraphDef meta_graphs = 2; }

  message RewriterConfig { bool disable_meta_optimizer = 19; }
  message OptimizerOptions { int32 opt_level = 3; }
  message GraphOptions { OptimizerOptions optimizer_options = 3; RewriterConfig rewrite_options = 10; }
  message ConfigProto { int32 inter_op_parallelism_threads = 5; GraphOptions graph_options = 10; }
`);

export const SAVED_MODEL_TAG = 'serve';

/** Before graph version 22, an empty shape meant an unknown one rather than a scalar. */
const GRAPH_VERSION = 1000;

export function graphOf(nodes: readonly NodeDef[]): object {
  return { node: nodes, versions: { producer: GRAPH_VERSION } };
}

/** A GraphDef on its own, as TensorFlow's tools read one. */
export function encodeGraph(nodes: readonly NodeDef[]): Uint8Array {
  return root.lookupType('GraphDef').encode(graphOf(nodes)).finish();
}

export interface SignedTensor {
  readonly type: 'float32' | 'uint8';
  /** A length of -1 is free. */
  readonly shape: Shape;
}

/** By the nodes' names. */
export interface Signature {
  readonly inputs: Readonly<Record<string, SignedTensor>>;
  readonly outputs: Readonly<Record<string, SignedTensor>>;
}

export function signatureDef({ inputs, outputs }: Signature): object {
  const info = ({ type, shape }: SignedTensor, node: string): object => ({
    name: `${node}:0`,
    ...tensorType(type, shape),
  });
  return {
    inputs: mapValues(inputs, info),
    outputs: mapValues(outputs, info),
    methodName: 'tensorflow/serving/predict',
  };
}

/** A `saved_model.pb`. With no saver in it, TensorFlow loads it without a `variables/` folder. */
export function encodeSavedModel(nodes: readonly NodeDef[], serving?: Signature): Uint8Array {
  const signatures = serving && { serving_default: signatureDef(serving) };
  const metaGraphs = [{ metaInfoDef: { tags: [SAVED_MODEL_TAG] }, graphDef: graphOf(nodes), signatureDef: signatures }];
  return root.lookupType('SavedModel').encode({ savedModelSchemaVersion: 1, metaGraphs }).finish(true);
}

export interface SessionConfig {
  readonly interOpParallelismThreads?: number;
  readonly graphOptions?: {
    readonly optimizerOptions: { readonly optLevel: number };
    readonly rewriteOptions: { readonly disableMetaOptimizer: boolean };
  };
}

export function encodeSessionConfig(config: SessionConfig): Uint8Array {
  return root.lookupType('ConfigProto').encode(config).finish();
}
