import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { LAUNCHER } from './paths.ts';

/** `runCommandsHere` sets its `run`. */
export const standIn = {};

/** Runs the built command, after the words of a `launcher` such as mpirun. `onOutput` sees the process and all that it has printed so far. */
export async function tandem(args, { env, cwd, onOutput, launcher = [], bin = LAUNCHER } = {}) {
  if (standIn.run && !env && !onOutput && launcher.length === 0 && bin === LAUNCHER) return standIn.run(args, cwd);
  const [program, ...words] = [...launcher, process.execPath, bin, ...args].map(String);
  const child = spawn(program, words, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
      onOutput?.(child, output);
    });
  }
  const [status] = await once(child, 'close');
  return { status, ...output };
}

export async function succeeds(args, options) {
  const result = await tandem(args, options);
  expect(result.status, result.stderr).toBe(0);
  return result;
}

export async function jsonOf(args, options) {
  return JSON.parse((await succeeds([...args, '--json'], options)).stdout);
}

/** A user's mistake: status 2, a message that matches, and no stack trace. */
export async function refuses(args, message, options) {
  const result = await tandem(args, options);
  expect(result.stderr).toMatch(message);
  expect(result.stderr).not.toMatch(/^\s+at /m);
  expect(result.status).toBe(2);
  return result;
}

/** Starts `tandem serve` for the length of the test, and gives its address. */
export function served(args, options) {
  const server = {};
  onTestFinished(() => server.child?.kill());
  return new Promise((resolve, reject) => {
    const onOutput = (child, { stdout }) => {
      server.child = child;
      const address = stdout.match(/http:\/\/\S+\/\n/)?.[0].trim();
      if (address) resolve(address);
    };
    void tandem(['serve', ...args, '--port', 0], { ...options, onOutput }).then(({ stderr }) =>
      reject(new Error(stderr)),
    );
  });
}

export function checkpointAt(path) {
  return decodeCheckpoint(readFileSync(path), path);
}
