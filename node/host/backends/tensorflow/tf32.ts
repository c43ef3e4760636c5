// TF32: from Ampere on, fp32 convolutions and products round their factors to 10 bits unless they are told not to.

import koffi from 'koffi';
import { UserError } from '../../../../src/util/errors.ts';
import type { Runtime } from './runtime.ts';

/** NVIDIA's own switch. cuDNN and cuBLAS read it, but the products that XLA generates do not. */
export const NO_TF32 = { NVIDIA_TF32_OVERRIDE: '0' } as const;

/** tsl::enable_tensor_float_32_execution, which the C API lacks. XLA follows it too. */
const ENABLE = 'void _ZN3tsl32enable_tensor_float_32_executionEb(bool)';

/** Has TensorFlow follow NVIDIA's switch, and gives whether TF32 stays on. Call it once the binding is loaded. */
export function settleTf32({ libraries }: Runtime): boolean {
  if (process.env.NVIDIA_TF32_OVERRIDE !== NO_TF32.NVIDIA_TF32_OVERRIDE) return true;
  try {
    koffi.load(libraries[0]!).func(ENABLE)(false);
    return false;
  } catch {
    throw new UserError(
      'not-set-up',
      `${libraries[0]} cannot turn TF32 off. Unset NVIDIA_TF32_OVERRIDE, or run "tandem setup --cuda".`,
    );
  }
}
