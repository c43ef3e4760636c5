// From a user's definition to a model, with all that the rest takes for granted of a model checked.

import { z } from 'zod';
import { formatShape, ShapeError, sameShape } from '../graph/shape.ts';
import { GLOBAL_POOL, type HeadOptions, headLayer } from '../models/heads.ts';
import { inputLayer, type Layer, layersUpTo, tensorsOf } from '../models/layer.ts';
import type { Model } from '../models/model.ts';
import type { Chosen } from '../settings/settings.ts';
import { parseRecipe } from '../settings/settings.ts';
import { MAX_SIDE } from '../settings/values.ts';
import { textOf, UserError } from '../util/errors.ts';
import { say } from '../util/wording.ts';
import { Building } from './builders.ts';
import { checkOptions, count } from './check.ts';
import type { ModelDefinition } from './types.ts';

const DEFINITION = {
  name: z.string().regex(/^[a-z][\w-]*$/i, 'expected a letter, and then letters, digits, - and _'),
  size: count.max(MAX_SIDE),
  dropout: z.number().min(0).lt(1).default(0),
  build: z.custom<ModelDefinition['build']>((value) => typeof value === 'function', 'expected a function'),
};

const HEAD = "linear(globalPool(x), 'fc', classes)";

const titleOf = ({ name, kind }: Layer): string => (name ? `"${name}"` : `a ${kind}`);

function logitsOf(definition: ModelDefinition, input: Layer, head: HeadOptions): Layer {
  const [building, { classes }] = [new Building(head), head];
  const logits = building.layerOf(definition.build(building.handleOf(input), building.layers, classes));
  if (!logits) throw new UserError('invalid-model', `build does not return a layer. End it with: return ${HEAD}`);
  const layers = new Set(layersUpTo(logits));
  const unused = building.made.find((layer) => !layers.has(layer));
  if (unused) {
    throw new UserError(
      'invalid-model',
      `${titleOf(unused)} does not lead to the logits. A builder returns a new layer: use it.`,
    );
  }
  // A vector comes from this pool alone and is never combined with a map, so all paths to the logits pass through it.
  if (![...layers].some(({ name }) => name === GLOBAL_POOL)) {
    throw new UserError(
      'invalid-model',
      `it has no ${GLOBAL_POOL}, which turns the last map into a vector. End it with ${HEAD}.`,
    );
  }
  if (!sameShape(logits.shape, [classes])) {
    throw new UserError(
      'invalid-model',
      `for ${classes} classes its logits have the shape ${formatShape(logits.shape)}, not [${classes}]. ` +
        `Size the last layer by build's third argument, as in ${HEAD}.`,
    );
  }
  return logits;
}

/** Fine-tuning replaces the last layer with tensors, and counts a file's classes by it. */
function checkHead(few: Layer, more: Layer): void {
  const [tensors, others] = [tensorsOf(layersUpTo(few)), tensorsOf(layersUpTo(more))];
  const changing = tensors.filter(({ shape }, index) => !sameShape(shape, others[index]?.shape ?? []));
  const head = changing.length > 0 ? tensorsOf([headLayer(few)]) : [];
  const stray = changing.find(({ name }) => !head.some((tensor) => tensor.name === name));
  if (stray || head.length === 0) {
    const fault = stray ? `${stray.name} depends on the number of classes` : 'no weights depend on the classes';
    throw new UserError('invalid-model', `${fault}, and only the last layer with weights must. End it with ${HEAD}.`);
  }
}

/** Names the model in a message on one of its layers. */
function about<Result>(name: string, kind: typeof UserError | typeof ShapeError, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof kind)) throw error;
    const ending = error instanceof ShapeError ? '. Check the shapes there, and the model\'s "size".' : '';
    throw new UserError('invalid-model', say`In the model ${name}, ${textOf(error)}${ending}`, { cause: error });
  }
}

export function ownModel(definition: unknown): Model {
  if (typeof definition !== 'object' || definition === null) {
    throw new UserError(
      'invalid-model',
      'A model of your own is an object: { name, size, build(input, layers, classes) { … } }.',
    );
  }
  const { name: written, size, dropout } = checkOptions('A model', DEFINITION, definition);
  const name = written.toLowerCase();
  const architecture = (input: Layer, head: HeadOptions): Layer =>
    about(name, UserError, () => logitsOf(definition as ModelDefinition, input, head));
  // At its own size, a layer that does not fit is the definition's fault and not the setting's.
  const tried = (classes: number): Layer =>
    about(name, ShapeError, () => architecture(inputLayer([size, size, 3]), { classes, dropout }));
  const [few, more] = [tried(2), tried(3)];
  about(name, UserError, () => checkHead(few, more));
  return { name, origin: 'own', architecture, size, defaults: { dropout } };
}

/** The settings that choose a built-in model by its name, or one of the user's own. */
export function chosenModel(given: unknown): Chosen {
  if (given === undefined || typeof given === 'string') return parseRecipe(given === undefined ? {} : { model: given });
  const model = ownModel(given);
  return { model: model.name, ownModel: model };
}
