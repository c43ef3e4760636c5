// TensorBoard's event files: TFRecords that hold Event messages. Field numbers are from event.proto and summary.proto.

import crc32c from 'crc-32/crc32c.js';
import protobuf from 'protobufjs';

const EVENT = protobuf
  .parse(`
    syntax = "proto3";
    message Summary {
      message Value { string tag = 1; oneof value { float simple_value = 2; } }
      repeated Value value = 1;
    }
    message Event { double wall_time = 1; int64 step = 2; oneof what { string file_version = 3; Summary summary = 5; } }
  `)
  .root.lookupType('Event');

interface Scalars {
  /** Seconds since 1970. */
  readonly time: number;
  readonly step: number;
  /** By tag. */
  readonly values: Readonly<Record<string, number>>;
}

interface EventMessage {
  readonly wallTime?: number;
  readonly step?: number;
  readonly fileVersion?: string;
  readonly summary?: { readonly value: readonly { readonly tag: string; readonly simpleValue: number }[] };
}

/** A record is its length, the length's checksum, the message, and the message's checksum. */
const [LENGTH_BYTES, CHECKSUM_BYTES] = [8, 4];
const HEAD_BYTES = LENGTH_BYTES + CHECKSUM_BYTES;

function maskedChecksum(bytes: Uint8Array): number {
  const checksum = crc32c.buf(bytes);
  return (((checksum >>> 15) | (checksum << 17)) + 0xa282ead8) >>> 0;
}

function recordOf(event: EventMessage): Uint8Array {
  const message = EVENT.encode(event).finish();
  const record = new Uint8Array(HEAD_BYTES + message.length + CHECKSUM_BYTES);
  const view = new DataView(record.buffer);
  view.setBigUint64(0, BigInt(message.length), true);
  view.setUint32(LENGTH_BYTES, maskedChecksum(record.subarray(0, LENGTH_BYTES)), true);
  record.set(message, HEAD_BYTES);
  view.setUint32(HEAD_BYTES + message.length, maskedChecksum(message), true);
  return record;
}

/** The record that a file begins with. */
export function encodeFileStart(time: number): Uint8Array {
  return recordOf({ wallTime: time, fileVersion: 'brain.Event:2' });
}

export function encodeScalars({ time, step, values }: Scalars): Uint8Array {
  const value = Object.entries(values).map(([tag, simpleValue]) => ({ tag, simpleValue }));
  return recordOf({ wallTime: time, step, summary: { value } });
}

/** Each record with the offset at which it ends, up to the first that is cut short or damaged. */
export function* decodeEvents(bytes: Uint8Array): Generator<Scalars & { readonly end: number }, void> {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const isSound = (from: number, to: number): boolean =>
    to + CHECKSUM_BYTES <= bytes.length && view.getUint32(to, true) === maskedChecksum(bytes.subarray(from, to));
  for (let start = 0; isSound(start, start + LENGTH_BYTES); ) {
    const from = start + HEAD_BYTES;
    const to = from + Number(view.getBigUint64(start, true));
    if (!isSound(from, to)) return;
    const event: EventMessage = EVENT.toObject(EVENT.decode(bytes.subarray(from, to)), { longs: Number, arrays: true });
    const values = Object.fromEntries(event.summary?.value.map(({ tag, simpleValue }) => [tag, simpleValue]) ?? []);
    start = to + CHECKSUM_BYTES;
    yield { time: event.wallTime ?? 0, step: event.step ?? 0, values, end: start };
  }
}
