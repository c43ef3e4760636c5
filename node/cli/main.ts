import { runCommand } from './run-command.ts';
import { handleOutputErrors } from './terminal/output-errors.ts';

handleOutputErrors();
await runCommand(process.argv.slice(2));
