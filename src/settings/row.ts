// What the table says of one setting.

import type { z } from 'zod';
import type { Text } from '../util/wording.ts';

/** By setting: some of its values, or `true` for any but its default. One that holds is enough. */
export type Conditions = Readonly<Record<string, true | readonly string[]>>;

interface Traits<Value> {
  /** The default of a run that starts from trained weights. */
  readonly fromWeights?: Value;
  readonly byOptimizer?: Readonly<Record<string, Value>>;
  /** Where more than the table decides the default. */
  readonly defaultInWords?: string;
  /** It has an effect only where these hold, and none where `unless` does. */
  readonly needs?: Conditions;
  readonly unless?: Conditions;
  /** Whether a resumed run may change it. */
  readonly mayChange?: true;
  /** Whether the short help shows it. */
  readonly isCommon?: true;
  /** Whether a run's summary names it where it is on. */
  readonly isMethod?: true;
}

export interface Row<Value = unknown> extends Traits<Value> {
  readonly schema: z.ZodType<Value>;
  /** Also the value of a stored run that is older than the setting. Undefined where each run chooses. */
  readonly default: Value | undefined;
  /** Its value in a usage line. Empty for a switch. */
  readonly argument: string;
  readonly help: Text;
}

export function row<Value>(
  schema: z.ZodType<Value>,
  usual: NoInfer<Value> | undefined,
  argument: string,
  help: Text,
  traits: Traits<NoInfer<Value>> = {},
): Row<Value> {
  return { schema, default: usual, argument, help, ...traits };
}
