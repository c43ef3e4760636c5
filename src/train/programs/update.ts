// What a step does with its gradients, whatever the optimizer: unscaling, clipping, each layer's rate, and the average.

import type { ProgramBuilder } from '../../graph/builder.ts';
import { add, divide, type Expression, greater, multiply, sqrt, where } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import { isParameter, isWeight, type Layer, type NamedTensor, tensorsOf } from '../../models/layer.ts';
import { headTensors, type Network, tensorDepths } from '../../models/network.ts';
import type { Settings } from '../../settings/settings.ts';
import { moveAverage } from './average.ts';
import { unscale } from './loss-scale.ts';
import { type Optimizer, slotName } from './optimizers.ts';

export interface UpdateSpec
  extends Pick<
    Settings,
    'weightDecay' | 'decayNormsAndBiases' | 'headLrFactor' | 'layerDecay' | 'clipNorm' | 'ema' | 'precision'
  > {
  readonly network: Network;
  /** The layers that are not frozen. */
  readonly layers: readonly Layer[];
  readonly optimizer: Optimizer;
}

/** PyTorch's. */
const CLIP_EPSILON = 1e-6;

export function trainedParameters({ layers }: Pick<UpdateSpec, 'layers'>): NamedTensor[] {
  return tensorsOf(layers).filter(isParameter);
}

/** The factor that shortens all gradients, taken as one vector, to at most `length`. */
function clipping(builder: ProgramBuilder, gradients: readonly Value[], length: number): Value {
  builder.origin = 'clipping';
  const squares = gradients.map((gradient) => builder.reshape(builder.total(multiply(gradient, gradient)), [1]));
  const factor = builder.map(divide(length, add(sqrt(builder.total(builder.concat(squares))), CLIP_EPSILON)));
  return builder.map(where(greater(factor, 1), 1, factor));
}

/** Gives each parameter's rate. */
function rates(builder: ProgramBuilder, { network, headLrFactor, layerDecay }: UpdateSpec): (name: string) => Value {
  const rate = builder.input('rate', []);
  const head = new Set(headTensors(network).map(({ name }) => name));
  const depths = tensorDepths(network);
  const byFactor = new Map([[1, rate]]);
  return (name) => {
    const factor = head.has(name) ? headLrFactor : layerDecay ** depths.get(name)!;
    if (!byFactor.has(factor)) byFactor.set(factor, builder.map(multiply(rate, factor)));
    return byFactor.get(factor)!;
  };
}

/** In mixed precision it gives `overflow`: 1 if it left the parameters and the optimizer's state as they were. */
export function update(builder: ProgramBuilder, spec: UpdateSpec, given: readonly Value[]): Record<string, Value> {
  const { gradients, overflow } = spec.precision === 'mixed' ? unscale(builder, given) : { gradients: given };
  const write = (name: string, before: Value, after: Expression): void =>
    builder.write(name, overflow ? where(overflow, before, after) : after);
  const shortening = spec.clipNorm === null ? undefined : clipping(builder, gradients, spec.clipNorm);
  const rateOf = rates(builder, spec);
  for (const [index, parameter] of trainedParameters(spec).entries()) {
    const { name, shape } = parameter;
    builder.origin = name;
    const isDecayed = spec.decayNormsAndBiases || isWeight(parameter);
    const weight = builder.state(name, shape);
    const updated = spec.optimizer.update({
      builder,
      weight,
      gradient: shortening ? builder.map(multiply(gradients[index]!, shortening)) : gradients[index]!,
      decay: isDecayed ? spec.weightDecay : 0,
      rate: rateOf(name),
      scalar: (scalar) => builder.input(scalar, []),
      slot(slot, change) {
        const before = builder.state(slotName(slot, name), shape);
        const value = builder.map(change(before));
        write(slotName(slot, name), before, value);
        return value;
      },
    });
    write(name, weight, updated);
  }
  if (spec.ema !== null) moveAverage(builder, tensorsOf(spec.layers));
  return overflow ? { overflow } : {};
}
