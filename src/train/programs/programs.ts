// Turns a network, the loss and an optimizer into the programs that a back end compiles, and makes their inputs.

import type { Inputs } from '../../backends/backend.ts';
import type { Batch } from '../../data/batches/batches.ts';
import { ProgramBuilder } from '../../graph/builder.ts';
import { add, blend, divide, multiply, relu } from '../../graph/expression.ts';
import { differentiate } from '../../graph/gradients.ts';
import type { Program, Value } from '../../graph/program.ts';
import { mapAxes, sizeOf } from '../../graph/shape.ts';
import { channelsOf, type Layer, STATISTICS_MOMENTUM, tensorsOf } from '../../models/layer.ts';
import { bypassing, type Network, type TraceStart, traceNetwork } from '../../models/network.ts';
import type { Settings } from '../../settings/settings.ts';
import { hash } from '../../util/random.ts';
import { mapValues } from '../../util/records.ts';
import type { Objective, Scores } from '../task/loss.ts';
import { noveltyWidth } from '../task/novelty.ts';
import type { Task } from '../task/task.ts';
import { averageScalars } from './average.ts';
import { lossScale } from './loss-scale.ts';
import { isMixing, type MixSettings, mixPictures } from './mixing.ts';
import { type Normalisation, normalise } from './normalise.ts';
import { averageStatistics, batchPerReplica, type Replicated, replicate, sharers, sumGradients } from './replicas.ts';
import { trainedParameters, type UpdateSpec, update } from './update.ts';

export interface TrainingSpec
  extends Normalisation,
    Replicated,
    UpdateSpec,
    Objective,
    MixSettings,
    Pick<Settings, 'dropPath' | 'flipAverage' | 'normWarmup' | 'teacher'> {
  readonly task: Task;
}

/** Images, or with `cacheFeatures` their pooled features, [size, channels]. */
export type StepBatch = (Batch | (Omit<Batch, 'pixels'> & { readonly features: Float32Array })) & {
  /** A teacher's probabilities, [size, classes]. */
  readonly soft?: Float32Array;
};

/** Where `gradients` leaves a parameter's gradient for `apply`. */
export function gradientName(parameter: string): string {
  return `gradient/${parameter}`;
}

export function isGradient(name: string): boolean {
  return name.startsWith(gradientName(''));
}

type ForwardSpec = Normalisation &
  Replicated &
  Pick<TrainingSpec, 'network' | 'task'> &
  Partial<Pick<Settings, 'cacheFeatures' | 'flipAverage' | 'probe'>>;

/** The network's input: normalised images. */
function fromPixels(builder: ProgramBuilder, spec: Omit<ForwardSpec, 'task'>, batch: number): TraceStart {
  const { network } = spec;
  builder.origin = 'input';
  const pixels = builder.input('pixels', [batch, ...network.size, 3], 'uint8');
  return { layer: network.layers[0]!, value: normalise(builder, pixels, spec) };
}

function fromFeatures(builder: ProgramBuilder, { network }: ForwardSpec, batch: number): TraceStart {
  builder.origin = 'input';
  const layer = network.features;
  return { layer, value: builder.input('features', [batch, ...layer.shape]) };
}

/** Left for right. No back end has an operation for it, but all can look up rows. */
function mirrored(builder: ProgramBuilder, maps: Value): Value {
  const { batch, height, width, channels } = mapAxes(maps.shape);
  const columns = builder.reshape(builder.transpose(maps, [2, 0, 1, 3]), [width, batch * height * channels]);
  const reversed = builder.lookup(columns, builder.constant([...Array(width).keys()].reverse()));
  return builder.transpose(builder.reshape(reversed, [width, batch, height, channels]), [1, 2, 0, 3]);
}

function forward(
  builder: ProgramBuilder,
  network: Network,
  start: TraceStart,
): { logits: Value; values: Map<Layer, Value> } {
  const values = traceNetwork(builder, network, start);
  return { logits: values.get(network.layers.at(-1)!)!, values };
}

/**
 * With `flipAverage`, the logits and the last layer's input are the mean of an image's and its mirror image's. The
 * values are the image's own.
 */
function predict(
  builder: ProgramBuilder,
  spec: ForwardSpec,
  batch: number,
): ReturnType<typeof forward> & { headInput: Value } {
  const start = fromPixels(builder, spec, batch);
  const own = forward(builder, spec.network, start);
  const mirror =
    spec.flipAverage && forward(builder, spec.network, { ...start, value: mirrored(builder, start.value) });
  const meanOf = (layer: Layer): Value =>
    mirror ? builder.map(blend(own.values.get(layer)!, mirror.values.get(layer)!, 0.5)) : own.values.get(layer)!;
  const head = spec.network.layers.at(-1)!;
  return { ...own, logits: meanOf(head), headInput: meanOf(head.inputs[0]!) };
}

/** A multi-label model's are worked out on the host, so that it can predict without targets. */
function evaluationScores(builder: ProgramBuilder, { task }: ForwardSpec, logits: Value): Record<string, Value> {
  return task.thresholds ? {} : task.score(builder, logits, ...task.truthFor(builder, logits));
}

function trainingScores(builder: ProgramBuilder, spec: TrainingSpec, batch: number): Scores {
  const { network, layers, dropPath } = spec;
  const { layer, value } = (spec.cacheFeatures ? fromFeatures : fromPixels)(builder, spec, batch);
  const mixed = isMixing(spec) ? mixPictures(builder, value) : undefined;
  const momentum = spec.normWarmup ? builder.input('momentum', []) : undefined;
  const training = { layers, dropPath, momentum, keys: builder.input('keys', [batch], 'int32') };
  const values = traceNetwork(builder, network, { layer, value: mixed?.pictures ?? value }, training);
  // An auxiliary head that is frozen has nothing before it left to teach.
  const auxiliary = network.auxiliary
    .filter((head) => layers.includes(head.logits))
    .map((head) => ({ logits: values.get(head.logits)!, weight: head.weight }));
  const logits = values.get(network.layers.at(-1)!)!;
  return spec.task.score(
    builder,
    logits,
    ...spec.task.truthFor(builder, logits),
    { ...spec, mixTargets: mixed?.targets, soft: spec.teacher ? builder.input('soft', logits.shape) : undefined },
    auxiliary,
  );
}

/** Each replica's own. */
function backward(builder: ProgramBuilder, spec: TrainingSpec, batch: number): { scores: Scores; gradients: Value[] } {
  const scores = trainingScores(builder, spec, batchPerReplica(spec, batch));
  const parameters = trainedParameters(spec).map(({ name, shape }) => builder.state(name, shape));
  const share = builder.input('share', []);
  const upstream = spec.precision === 'mixed' ? multiply(share, lossScale(builder)) : share;
  return { scores, gradients: differentiate(builder, scores.loss, upstream, parameters) };
}

/** Gives the scores, the logits, with `cacheFeatures` the `features`, and for `probe` or novelty the `headInput`. It changes nothing. */
export function evaluateProgram(spec: ForwardSpec, batch: number): Program {
  const builder = new ProgramBuilder();
  const { logits, values, headInput } = predict(builder, spec, batchPerReplica(spec, batch));
  const scores = evaluationScores(builder, spec, logits);
  const features = spec.cacheFeatures && { features: values.get(spec.network.features)! };
  const input = (spec.probe || noveltyWidth(spec.network) !== undefined) && { headInput };
  return replicate(builder.finish({ logits, ...scores, ...features, ...input }), spec, scores);
}

/** Gives a layer's values as `features`. It reads no tensor of a later layer. */
export function featureProgram(spec: Omit<ForwardSpec, 'task'>, batch: number, layer: Layer): Program {
  const builder = new ProgramBuilder();
  const { values } = forward(builder, spec.network, fromPixels(builder, spec, batchPerReplica(spec, batch)));
  return replicate(builder.finish({ features: values.get(layer)! }), spec);
}

/** Gives what `evaluateProgram` does, from pooled features. */
export function evaluateHeadProgram(spec: ForwardSpec, batch: number): Program {
  const builder = new ProgramBuilder();
  const { logits, values } = forward(builder, spec.network, fromFeatures(builder, spec, batchPerReplica(spec, batch)));
  const input = noveltyWidth(spec.network) && { headInput: values.get(spec.network.layers.at(-1)!.inputs[0]!)! };
  const scores = evaluationScores(builder, spec, logits);
  return replicate(builder.finish({ logits, ...scores, ...(input || {}) }), spec, scores);
}

/** What the logits follow from, once the activation maps' source is known: that `map`, and what bypasses it. */
function explained(network: Network): [name: string, layer: Layer][] {
  const { layer } = network.mapSource;
  return [['map', layer], ...bypassing(network, layer).map((each, index): [string, Layer] => [`bypass${index}`, each])];
}

/** Gives one image's logits, its `headInput`, and what `evidenceProgram` takes. */
export function explainProgram(spec: ForwardSpec): Program {
  const builder = new ProgramBuilder();
  const { logits, values, headInput } = predict(builder, spec, 1);
  const kept = explained(spec.network).map(([name, layer]) => [name, values.get(layer)!]);
  return builder.finish({ logits, headInput, ...Object.fromEntries(kept) });
}

/** Gives the `evidence` at each place of the map's grid for the class that `chosen` marks: the map times its gradient. */
export function evidenceProgram(network: Network): Program {
  const builder = new ProgramBuilder();
  const { layer, grid, isGradCam } = network.mapSource;
  const given = new Map(explained(network).map(([name, each]) => [each, builder.input(name, [1, ...each.shape])]));
  const map = given.get(layer)!;
  const { logits } = forward(builder, network, { layer, value: map, bypasses: given });
  const [gradient] = differentiate(builder, logits, builder.input('chosen', logits.shape), [map]);
  const [channels, places] = [channelsOf(layer), sizeOf(grid)];
  const [values, slopes] = [map, gradient!].map((each) => {
    const rows = sizeOf(each.shape) / channels;
    return builder.slice(builder.reshape(each, [rows, channels]), rows - places, places, 0);
  }) as [Value, Value];
  const weights = isGradCam ? divide(builder.reduce('sum', slopes, [0]), places) : slopes;
  const evidence = builder.reduce('sum', multiply(values, weights), [1]);
  return builder.finish({ evidence: isGradCam ? builder.map(relu(evidence)) : evidence });
}

function keptGradients(builder: ProgramBuilder, spec: TrainingSpec): Value[] {
  return trainedParameters(spec).map(({ name, shape }) => builder.state(gradientName(name), shape));
}

function clearGradients(builder: ProgramBuilder, spec: TrainingSpec): void {
  for (const { name } of trainedParameters(spec)) builder.write(gradientName(name), 0);
}

/** Adds a batch's gradients to those kept in the state, and moves the running statistics. Each replica keeps its own. */
export function gradientsProgram(spec: TrainingSpec, batch: number): Program {
  const builder = new ProgramBuilder();
  const { scores, gradients } = backward(builder, spec, batch);
  const kept = keptGradients(builder, spec);
  for (const [index, { name }] of trainedParameters(spec).entries()) {
    builder.write(gradientName(name), add(kept[index]!, gradients[index]!));
  }
  return replicate(builder.finish(scores), spec, scores);
}

/** Updates the parameters with the gradients kept in the state, and clears those. It is for one replica. */
export function applyProgram(spec: TrainingSpec): Program {
  if (sharers(spec) > 1) throw new Error("replicas' gradients are summed by a step");
  const builder = new ProgramBuilder();
  const outputs = update(builder, spec, keptGradients(builder, spec));
  clearGradients(builder, spec);
  return builder.finish(outputs);
}

/**
 * `gradients` and `apply` in one, with the replicas' sums between. With `followsParts` it takes in what `gradients` has
 * kept. A running statistic is linear in what it was, so one average after all parts gives what one after each would.
 */
export function stepProgram(spec: TrainingSpec, batch: number, followsParts = false): Program {
  const builder = new ProgramBuilder();
  const { scores, gradients } = backward(builder, spec, batch);
  const own = followsParts
    ? keptGradients(builder, spec).map((kept, index) => builder.map(add(kept, gradients[index]!)))
    : gradients;
  const isShared = sharers(spec) > 1;
  if (isShared) averageStatistics(builder, spec, tensorsOf(spec.layers));
  const outputs = update(builder, spec, isShared ? sumGradients(builder, gradients, own) : own);
  if (followsParts) clearGradients(builder, spec);
  return replicate(builder.finish({ ...scores, ...outputs }), spec, scores);
}

/** How many images of a batch count. */
export function countOf({ weights }: Pick<Batch, 'weights'>): number {
  return weights.reduce((sum, weight) => sum + weight, 0);
}

type BatchArrays = Pick<StepBatch, 'labels' | 'weights' | 'targets' | 'soft'> &
  (Pick<Batch, 'pixels' | 'places'> | { readonly features: Float32Array });

export function batchInputs(batch: BatchArrays): Inputs {
  const { labels, weights, targets, soft } = batch;
  const truth = { ...(targets ? { targets } : { labels }), weights, ...(soft && { soft }) };
  return 'features' in batch
    ? { features: batch.features, ...truth }
    : { pixels: batch.pixels, ...(batch.places && { places: batch.places }), ...truth };
}

/** What `apply` takes. */
export function updateInputs(
  { optimizer, ema }: Pick<UpdateSpec, 'optimizer' | 'ema'>,
  step: number,
  rate: number,
): Inputs {
  const scalars = { ...optimizer.scalars(step), ...(ema !== null && averageScalars(ema, step)), rate };
  return mapValues(scalars, (value) => Float32Array.of(value));
}

interface PlaceInRun {
  readonly seed: number;
  readonly step: number;
  readonly rate: number;
  /** For a part of the step's batch: where in it this begins, and how many of its images count. */
  readonly first?: number;
  readonly count?: number;
}

/** What `step` and `gradients` take. */
export function stepInputs(
  spec: Pick<UpdateSpec, 'optimizer' | 'ema'>,
  batch: BatchArrays,
  { seed, step, rate, first = 0, count = countOf(batch) }: PlaceInRun,
): Inputs {
  const keys = batch.labels.map((_, place) => hash('noise', seed, step, first + place));
  const share = Float32Array.of(1 / Math.max(1, count));
  // The plain mean of the steps so far, until that would forget more slowly than usual.
  const momentum = Float32Array.of(Math.max(STATISTICS_MOMENTUM, 1 / (step + 1)));
  return { ...batchInputs(batch), keys, share, momentum, ...updateInputs(spec, step, rate) };
}
