// A new run's plan.

import type { OpenedWeights } from '../checkpoint/open.ts';
import { START } from '../checkpoint/progress.ts';
import type { Weights } from '../checkpoint/weights.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { type Dataset, isMultiLabel } from '../data/dataset.ts';
import { doubtsOnNumbers } from '../data/matching.ts';
import { unfrozenLayers } from '../models/freezing.ts';
import { buildNetwork } from '../models/network.ts';
import { findModel, modelFor } from '../models/registry.ts';
import type { Glance } from '../settings/framing.ts';
import { glanceAt, suitableFraming } from '../settings/framing.ts';
import { namesAModel, settingAgainstPlan } from '../settings/planned.ts';
import { applyRecipe, DEFAULT_RECIPES, pretrainedId, resolveSettings } from '../settings/recipes.ts';
import type { Chosen, Settings, WholeRecipe } from '../settings/settings.ts';
import { column, DEFAULTS } from '../settings/settings.ts';
import { surveyImages } from '../settings/survey.ts';
import { rowsByName, withSpareClasses } from '../train/run/classes.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import { planRun } from '../train/run/run.ts';
import { UserError } from '../util/errors.ts';
import { shellWord } from '../util/format.ts';
import type { Reporter } from '../util/messages.ts';
import { option, say } from '../util/wording.ts';
import { openPlanned, plannerFor } from './automatic/automatic.ts';
import { chooseSettings, readRecipe, warnOfIdleInPlan, warnOfIdleSettings } from './choose.ts';
import { openRunData, warnOfProblems } from './data.ts';
import { suitableFineTuning } from './fine-tuning.ts';
import type { Host } from './host.ts';
import type { Decision, Origin, Plan } from './plan.ts';
import type { Request, Start } from './request.ts';
import { takesPlan } from './request.ts';
import { splitAnew } from './split.ts';
import { bothLearners, openTeacher, takeUnlabelled } from './teacher.ts';
import { openFirstWeights, readMeanImage, tellOfImport } from './weights.ts';

/**
 * Refuses a mistyped model or layer, which should not wait for a scan or a download of the data. Gives the first
 * weights if they had to be opened for that, since they may bring the model.
 */
async function checkNames(chosen: Chosen, request: Request, host: Host): Promise<OpenedWeights | undefined> {
  const { model: name, ownModel, freeze, init, pretrained } = chosen;
  if (name) findModel(name, ownModel);
  pretrainedId(chosen);
  if (!freeze || request.foreignRun) return undefined;
  const weights = init || typeof pretrained === 'string' ? await openFirstWeights(chosen, host) : undefined;
  const model = modelFor(name ?? weights?.model ?? DEFAULTS.model, weights?.model, ownModel);
  unfrozenLayers(buildNetwork(model, [model.size, model.size], { classes: 2, dropout: 0 }), freeze);
  // An imported file's classes depend on the data.
  return weights?.imported ? undefined : weights;
}

/** Another program's run, as if `epochs` were done: the schedule and the order of the data are those of what follows. */
export function afterEpochs({ plan, state }: Start, epochs: number): Start {
  const { settings, dataset } = plan;
  if (epochs === 0) return { plan, state };
  if (epochs >= settings.epochs) {
    throw new UserError(
      'cannot-resume',
      `The run has done ${epochs} epochs, and is to end after ${settings.epochs}. Ask for more epochs.`,
    );
  }
  const step = epochs * stepsPerEpoch(dataset.train.length, settings);
  return { plan: { ...plan, progress: { ...START, step, inherited: { epochs, stepsAhead: 0 } } }, state };
}

function weightsInWords({ model, dataset, progress }: TrainingPlan, hasNewHead: boolean, weights?: Weights): string {
  const { variant, pretrained } = model;
  if (!weights)
    return pretrained && !progress.inherited ? 'random (on photographs, pretrained ones do far better)' : 'random';
  const isTimms = variant !== undefined && weights.model === variant.backbone;
  const kept = weights.isBackbone ? 0 : rowsByName(weights, dataset.classes).filter((row) => row !== undefined).length;
  return [
    weights.source + (isTimms ? " as the backbone, with timm's stem pool and normalisation" : ''),
    ...(hasNewHead ? [`with a new head for these ${dataset.classes.length} classes`] : []),
    ...(hasNewHead && kept > 0 ? [`which keeps the rows of ${kept} by name`] : []),
    ...(progress.inherited ? [`going on after epoch ${progress.inherited.epochs}`] : []),
  ].join(', ');
}

function originsOf(
  stated: Chosen,
  recipe: WholeRecipe,
  weights: Weights | undefined,
  surveyed: Chosen,
  planned: Chosen = {},
): Plan['origins'] {
  const brought = { ...weights?.preprocessing, model: weights?.model, meanImage: weights?.meanImage };
  const layers: [Origin | undefined, Partial<Record<keyof Settings, unknown>>][] = [
    ['request', stated],
    ['recipe', applyRecipe(recipe, stated)],
    ['plan', planned],
    [undefined, surveyed],
    ['weights', brought],
  ];
  return column((_, name) => layers.find(([, values]) => values[name] !== undefined)?.[0]) as Plan['origins'];
}

function tellOfClasses(given: Dataset, { classes }: Dataset, goesOn: boolean, report: Reporter): void {
  warnOfProblems({ ...given, problems: doubtsOnNumbers(given, classes) }, report);
  if (classes.length <= given.classes.length) return;
  report.note(
    `The data's labels go up to ${given.classes.length - 1}, and the ${classes.length} classes of the weights are ` +
      `kept.${goesOn ? '' : ' For a new head, name the classes in a classes.txt beside the data.'}`,
  );
}

function tellWhyUnplanned({ settings: stated, recipe, time }: Request, chosen: Chosen, { note }: Reporter): void {
  if (time !== undefined) {
    throw new UserError('invalid-option', [
      say`${option('time')} is the automatic plan's limit, and this run has a model, first weights or a recipe of its own, or `,
      say`a setting that assumes one. Leave those out, or set its length with ${option('epochs')}.`,
    ]);
  }
  const against = !namesAModel(stated, recipe) && settingAgainstPlan(stated);
  if (!against) return;
  const weights = chosen.pretrained ? 'pretrained' : 'random';
  note(
    say`${option(against)} assumes a model, so the automatic plan is off: this trains ${DEFAULTS.model} from ${weights} weights.`,
  );
}

export async function tellAutomaticPlan(request: Request & { readonly data: string }, host: Host): Promise<void> {
  const began = performance.now();
  const { dataset } = await openRunData(request, host);
  (await plannerFor(request, dataset, await glanceAt(dataset.train, host.readPicture), host, began)).choose();
}

export async function startAnew(request: Request, host: Host): Promise<Decision> {
  const began = performance.now();
  const { data, settings: stated, foreignRun, startEpoch = 0 } = request;
  const { report } = host;
  const recipe = await readRecipe(request.recipe, host);
  const asked = chooseSettings(recipe, stated, report);
  if (data === undefined) {
    // In the command, a folder after this flag is taken for the flag's own value.
    const folder =
      typeof asked.pretrained === 'string' && host.exists(asked.pretrained) ? asked.pretrained : './photos';
    throw new UserError('invalid-option', {
      usually: say`Name the data first, as in: tandem train ${shellWord(folder)}`,
      library: say`A new run needs ${option('data')}.`,
    });
  }
  const early = await checkNames(asked, request, host);
  if (!takesPlan(request)) tellWhyUnplanned(request, asked, report);
  const output = await host.store.forNew(asked);
  const meanImage = await readMeanImage(asked, host);
  const { dataset: whole, sources } = await openRunData({ ...request, data }, host);

  let glanced: Promise<Glance> | undefined;
  const glance = (): Promise<Glance> => (glanced ??= glanceAt(whole.train, host.readPicture));
  const planned = takesPlan(request)
    ? await openPlanned(await plannerFor(request, whole, await glance(), host, began), host)
    : undefined;
  const chosen = planned
    ? chooseSettings({}, { ...planned.settings, ...stated, pretrained: planned.settings.pretrained }, report)
    : asked;
  const foreign = await foreignRun?.(chosen, whole.classes);
  const opened = foreign?.weights ?? planned?.weights ?? early ?? (await openFirstWeights(chosen, host, whole.classes));
  if (opened) tellOfImport(opened, chosen, report);
  const teacher = await openTeacher(chosen, whole, host);
  const labelled = await splitAnew(whole, { ...DEFAULTS, ...chosen }, bothLearners(opened, teacher), host);
  const dataset = await takeUnlabelled(labelled, whole, chosen, host);
  const goesOn = foreign !== undefined || startEpoch > 0;
  const weights = opened && goesOn ? withSpareClasses(opened, dataset) : opened;

  const usual = resolveSettings(chosen, dataset.train.length, weights, meanImage);
  const model = findModel(usual.model, chosen.ownModel);
  const fitted = chosen.batchSize ? undefined : await host.fitBatch?.(usual, dataset.classes.length, model);
  // A published recipe, or a file, is followed as it is written.
  const mayAdapt = !goesOn && DEFAULT_RECIPES.includes(request.recipe?.toLowerCase());
  const surveyed = {
    ...(!goesOn && (await surveyImages(dataset.train, usual, chosen, host))),
    ...(isMultiLabel(whole) && { loss: stated.loss ?? 'binary' }),
    ...(mayAdapt && { reducedDecode: chosen.reducedDecode ?? true }),
    ...(mayAdapt && weights && suitableFineTuning(weights, model, usual, chosen)),
    ...(mayAdapt && (await suitableFraming(glance, dataset.classes, usual, stated, report))),
  };
  const settings = { ...usual, ...surveyed, batchSize: fitted ?? usual.batchSize };
  if ((chosen.batchSize ?? 0) > settings.batchSize)
    report.warn(`There are only ${dataset.train.length} training images, so that is the batch size.`);
  warnOfIdleSettings(request, settings, report);

  const { hasNewHead, ...fresh } = planRun(settings, dataset, weights, meanImage, model);
  if (goesOn && hasNewHead) {
    throw new UserError('cannot-resume', [
      `${weights!.source} was not trained on the ${dataset.classes.length} classes of ${data}, so its run cannot go on `,
      say`there. Give the data that it was trained on, or start a new run with ${option('init')} alone.`,
    ]);
  }
  const start = foreign ? foreign.goOn(fresh) : afterEpochs(fresh, startEpoch);
  warnOfIdleInPlan(stated, start.plan, report);
  tellOfClasses(dataset, start.plan.dataset, goesOn, report);
  const origins = originsOf(stated, recipe, weights, surveyed, planned?.settings);
  return {
    action: 'start',
    start: { ...start, plan: { ...start.plan, teacher } },
    output,
    origins,
    weights: weightsInWords(start.plan, hasNewHead, weights),
    sources,
  };
}
