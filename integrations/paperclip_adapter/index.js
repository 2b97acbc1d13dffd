// What Paperclip loads: createServerAdapter, and the names that its older registry imports.
import { link } from './herma.js';
import { detectModel, execute, listSkills, sessionCodec, syncSkills, testEnvironment } from './server.js';

/** @typedef {typeof import('./types/index.js')} Root */

export const { type, label, doc: agentConfigurationDoc } = link();

/**
 * Hermes takes any model, so none is listed.
 * @type {Root['models']}
 */
export const models = [];

/** @type {Root['getConfigSchema']} */
export const getConfigSchema = () => ({ fields: link().fields });

/** @type {Root['createServerAdapter']} */
export function createServerAdapter() {
  return {
    type,
    label,
    models,
    agentConfigurationDoc,
    getConfigSchema,
    execute,
    testEnvironment,
    detectModel,
    listSkills,
    syncSkills,
    sessionCodec,
    supportsLocalAgentJwt: true,
    supportsInstructionsBundle: true,
    instructionsPathKey: 'instructionsFilePath',
    requiresMaterializedRuntimeSkills: false,
    runtimeToolDelivery: 'environment',
    // Hermes compresses a long conversation itself, so Paperclip must not rotate it.
    sessionManagement: {
      supportsSessionResume: true,
      nativeContextManagement: 'confirmed',
      defaultSessionCompaction: { enabled: true, maxSessionRuns: 0, maxRawInputTokens: 0, maxSessionAgeHours: 0 },
    },
  };
}
