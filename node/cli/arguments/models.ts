import { type Command, Option } from 'commander';
import { MOST_WORKERS } from '../../host/backends/devices.ts';
import { wholeNumber } from '../values.ts';
import { addDataFlags, examples, JSON_HELP, lazily, withRuntime } from './common.ts';
import { addBackendFlags } from './flags.ts';

export function addModels(program: Command): void {
  program
    .command('models')
    .description("list the models, or show one's layers, shapes, parameters and FLOPs")
    .argument('[name]', "a model's name, or a module of your own such as ./my-model.js")
    .option('--size <N|HxW>', "of the input, in pixels (default: the model's)")
    .option('--classes <N>', 'to count with', wholeNumber(1, 1_000_000), 1000)
    .addOption(new Option('--dot', "print the model's graph for Graphviz").conflicts('json'))
    .option('--json', JSON_HELP)
    .addHelpText('after', examples('models googlenet', 'models googlenet --dot | dot -Tsvg > googlenet.svg'))
    .action(lazily(() => import('../commands/models.ts')));
}

export function addBench(program: Command): void {
  const bench = program
    .command('bench')
    .description('time full training steps on synthetic data, or the loader alone')
    .option('--model <name>', 'see "tandem models", or give a module such as ./my-model.js', 'resnet18')
    .option('--size <N|HxW>', "of the input, in pixels (default: the model's)")
    .option('--batch-size <N>', 'images per step; with --loader, 64 unless given', '16')
    .option('--accumulate <N>', 'gradient accumulation: take each batch in this many micro-batches')
    .option('--optimizer <name>', 'sgd, adamw, lamb or lars', 'sgd')
    .option('--steps <N>', 'to time, after two that warm up', wholeNumber(1), 5)
    .option('--forward', 'time the forward pass alone, as evaluation and cached features run it')
    .option('--profile', 'list time and GFLOP/s for each kernel, on WebGPU or the CPU')
    .addOption(new Option('--on-request').hideHelp())
    .option('--json', JSON_HELP);
  addBackendFlags(bench, { workers: false, trains: true })
    .optionsGroup('The loader alone:')
    .addOption(
      new Option('--loader <data>', 'decode these images, with random resized crop and flip, and run no step')
        .implies({ batchSize: '64' })
        .conflicts(['steps', 'profile']),
    );
  addDataFlags(bench)
    .option('--workers <N>', 'threads (default: one for each core)', wholeNumber(0, MOST_WORKERS))
    .option('--auto-augment <name>', 'rand or trivial, after the crop')
    .option('--seconds <N>', 'to time, after a warm-up (default: 5)', wholeNumber(1))
    .addHelpText('after', examples('bench --model resnet50 --batch-size 64', 'bench --loader imagenet-256'))
    .action(withRuntime(() => import('../commands/bench.ts')));
}
