// @module-tag xla
// @module-tag chromium

import { expect, test } from 'vitest';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { add, detach } from '../../src/graph/expression.ts';
import { BACKENDS, onEveryBackend } from '../support/backends.ts';

const LENGTH = 1024;

function program(write) {
  const builder = new ProgramBuilder();
  return builder.finish(write(builder));
}

/** Views at every offset within 64 bytes, one of which has the alignment at which TensorFlow does not copy. */
function* viewsOf(Type, length) {
  const buffer = new ArrayBuffer(64 + length * Type.BYTES_PER_ELEMENT);
  for (let offset = 0; offset < 64; offset += Type.BYTES_PER_ELEMENT) yield new Type(buffer, offset, length);
}

onEveryBackend('state', (compile) => {
  const counting = program((b) => {
    b.write('a', add(b.state('a', [2]), 1));
    b.write('b', add(b.state('b', [2]), 10));
  });

  test('starts as zeros, and is shared by the programs of a set but not between sets', async () => {
    const first = await compile({ counting, read: program((b) => ({ a: b.state('a', [2]) })) });
    const second = await compile({ counting });
    await first.run('counting', {});
    await first.run('counting', {});
    expect((await first.run('read', {})).a).toEqual(Float32Array.of(2, 2));
    expect((await first.readState(['b'])).b).toEqual(Float32Array.of(20, 20));
    expect((await second.readState(['a'])).a).toEqual(Float32Array.of(0, 0));
  });

  test('a program reads it as it was before any write', async () => {
    const swap = program((b) => {
      const [x, y] = [b.state('x', [2]), b.state('y', [1, 2])];
      b.write('x', b.reshape(y, [2]));
      b.write('y', detach(x));
      return { x };
    });
    const compiled = await compile({ swap });
    await compiled.writeState({ x: Float32Array.of(1, 2), y: Float32Array.of(3, 4) });
    expect(await compiled.run('swap', {})).toEqual({ x: Float32Array.of(1, 2) });
    expect(await compiled.readState(['x', 'y'])).toEqual({ x: Float32Array.of(3, 4), y: Float32Array.of(1, 2) });
  });

  test('is not changed by reusing an array that was written or read, at any alignment', async () => {
    const compiled = await compile({ main: program((b) => b.write('a', add(b.state('a', [LENGTH]), 1))) });
    for (const view of viewsOf(Float32Array, LENGTH)) {
      await compiled.writeState({ a: view.fill(7) });
      view.fill(-1);
      (await compiled.readState(['a'])).a.fill(-2);
      await compiled.run('main', {});
      expect((await compiled.readState(['a'])).a).toEqual(new Float32Array(LENGTH).fill(8));
      expect(view).toEqual(new Float32Array(LENGTH).fill(-1));
    }
  });

  test.each([
    ['float32', Float32Array, LENGTH],
    ['int32', Int32Array, LENGTH],
    ['uint8', Uint8Array, LENGTH],
    ['uint8', Uint8Array, LENGTH - 1],
  ])('is not changed by reusing a fed %s array, at any alignment (%#)', async (type, Type, length) => {
    const keep = program((b) => {
      const input = b.input('x', [length], type);
      b.state('kept', [length]);
      b.write('kept', input);
      return { next: b.map(add(input, 1)) };
    });
    const compiled = await compile({ keep });
    const values = new Float32Array(length).map((_, i) => i % 251);
    for (const view of viewsOf(Type, length)) {
      view.set(values);
      await compiled.run('keep', { x: view });
      expect(new Float32Array(view)).toEqual(values);
      view.fill(9);
      expect((await compiled.readState(['kept'])).kept).toEqual(values);
    }
  });

  test('a wrong name, type or length is an error', async () => {
    const compiled = await compile({ counting, main: program((b) => ({ y: b.map(add(b.input('x', [3]), 1)) })) });
    await expect(compiled.run('other', {})).rejects.toThrow('no program named other');
    await expect(compiled.run('main', {})).rejects.toThrow('x must be float32 [3]');
    await expect(compiled.run('main', { x: new Int32Array(3) })).rejects.toThrow('x must be float32 [3]');
    await expect(compiled.writeState({ a: new Float32Array(3) })).rejects.toThrow('a must be float32 [2]');
    await expect(compiled.readState(['c'])).rejects.toThrow('no state tensor named c');
  });
});

// A page on a plain file host has no shared memory.
const IN_NODE = BACKENDS.filter(({ needs }) => !needs.includes('browser'));

onEveryBackend(
  'inputs',
  (compile) => {
    test("may come from shared memory, where the loader's batches lie", async () => {
      const sum = program((b) => ({ y: b.map(add(b.input('pixels', [8], 'uint8'), b.input('places', [8]))) }));
      const memory = new SharedArrayBuffer(64);
      const inputs = {
        pixels: new Uint8Array(memory, 0, 8).fill(200),
        places: new Float32Array(memory, 8, 8).fill(0.5),
      };
      expect((await (await compile({ sum })).run('sum', inputs)).y).toEqual(new Float32Array(8).fill(200.5));
    });
  },
  IN_NODE,
);
