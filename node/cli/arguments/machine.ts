import type { Command } from 'commander';
import { wholeNumber } from '../values.ts';
import { examples, lazily } from './common.ts';

export function addServe(program: Command): void {
  const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  program
    .command('serve')
    .summary('serve the training page, with runs to watch and data to train on')
    .description('Serve the training page. It only reads, and serves nothing outside the folders named.')
    .argument('[folder]', 'a run, or a folder with runs up to four levels down, to show live')
    .option('--data <folder>', 'offer a data set to the page; may be repeated', collect)
    .option('--port <N>', '0 takes any free one', wholeNumber(0, 65535), 8600)
    .option('--host <address>', 'to listen on; 0.0.0.0 lets in other machines, with no password', '127.0.0.1')
    .option('--allow-host <name>', "also answer to this name, such as a proxy's; may be repeated", collect)
    .addHelpText('after', examples('serve', 'serve runs --data ./photos'))
    .action(lazily(() => import('../commands/serve.ts')));
}

export function addSetup(program: Command): void {
  program
    .command('setup')
    .summary('install the native runtime, or link one that is there')
    .description('Install TensorFlow in your cache and build the binding. Without flags, a working runtime is kept.')
    .option('--cuda', 'with CUDA, cuDNN and NCCL, for NVIDIA GPUs (a 3.4 GB download)')
    .option('--cpu', 'for the CPU alone, as a first setup is by default (0.3 GB)')
    .option('--tensorflow <folder>', "link a TensorFlow that is there: a wheel's, conda's or libtensorflow")
    .action(lazily(() => import('../commands/setup.ts')));
}

export function addDoctor(program: Command): void {
  program
    .command('doctor')
    .description('check what works here, and how to fix what does not')
    .option(
      '--self-test',
      'train a few steps on each GPU, in each precision and on all together, and compare with the CPU',
    )
    .action(lazily(() => import('../commands/doctor.ts')));
}
