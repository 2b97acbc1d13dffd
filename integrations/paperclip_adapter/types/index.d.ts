import type * as server from './server.js';

export interface ConfigField {
  key: string;
  label: string;
  type: 'text' | 'number' | 'toggle' | 'select';
  hint: string;
  default?: unknown;
  options?: { value: string; label: string }[];
}

export interface ServerAdapter extends Pick<typeof server, 'execute' | 'testEnvironment' | 'detectModel' | 'listSkills' | 'syncSkills' | 'sessionCodec'> {
  type: typeof type;
  label: string;
  models: typeof models;
  agentConfigurationDoc: string;
  getConfigSchema: typeof getConfigSchema;
  supportsLocalAgentJwt: true;
  supportsInstructionsBundle: true;
  instructionsPathKey: string;
  requiresMaterializedRuntimeSkills: boolean;
  runtimeToolDelivery: 'environment';
  sessionManagement: {
    supportsSessionResume: boolean;
    nativeContextManagement: 'confirmed';
    defaultSessionCompaction: { enabled: boolean; maxSessionRuns: number; maxRawInputTokens: number; maxSessionAgeHours: number };
  };
}

export declare const type: 'hermes_local';
export declare const label: string;
export declare const models: { id: string; label: string }[];
export declare const agentConfigurationDoc: string;
export declare function getConfigSchema(): { fields: ConfigField[] };
export declare function createServerAdapter(): ServerAdapter;
