// The outside programs that setting up needs.

import { type SpawnOptions, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { UserError } from '../../../../src/util/errors.ts';

interface Tool {
  readonly command: readonly [string, ...string[]];
  readonly description: string;
  readonly remedy: string;
}

export const PIP: Tool = {
  command: ['python3', '-m', 'pip'],
  description: "pip, to download TensorFlow's wheel",
  remedy: 'apt install python3-pip',
};
export const NPM: Tool = { command: ['npm'], description: 'npm, to download tfjs-node-gpu', remedy: 'apt install npm' };
export const COMPILER: Tool = {
  command: [process.env.CXX || 'g++'],
  description: 'a C++17 compiler (g++, or the one that CXX names), to build the binding and the CPU kernels',
  remedy: 'apt install g++',
};

function isPresent({ command: [program, ...first] }: Tool): boolean {
  return spawnSync(program, [...first, '--version'], { stdio: 'ignore' }).status === 0;
}

/** Names every missing tool at once, before anything is downloaded. */
export function requireTools(tools: readonly Tool[]): void {
  const missing = tools.filter((tool) => !isPresent(tool));
  if (missing.length === 0) return;
  const needs = missing.map(({ description, remedy }) => `\n  ${description}. On Debian or Ubuntu: ${remedy}`);
  throw new UserError('not-set-up', `Setting up needs what this machine lacks:${needs.join('')}`);
}

/** Runs a tool with its output on standard error. `failure` is the message if it fails. */
export async function runTool(
  tool: Tool,
  args: readonly string[],
  failure: string,
  options: SpawnOptions = {},
): Promise<void> {
  const [program, ...first] = tool.command;
  const [status] = await once(spawn(program, [...first, ...args], { stdio: ['ignore', 2, 2], ...options }), 'exit');
  if (status !== 0) throw new UserError('not-set-up', failure);
}
