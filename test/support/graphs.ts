// Looking into a TensorFlow graph without running it.

import koffi from 'koffi';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { encodeGraph } from '../../src/backends/tensorflow/protobuf.ts';

/** The message of TensorFlow's importer, which checks each node against its operation and infers every shape. */
export function importGraph(nodes) {
  const runtime = installedRuntime();
  loadBinding(runtime);
  const library = koffi.load(runtime.libraries[0]);
  const call = (declaration, ...values) => library.func(declaration)(...values);
  const bytes = encodeGraph(nodes);
  const [graph, options, status] = ['Graph', 'ImportGraphDefOptions', 'Status'].map((type) =>
    call(`void* TF_New${type}()`),
  );
  const buffer = call('void* TF_NewBufferFromString(void*, size_t)', bytes, bytes.length);
  call('void TF_GraphImportGraphDef(void*, void*, void*, void*)', graph, buffer, options, status);
  return call('const char* TF_Message(void*)', status);
}

export function walkerOf(nodes) {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const nodeOf = (tensor) => byName.get(tensor.replace(/^\^|:\d+$/g, ''));
  const reachedFrom = (...tensors) => {
    const reached = new Set(tensors.map(nodeOf));
    for (const node of reached) for (const input of node.input) reached.add(nodeOf(input));
    return [...reached];
  };
  return { byName, nodeOf, reachedFrom };
}
