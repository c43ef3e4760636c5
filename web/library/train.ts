import { z } from 'zod';
import type { Tensors } from '../../src/backends/backend.ts';
import { type Dataset, splitForRun } from '../../src/data/dataset.ts';
import { eventsOf, followRun } from '../../src/library/events.ts';
import { checkOptions, TRAIN_OPTIONS } from '../../src/library/options.ts';
import { withModel } from '../../src/library/own-model.ts';
import type { TrainingEvent } from '../../src/library/types.ts';
import { heldModel } from '../../src/models/registry.ts';
import { settingsOnResuming } from '../../src/session/resume.ts';
import { mergeRecipes, RECIPES } from '../../src/settings/recipes.ts';
import { parseRecipe, type Recipe, type WholeRecipe } from '../../src/settings/settings.ts';
import { type Plan, planResumed, startRun } from '../../src/train/run/run.ts';
import { didYouMean, UserError } from '../../src/util/errors.ts';
import { openBackend } from '../host/device.ts';
import { withLoader } from '../page/engine/data.ts';
import { planNew } from '../page/engine/plan.ts';
import { readWeights } from '../page/engine/weights.ts';
import { asFile, blobSchema, dataSchema, withData } from './files.ts';
import { chooseBackend, HARDWARE_OPTIONS } from './hardware.ts';
import type { TrainOptions } from './types.ts';

/** As the command does by default. */
const SAVE_EVERY_SECONDS = 600;

const OPTIONS = {
  data: dataSchema,
  ...TRAIN_OPTIONS,
  ...HARDWARE_OPTIONS,
  save: z.custom<TrainOptions['save']>((value) => typeof value === 'function', 'expected a function'),
  resume: blobSchema.optional(),
  init: blobSchema.optional(),
  meanImage: z.undefined('in a browser, one comes only with the weights in "init"').optional(),
};

function recipeNamed(name: string | undefined): WholeRecipe {
  const recipe = name === undefined ? {} : RECIPES.get(name.toLowerCase());
  if (recipe) return recipe;
  const names = [...RECIPES.keys()];
  throw new UserError(`There is no recipe "${name}".${didYouMean(name!, names)} The recipes are ${names.join(', ')}.`);
}

async function planFrom(
  last: File,
  dataset: Dataset,
  [recipe, { init: _, ...stated }]: readonly [WholeRecipe, Recipe],
  note: (message: string) => void,
): Promise<{ plan: Plan; state: Tensors }> {
  const { training, ...checkpoint } = await readWeights(last, {});
  if (!training) {
    throw new UserError(`${last.name} holds weights alone. Resume from a "last" checkpoint, or give this as "init".`);
  }
  heldModel(training.settings.model, last.name, checkpoint.isOwnModel);
  const settings = settingsOnResuming(recipe, stated, training, note);
  return planResumed(settings, splitForRun(dataset, settings), { ...checkpoint, training });
}

/**
 * Trains while its events are read, and gives its checkpoints to `save`. Aborting, or leaving the loop, saves the run
 * and frees the device and the workers.
 */
export async function* train(options: TrainOptions): AsyncIterableIterator<TrainingEvent> {
  const { data, model, signal, backend: wanted, save, resume, init, ...rest } = checkOptions('train', OPTIONS, options);
  const { recipe: recipeName, tune, ...settings } = rest;
  const recipe = recipeNamed(recipeName);
  const weightsFile = init && asFile(init, 'The blob in "init"');
  const keep = async (name: 'last' | 'best', bytes: Uint8Array): Promise<void> =>
    void (await save(name, new Blob([bytes as Uint8Array<ArrayBuffer>])));

  yield* eventsOf(signal, (tell, halt) => {
    const onProgress = (activity: string, share: number): void => void tell({ type: 'progress', activity, share });
    const warn = (message: string): void => void tell({ type: 'warning', message });
    const note = (message: string): void => void tell({ type: 'note', message });

    return withData(data, { onProgress, warn }, async (dataset, source) => {
      const { run, device } = await withModel(model, async (chosen) => {
        const stated = parseRecipe({ ...settings, ...chosen, ...(weightsFile && { init: weightsFile.name }) });
        const hardware = { backend: await chooseBackend(wanted, warn), tune };
        const fresh = { recipe: mergeRecipes(recipe, stated), weightsFile, fitTo: hardware };
        const { plan, state } = await (resume
          ? planFrom(asFile(resume, 'The blob in "resume"'), dataset, [recipe, stated], note)
          : planNew(dataset, fresh, { onProgress, signal: halt }));
        halt.throwIfAborted();
        const backend = await openBackend(hardware);
        return { run: await startRun(backend, plan, state, onProgress), device: backend.device };
      });
      const loop = { signal: halt, sources: [dataset.root], saveEverySeconds: SAVE_EVERY_SECONDS, save: keep };
      await withLoader(source, (loader) => followRun(run, { ...loop, loader }, { device, tell })).finally(() =>
        run.compiled.dispose(),
      );
    });
  });
}
