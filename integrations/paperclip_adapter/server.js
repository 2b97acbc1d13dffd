// The server's side of the adapter. herma decides; this relays.
import { ask, askSync, link } from './herma.js';

/** @typedef {typeof import('./types/server.js')} Server */

/** @type {Server['execute']} */
export async function execute(ctx) {
  const { runId, authToken, agent, runtime, context, runtimeTools, executionTarget } = ctx;
  const request = {
    runId,
    authToken,
    agent,
    runtime,
    context,
    runtimeTools,
    executionTarget,
    config: ctx.config ?? agent?.adapterConfig,
  };
  await ctx.onCancellationReady?.();
  try {
    return await ask(
      'execute',
      request,
      async ({ log, meta, spawn }) => {
        if (log) await ctx.onLog('stdout', log);
        if (meta) await ctx.onMeta?.(meta);
        if (spawn) await ctx.onSpawn?.(spawn);
      },
      ctx.signal,
    );
  } catch (error) {
    const resultJson = ctx.signal?.aborted ? { executionCancellation: { state: 'acknowledged' } } : {};
    return {
      exitCode: 1,
      signal: null,
      timedOut: false,
      errorCode: 'herma_failed',
      errorMessage: messageOf(error),
      costUsd: null,
      resultJson,
    };
  }
}

/** @type {Server['testEnvironment']} */
export function testEnvironment({ config, executionTarget }) {
  return ask('testEnvironment', { config, executionTarget }).catch((error) => ({
    adapterType: link().type,
    status: 'fail',
    testedAt: new Date().toISOString(),
    checks: [{ code: 'herma_failed', level: 'error', message: messageOf(error) }],
  }));
}

/** @type {Server['detectModel']} */
export const detectModel = (configPath) => ask('detectModel', { text: configPath });

/** @type {Server['listSkills']} */
export const listSkills = ({ config }) => ask('listSkills', { config });

/** @type {Server['syncSkills']} */
export const syncSkills = ({ agentId, config }, desiredSkills) =>
  ask('syncSkills', { agent: { id: agentId }, config, skills: desiredSkills });

/** @type {Server['parseModelFromConfig']} */
export const parseModelFromConfig = (content) => askSync('parseModelFromConfig', { text: content });

/** @type {Server['resolveProvider']} */
export const resolveProvider = (options) => askSync('resolveProvider', { choice: options });

/** @type {Server['inferProviderFromModel']} */
export const inferProviderFromModel = (model) => askSync('inferProviderFromModel', { text: model }) || undefined;

/** @type {Server['resolveDesiredSkillNames']} */
export const resolveDesiredSkillNames = (config, availableEntries) =>
  askSync('resolveDesiredSkillNames', { config, skills: availableEntries });

/** @type {Server['sessionCodec']} */
export const sessionCodec = {
  deserialize: sessionOf,
  serialize: sessionOf,
  getDisplayId: (params) => sessionOf(params)?.sessionId ?? null,
};

/** @param {any} raw */
function sessionOf(raw) {
  const id = [raw?.sessionId, raw?.session_id].find((value) => typeof value === 'string' && value.trim());
  return id ? { sessionId: String(id).trim() } : null;
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
