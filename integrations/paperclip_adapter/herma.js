// Runs herma, which reads one line of JSON and answers in lines of JSON.
import { spawn, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

/**
 * What herma wrote beside this file. It is read at each use, so that a new install needs no restart.
 * @returns {{program: string, store: string, type: 'hermes_local', label: string, doc: string, fields: import('./types/index.js').ConfigField[]}}
 */
export function link() {
  return JSON.parse(readFileSync(new URL('herma.json', import.meta.url), 'utf8'));
}

/** @param {string} method */
function command(method) {
  const { program, store } = link();
  const env = { ...process.env, HERMA_HOME: process.env.HERMA_HOME || store };
  return { program: process.env.HERMA_BIN || program, args: ['paperclip', 'call', method], env };
}

/**
 * @param {string} program
 * @param {Error | undefined} error
 * @param {string} printed
 */
function failure(program, error, printed) {
  return new Error(
    error
      ? `cannot run herma at ${program} (${error.message}): set HERMA_BIN, or run 'herma paperclip install' again`
      : printed.trim() || 'herma ended without an answer',
  );
}

/**
 * @param {string} method
 * @param {object} request
 * @returns {any}
 */
export function askSync(method, request) {
  const { program, args, env } = command(method);
  const done = spawnSync(program, args, {
    env,
    input: JSON.stringify(request) + '\n',
    encoding: 'utf8',
    windowsHide: true,
  });
  if (done.status !== 0) throw failure(program, done.error, done.stderr);
  return JSON.parse(done.stdout).result;
}

/**
 * herma takes the end of its input for a cancellation, so it also stops if the server dies.
 * @param {string} method
 * @param {object} request
 * @param {(message: any) => Promise<unknown>} [relay] takes the lines before the result
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function ask(method, request, relay, signal) {
  const { program, args, env } = command(method);
  const input = JSON.stringify(request) + '\n';
  const child = spawn(program, args, { env, detached: process.platform !== 'win32', windowsHide: true });
  /** @type {Promise<Error | undefined>} */
  const ended = new Promise((resolve) => child.on('error', resolve).on('close', () => resolve(undefined)));
  let printed = '';
  child.stderr.on('data', (text) => {
    printed = (printed + text).slice(-4000);
  });
  child.stdin.on('error', () => {}).write(input); // if herma does not read, its exit says why
  const cancel = () => child.stdin.end();
  if (signal?.aborted) cancel();
  signal?.addEventListener('abort', cancel);
  let answer;
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      const message = JSON.parse(line);
      if ('result' in message) answer = message;
      else await relay?.(message).catch(() => {}); // a failed log line must not lose the run's result
    }
  } finally {
    signal?.removeEventListener('abort', cancel);
    cancel();
  }
  const error = await ended;
  if (!answer) throw failure(program, error, printed);
  return answer.result;
}
