// The commands, whose arguments are in arguments/ and whose work is in commands/.

import { Command } from 'commander';
import { printable } from '../../src/util/printable.ts';
import { PACKAGE } from '../host/system/package.ts';
import { examples } from './arguments/common.ts';
import { addAudit, addData, addMean, addPack } from './arguments/data.ts';
import { addExport } from './arguments/export.ts';
import { addInference } from './arguments/inference.ts';
import { addDoctor, addServe, addSetup } from './arguments/machine.ts';
import { addBench, addModels } from './arguments/models.ts';
import { addCompat, addRecipes, addTrain } from './arguments/train.ts';

/** In the order of the help. */
const COMMANDS = [
  addTrain,
  addInference,
  addExport,
  addServe,
  addCompat,
  addData,
  addAudit,
  addPack,
  addMean,
  addModels,
  addRecipes,
  addBench,
  addSetup,
  addDoctor,
];

/** The shell turns a pattern without quotes into many arguments. */
function hintOnPattern(message: string): string {
  const isExpanded =
    message.includes('too many arguments') && process.argv.filter((word) => word.endsWith('.tar')).length > 1;
  return isExpanded ? "For several shards, give their folder, or a pattern in quotes: 'train-{000..146}.tar'\n" : '';
}

/** No model's name has a slash or such an ending. */
const MODULE_PATH = /[/\\]|\.[cm]?[jt]s$/i;

/** Where a module stands for a model, the command gets the model that it defines, and that model's name. */
async function loadOwnModel(_program: Command, command: Command): Promise<void> {
  const isArgument = command.name() === 'models';
  const given: unknown = isArgument ? command.processedArgs[0] : command.getOptionValue('model');
  if (typeof given !== 'string' || !MODULE_PATH.test(given)) return;
  const model = await (await import('./commands/model-module.ts')).loadModelModule(given);
  command.setOptionValue('ownModel', model).setOptionValue('modelModule', given);
  if (isArgument) command.processedArgs[0] = model.name;
  else command.setOptionValueWithSource('model', model.name, 'cli');
}

export function createProgram(): Command {
  const program = new Command('tandem')
    .description('Train image classifiers.')
    .version(PACKAGE.version)
    .exitOverride()
    .hook('preAction', loadOwnModel)
    .configureOutput({ outputError: (message, write) => write(printable(message + hintOnPattern(message))) })
    .addHelpText('after', examples('setup', 'train ./photos --out runs/photos', 'predict runs/photos new.jpg'));
  for (const add of COMMANDS) add(program);
  return program;
}
