// The tensorflow back end, compiled: one TensorFlow session runs each program as one graph.

import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import {
  type Compiled,
  checkArray,
  type HostArray,
  type Inputs,
  lookUp,
  pickInputs,
  requireFp32,
  type Tensors,
} from '../../src/backends/backend.ts';
import { type LoweredSet, lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { encodeSavedModel, encodeSessionConfig, SAVED_MODEL_TAG } from '../../src/backends/tensorflow/protobuf.ts';
import { UserError } from '../../src/errors.ts';
import type { ProgramSet } from '../../src/graph/program.ts';
import { type Binding, explainBindingError } from './binding.ts';

type Feed = readonly [placeholder: string, array: HostArray];

/** The array's bytes as int32 words: the same memory where its place and length allow. */
function asWords({ buffer, byteOffset, byteLength }: HostArray): Int32Array {
  if (byteOffset % 4 === 0 && byteLength % 4 === 0) return new Int32Array(buffer, byteOffset, byteLength / 4);
  const words = new Int32Array(Math.ceil(byteLength / 4));
  new Uint8Array(words.buffer).set(new Uint8Array(buffer, byteOffset, byteLength));
  return words;
}

class Session implements Compiled {
  constructor(
    private readonly binding: Binding,
    private readonly model: number,
    private readonly set: ProgramSet,
    private readonly lowered: Omit<LoweredSet, 'nodes' | 'config'>,
  ) {}

  async run(name: string, inputs: Inputs): Promise<Tensors> {
    const { feeds, fetches, done } = lookUp(this.lowered.programs, name, 'program');
    const fed = pickInputs(this.set.programs[name]!, inputs).map(([input, array]): Feed => [feeds[input]!, array]);
    return this.call(fed, Object.entries(fetches), [done]);
  }

  async readState(names: readonly string[]): Promise<Tensors> {
    const reads = names.map((name) => [name, lookUp(this.lowered.variables, name, 'state tensor').read] as const);
    return this.call([], reads, []);
  }

  async writeState(tensors: Readonly<Tensors>): Promise<void> {
    const writes = Object.entries(tensors).map(([name, array]) => ({
      ...lookUp(this.lowered.variables, name, 'state tensor'),
      array: checkArray(name, array, 'float32', this.set.state[name]!),
    }));
    const feeds = writes.map(({ feed, array }): Feed => [feed, array]);
    await this.call(
      feeds,
      [],
      writes.map(({ written }) => written),
    );
  }

  async clearState(): Promise<void> {
    await this.call([], [], [this.lowered.cleared]);
  }

  dispose(): void {
    this.binding.deleteSavedModel(this.model);
  }

  private async call(
    feeds: readonly Feed[],
    fetches: readonly (readonly [name: string, tensor: string])[],
    effects: readonly string[],
  ): Promise<Tensors> {
    const { binding } = this;
    const wanted = [...new Set([...fetches.map(([, tensor]) => tensor), ...effects])];
    if (wanted.length === 0) return {};
    const inputs = feeds
      .map(([, array]) => asWords(array))
      .map((words) => binding.createTensor([words.length], binding.TF_INT32, words));
    let outputs: number[] = [];
    try {
      const placeholders = feeds.map(([placeholder]) => placeholder);
      outputs = binding.runSavedModel(this.model, inputs, placeholders.join(), wanted.join()).map(({ id }) => id);
      return Object.fromEntries(
        fetches.map(([name, tensor]) => [name, binding.tensorDataSync(outputs[wanted.indexOf(tensor)]!)]),
      );
    } catch (error) {
      throw explainBindingError(error);
    } finally {
      for (const id of [...outputs, ...inputs]) binding.deleteTensor(id);
      // The call blocked this thread. Signals and the loader's messages get their turn here.
      await setImmediate();
    }
  }
}

/** `device` is TensorFlow's name for it. */
export async function compileSession(binding: Binding, set: ProgramSet, device: string): Promise<Compiled> {
  requireFp32(set);
  const { nodes, config, ...lowered } = lowerProgramSet(set, device);
  const folder = await mkdtemp(join(tmpdir(), 'tandem-graph-')).catch(() => {
    throw new UserError(`The temporary folder ${tmpdir()} cannot be written. Name another in TMPDIR.`);
  });
  try {
    await writeFile(join(folder, 'saved_model.pb'), encodeSavedModel(nodes));
    await writeFile(join(folder, 'config.pb'), encodeSessionConfig(config));
    const session = new Session(binding, binding.loadSavedModel(folder, SAVED_MODEL_TAG), set, lowered);
    await session.clearState();
    return session;
  } finally {
    await rm(folder, { recursive: true });
  }
}
