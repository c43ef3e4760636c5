// The outside programs that setting up needs.

import { type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { UserError } from '../../src/errors.ts';

export interface Tool {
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
  description: 'a C++17 compiler (g++, or the one that CXX names), to build the binding',
  remedy: 'apt install g++',
};

function start({ command: [program, ...first] }: Tool, args: readonly string[], options: SpawnSyncOptions): boolean {
  return spawnSync(program, [...first, ...args], options).status === 0;
}

/** Names every missing tool at once, before anything is downloaded. */
export function requireTools(tools: readonly Tool[]): void {
  const missing = tools.filter((tool) => !start(tool, ['--version'], { stdio: 'ignore' }));
  if (missing.length === 0) return;
  const needs = missing.map(({ description, remedy }) => `\n  ${description}. On Debian or Ubuntu: ${remedy}`);
  throw new UserError(`Setting up needs what this machine lacks:${needs.join('')}`);
}

/** Runs a tool with its output on standard error. `failure` is the message if it fails. */
export function runTool(tool: Tool, args: readonly string[], failure: string, options: SpawnSyncOptions = {}): void {
  if (!start(tool, args, { stdio: ['ignore', 2, 2], ...options })) throw new UserError(failure);
}
