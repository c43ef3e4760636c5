// The tensorflow back end, compiled: one TensorFlow session runs each program as one graph.

import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import koffi from 'koffi';
import {
  type Compiled,
  checkArray,
  type HostArray,
  type Inputs,
  lookUp,
  pickInputs,
  type Tensors,
} from '../../../../src/backends/backend.ts';
import { CPU } from '../../../../src/backends/tensorflow/graph-def.ts';
import { type LoweredSet, type LoweringOptions, lowerProgramSet } from '../../../../src/backends/tensorflow/lower.ts';
import {
  encodeSavedModel,
  encodeSessionConfig,
  SAVED_MODEL_TAG,
} from '../../../../src/backends/tensorflow/protobuf.ts';
import type { StagingFeeds } from '../../../../src/backends/tensorflow/staging.ts';
import type { ProgramSet } from '../../../../src/graph/program.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { type Binding, explainBindingError, type Work } from './binding.ts';
import type { NativeKernels } from './native.ts';
import { profile } from './profile.ts';

type Feed = readonly [placeholder: string, array: HostArray];
type Fetch = readonly [name: string, tensor: string];

/** The array's bytes as int32 words: the same memory where its place and length allow. */
function asWords({ buffer, byteOffset, byteLength }: HostArray): Int32Array {
  if (byteOffset % 4 === 0 && byteLength % 4 === 0) return new Int32Array(buffer, byteOffset, byteLength / 4);
  const words = new Int32Array(Math.ceil(byteLength / 4));
  new Uint8Array(words.buffer).set(new Uint8Array(buffer, byteOffset, byteLength));
  return words;
}

/** TensorFlow copies a fed array that does not begin at a multiple of this many bytes. */
const ALIGNMENT = 64;

function bytesToAlignment(array: HostArray): number {
  return (ALIGNMENT - Number(koffi.address(array) % BigInt(ALIGNMENT))) % ALIGNMENT;
}

function partOf(array: HostArray, index: number, count: number): HostArray {
  return array.subarray((index * array.length) / count, ((index + 1) * array.length) / count);
}

function divided(placeholders: readonly string[], array: HostArray): Feed[] {
  return placeholders.map((placeholder, index) => [placeholder, partOf(array, index, placeholders.length)]);
}

/** Cuts each replica's part where TensorFlow can take the rest as it lies, or every card would wait for a copy of it. */
function inPlace(placeholders: StagingFeeds, array: HostArray): Feed[] {
  return placeholders.flatMap(([head, rest], index): Feed[] => {
    const words = asWords(partOf(array, index, placeholders.length));
    const cut = words.length === 0 ? 0 : bytesToAlignment(words) / words.BYTES_PER_ELEMENT;
    return [
      [head, words.subarray(0, cut)],
      [rest, words.subarray(cut)],
    ];
  });
}

/** A call blocks this thread. Signals and the loader's messages get their turn here. */
function afterOthers(outputs: Tensors): Promise<Tensors> {
  return setImmediate(outputs);
}

export interface SessionOptions extends LoweringOptions {
  readonly native?: NativeKernels;
  /** Called before a program's first run, which blocks while it is compiled and tuned. */
  onFirstRun?(program: string): void;
}

const NOTHING = new Uint8Array();

class Session implements Compiled {
  /** By program, the array that its last run left on the devices. */
  private readonly onDevices = new Map<string, HostArray>();
  private readonly begun = new Set<string>();

  constructor(
    private readonly binding: Binding,
    private readonly model: number,
    private readonly set: ProgramSet,
    private readonly lowered: Omit<LoweredSet, 'nodes' | 'config'>,
    private readonly onFirstRun: SessionOptions['onFirstRun'],
    private readonly work: Work,
  ) {}

  async run(name: string, inputs: Inputs, ahead?: Inputs): Promise<Tensors> {
    const { feeds, fetches, done, staged, rehearsed } = lookUp(this.lowered.programs, name, 'program');
    const arrays = new Map(pickInputs(this.set.programs[name]!, inputs));
    const isFirst = !this.begun.has(name);
    if (isFirst) this.onFirstRun?.(name);
    const fed = Object.entries(feeds).flatMap(([input, placeholders]) => divided(placeholders, arrays.get(input)!));
    let next: HostArray = NOTHING;
    if (staged) {
      const [array, coming] = [arrays.get(staged.input)!, ahead?.[staged.input]];
      if (this.onDevices.get(name) !== array) this.call(inPlace(staged.missed, array), [], [staged.stored]);
      this.onDevices.delete(name);
      if (coming instanceof Uint8Array && coming.length === array.length) next = coming;
      fed.push(...inPlace(staged.next, next));
    }
    // NCCL cannot be cancelled: if one card ran out of memory, the others would wait for it for ever.
    if (rehearsed && isFirst) this.call(fed, [], [rehearsed]);
    this.begun.add(name);
    const outputs = this.call(fed, Object.entries(fetches), [done]);
    this.onDevices.set(name, next);
    return afterOthers(outputs);
  }

  async readState(names: readonly string[]): Promise<Tensors> {
    const { variables } = this.lowered;
    const reads = names.map((name) => [name, lookUp(variables, name, 'state tensor').copies[0]!.read] as const);
    return afterOthers(this.call([], reads, []));
  }

  async writeState(tensors: Readonly<Tensors>): Promise<void> {
    const writes = Object.entries(tensors).map(([name, array]) => ({
      ...lookUp(this.lowered.variables, name, 'state tensor'),
      array: checkArray(name, array, 'float32', this.set.state[name]!),
    }));
    const feeds = writes.map(({ feed, array }): Feed => [feed, array]);
    const effects = writes.map(({ written }) => written);
    await afterOthers(this.call(feeds, [], effects));
  }

  async clearState(): Promise<void> {
    await afterOthers(this.call([], [], [this.lowered.cleared]));
  }

  dispose(): void {
    this.binding.deleteSavedModel(this.model);
  }

  private call(feeds: readonly Feed[], fetches: readonly Fetch[], effects: readonly string[]): Tensors {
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
      throw explainBindingError(error, this.work);
    } finally {
      for (const id of [...outputs, ...inputs]) binding.deleteTensor(id);
    }
  }
}

function workOf({ programs, precision }: ProgramSet, devices: readonly string[]): Work {
  const trains = Object.values(programs).some(({ writes }) => Object.keys(writes).length > 0);
  return { trains, couldBeMixed: precision === 'fp32', isGpu: devices[0] !== CPU };
}

/** `devices` are TensorFlow's names, one for each replica. */
export async function compileSession(
  binding: Binding,
  set: ProgramSet,
  devices: readonly string[],
  options: SessionOptions = {},
): Promise<Compiled> {
  const { native } = options;
  const { nodes, config, ...lowered } = lowerProgramSet(set, devices, options);
  const folder = await mkdtemp(join(tmpdir(), 'tandem-graph-')).catch(() => {
    throw new UserError('file-system', `The temporary folder ${tmpdir()} cannot be written. Name another in TMPDIR.`);
  });
  try {
    await writeFile(join(folder, 'saved_model.pb'), encodeSavedModel(nodes));
    await writeFile(join(folder, 'config.pb'), encodeSessionConfig(config));
    const session = new Session(
      binding,
      binding.loadSavedModel(folder, SAVED_MODEL_TAG),
      set,
      lowered,
      options.onFirstRun,
      workOf(set, devices),
    );
    await session.clearState();
    if (!native) return session;
    return Object.assign(session, { profile: (name: string) => profile(session, native, name, set.programs[name]!) });
  } finally {
    await rm(folder, { recursive: true });
  }
}
