// The eager back end: keeps the state, orders the calls, and lets no non-finite result through.

import * as tf from '@tensorflow/tfjs-core';
import { expandComposites } from '../../graph/expand.ts';
import type { Program, ProgramSet, Value } from '../../graph/program.ts';
import { mapValues } from '../../util/records.ts';
import { oneAtATime } from '../../util/turns.ts';
import {
  type Backend,
  type Compiled,
  checkArray,
  type Inputs,
  lookUp,
  pickInputs,
  requireFp32,
  requireOneReplica,
  type Tensors,
} from '../backend.ts';
import { blame } from './blame.ts';
import { allFinite, EAGER_SUPPLIES, stretch } from './elementwise.ts';
import { type Context, interpret, tensorFrom } from './interpret.ts';
import { makeCurrent, type Platform } from './platform.ts';

type Named = Record<string, tf.Tensor>;

/** Copies, because tfjs may give the array that it keeps. */
async function download(tensors: readonly tf.Tensor[]): Promise<Float32Array[]> {
  const reads = await Promise.allSettled(tensors.map((tensor) => tensor.data()));
  return reads.map((read) => {
    if (read.status === 'rejected') throw read.reason;
    return new Float32Array(read.value);
  });
}

function zip(names: readonly string[], arrays: readonly Float32Array[]): Tensors {
  return Object.fromEntries(names.map((name, index) => [name, arrays[index]!]));
}

class Eager implements Compiled {
  private state: Named = {};

  constructor(
    private readonly platform: Platform,
    private readonly inTurn: ReturnType<typeof oneAtATime>,
    private readonly set: ProgramSet,
  ) {}

  run(name: string, inputs: Inputs): Promise<Tensors> {
    return this.inTurn(async () => {
      const program = lookUp(this.set.programs, name, 'program');
      const fed = Object.fromEntries(pickInputs(program, inputs));
      const context = { kernels: this.platform.kernels, inputs: fed, state: this.state };
      const {
        arrays: [areWritesFinite, ...outputs],
        kept,
      } = await this.call(() => {
        const { outputs, writes } = interpret(program, context);
        return { read: [allFinite(Object.values(writes)), ...Object.values(outputs)], keep: writes };
      });
      if (!areWritesFinite![0] || !outputs.every((array) => array.every(Number.isFinite))) {
        tf.dispose(kept);
        throw blame(program, await this.findNonFinite(program, context));
      }
      this.commit(kept);
      return zip(Object.keys(program.outputs), outputs);
    });
  }

  readState(names: readonly string[]): Promise<Tensors> {
    return this.inTurn(async () => {
      const tensors = names.map((name) => lookUp(this.state, name, 'state tensor'));
      return zip(names, await this.platform.guard(() => download(tensors)));
    });
  }

  writeState(tensors: Readonly<Tensors>): Promise<void> {
    return this.store(() =>
      mapValues(tensors, (array, name) => {
        const shape = lookUp(this.set.state, name, 'state tensor');
        const tensor = tensorFrom(checkArray(name, array, 'float32', shape), shape);
        this.platform.upload?.(tensor);
        return tensor;
      }),
    );
  }

  clearState(): Promise<void> {
    return this.store(() => mapValues(this.set.state, (shape) => stretch(0, shape)));
  }

  dispose(): void {
    void this.inTurn(async () => {
      tf.dispose(this.state);
      this.state = {};
    });
  }

  private store(make: () => Named): Promise<void> {
    return this.inTurn(async () => this.commit((await this.call(() => ({ read: [], keep: make() }))).kept));
  }

  private commit(writes: Named): void {
    for (const name of Object.keys(writes)) this.state[name]?.dispose();
    Object.assign(this.state, writes);
  }

  /** Runs the program again, looking at every value. Only a run that has failed pays for that. */
  private async findNonFinite(program: Program, context: Context): Promise<Set<Value>> {
    const flags = new Map<Value, tf.Tensor>();
    const { arrays } = await this.call(() => {
      interpret(program, context, (value, tensor) => flags.set(value, allFinite([tensor])));
      return { read: [...flags.values()], keep: {} };
    });
    return new Set([...flags.keys()].filter((_, index) => !arrays[index]![0]));
  }

  /** Of the tensors that `work` makes, only those to keep outlive the call, and only if the device did not fail. */
  private async call(work: () => { read: tf.Tensor[]; keep: Named }): Promise<{ arrays: Float32Array[]; kept: Named }> {
    let made: ReturnType<typeof work> = { read: [], keep: {} };
    try {
      const arrays = await this.platform.guard(() => {
        makeCurrent(this.platform.registered);
        made = tf.tidy(work);
        return download(made.read);
      });
      return { arrays, kept: made.keep };
    } catch (error) {
      tf.dispose(made.keep);
      throw error;
    } finally {
      tf.dispose(made.read);
    }
  }
}

export function eagerBackend(platform: Platform): Backend {
  const inTurn = oneAtATime();
  return {
    name: platform.name,
    device: platform.device,
    async compile(given) {
      requireFp32(given);
      requireOneReplica(given);
      const set = { ...given, programs: mapValues(given.programs, (each) => expandComposites(each, EAGER_SUPPLIES)) };
      platform.admit?.(set);
      const eager = new Eager(platform, inTurn, set);
      await eager.clearState();
      return eager;
    },
  };
}
