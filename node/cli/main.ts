import { runCommand } from './run-command.ts';

// A reader such as `head` may leave early, or the terminal close, and that must not cost a run its save.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
  });
}

await runCommand(process.argv.slice(2));
