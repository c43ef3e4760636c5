// Weights that are known, and not imported.

import { UserError } from '../../util/errors.ts';
import { shellWord } from '../../util/format.ts';
import type { Text } from '../../util/wording.ts';
import { option, say } from '../../util/wording.ts';

/** In a folder of Paddle's: a file per parameter, such as conv2d_0.w_0, or its later forms. */
export const PADDLE_FILE = /\.[wb]_\d+$|^__(model|params)__$|\.pd(i?params|model|opt)$/i;

export function paddleRefusal(source: string): UserError {
  return new UserError(
    'invalid-weights',
    say`${source} holds Paddle's weights, and those are not imported. Start from ${option('pretrained')} instead.`,
  );
}

function isPickle([opcode, protocol = 0]: Uint8Array): boolean {
  return opcode === 0x80 && protocol >= 2 && protocol <= 5;
}

/** One parameter: two versions and a count of levels, all 0, then a length and a protobuf's first field. */
function isPaddleTensor(bytes: Uint8Array): boolean {
  return bytes[20] === 8 && bytes[16] !== 0 && bytes.subarray(0, 16).every((byte) => byte === 0);
}

export const PICKLE_FILE = /^pytorch_model.*\.bin$|\.(pth?|ckpt)$/i;

export function convertingPickle(file = 'pytorch_model.bin'): Text {
  const script = [
    'import sys, torch, safetensors.torch',
    "s = torch.load(sys.argv[1], 'cpu', weights_only=True)",
    "s = s.get('state_dict', s.get('model', s))",
    "safetensors.torch.save_file({k: v.contiguous() for k, v in s.items()}, 'model.safetensors')",
  ];
  return [
    say`Convert its state dict, and give ${option('init')} the result, or a folder that has it beside config.json:\n  `,
    `python -c "${script.join('; ')}" ${shellWord(file)}`,
  ];
}

export function pickleRefusal(source: string): UserError {
  return new UserError(
    'invalid-weights',
    say`${source} is a Python pickle, such as PyTorch saves, and those are not imported. ${convertingPickle(source)}`,
  );
}

export function refuseUnsupported(bytes: Uint8Array, source: string): void {
  if (isPaddleTensor(bytes) || (isPickle(bytes) && PADDLE_FILE.test(source))) throw paddleRefusal(source);
  if (isPickle(bytes)) throw pickleRefusal(source);
}
