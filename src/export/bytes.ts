// What the formats' files are made of.

import protobuf from 'protobufjs';
import { UserError } from '../util/errors.ts';
import { bytes } from '../util/format.ts';
import { readsUpTo, type Step } from './steps.ts';

/** A message holds under 2 GiB. The rest is for what is not a weight. */
const MOST_WEIGHT_BYTES = 2_100_000_000;

export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

export function jsonBytes(value: unknown, indent = 2): Uint8Array {
  return new TextEncoder().encode(`${JSON.stringify(value, null, indent)}\n`);
}

export function base64(data: Uint8Array): string {
  return protobuf.util.base64.encode(data, 0, data.length);
}

export function requireOneMessage(logits: Step): void {
  const tensors = [...readsUpTo(logits).keys()].flatMap((step) =>
    'weight' in step ? [step.weight, step.bias] : 'values' in step ? [step] : [],
  );
  const size = tensors.reduce((sum, tensor) => sum + (tensor?.values.byteLength ?? 0), 0);
  if (size <= MOST_WEIGHT_BYTES) return;
  throw new UserError(
    'cannot-export',
    `The weights take ${bytes(size)}, and this format's file holds ${bytes(MOST_WEIGHT_BYTES)}. ` +
      'Export to tfjs, or use a smaller model.',
  );
}
