// The HLO that TensorFlow makes of a step for a card.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { environmentFor, installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { temporaryFolder } from '../folders.ts';
import { builtScript, node, start } from '../processes.ts';
import type { StepShape } from '../spec.ts';

export interface XlaStep extends StepShape {
  /** Without the calls that only cuDNN answers. */
  readonly isForCpu?: boolean;
}

/** Of the graph's tensors, and of the state that the step writes. */
export interface StepNames {
  readonly feeds: Readonly<Record<string, readonly string[]>>;
  readonly loss: string;
  readonly written: readonly string[];
}

interface Parameter {
  readonly kind: 'input' | 'state';
  readonly name: string;
  readonly isWritten: boolean;
}

export interface ExportedStep {
  /** As text, before any optimisation. Its results end with the written parameters' new values, in their order. */
  readonly hlo: string;
  readonly parameters: readonly Parameter[];
  /** Which result is the sum of the losses. */
  readonly loss: number;
}

const CLUSTER = 'cluster_0';

/** HLO's parameters have no names. They are the cluster's inputs, in the graph that TensorFlow dumps as text. */
function signatureIn(graph: string, { feeds, loss, written }: StepNames): Omit<ExportedStep, 'hlo'> {
  const nodes = graph.matchAll(/^ {2}name: "(.*)"\n {2}op: .*\n((?: {2}input: .*\n)*)/gm);
  const inputs = new Map([...nodes].map(([, name, lines]) => [name!, lines!.match(/(?<=")[^"^\n]+(?=")/g) ?? []]));
  const parameter = (tensor: string): Parameter => {
    const name = /^state\/(.*)\/VarHandleOp_\d+$/.exec(tensor)?.[1];
    if (name) return { kind: 'state', name, isWritten: written.includes(name) };
    const [source] = inputs.get(tensor)!;
    if (source) return parameter(source);
    const fed = Object.keys(feeds).find((input) => tensor.startsWith(`_arg_${feeds[input]![0]}_`))!;
    return { kind: 'input', name: fed, isWritten: false };
  };
  const [, [result]] = [...inputs].find(([name]) => name.startsWith(`_retval_${loss}_`))!;
  return { parameters: inputs.get(CLUSTER)!.map(parameter), loss: Number(result!.split(':')[1] ?? 0) };
}

export async function exportStep(step: XlaStep): Promise<ExportedStep> {
  const folder = temporaryFolder();
  const env = {
    ...environmentFor(installedRuntime()),
    CUDA_VISIBLE_DEVICES: '-1',
    // A compilation that is found there is not dumped.
    TF_XLA_FLAGS: '--tf_xla_persistent_cache_directory=',
    XLA_FLAGS: `--xla_dump_to=${JSON.stringify(folder)} --xla_dump_hlo_as_text --xla_dump_large_constants`,
    TF_DUMP_GRAPH_PREFIX: folder,
    TF_CPP_VMODULE: 'encapsulate_subgraphs_pass=1',
  };
  const { child, ended } = start({ ...node(builtScript('xla/step-process.js'), JSON.stringify(step), folder), env });
  const dumped = (pattern: RegExp): string[] =>
    readdirSync(folder).flatMap((name) => (pattern.test(name) ? [readFileSync(join(folder, name), 'utf8')] : []));
  // The step itself might take minutes, and more memory than there is.
  for (;;) {
    const failure = await Promise.race([ended.then((reason) => reason ?? 'it ended'), setTimeout(250)]);
    const hlo = dumped(/before_optimizations\.txt$/).find((text) => /^ENTRY [\s\S]*^}$/m.test(text));
    if (!hlo && failure) throw new Error(`TensorFlow dumped no HLO for ${step.model}: ${failure}`);
    if (!hlo) continue;
    child.kill('SIGKILL');
    const graph = dumped(/^encapsulate_subgraphs_after/).find((text) => text.includes(`op: "${CLUSTER}"`))!;
    return { hlo, ...signatureIn(graph, JSON.parse(dumped(/^names\.json$/)[0]!)) };
  }
}
