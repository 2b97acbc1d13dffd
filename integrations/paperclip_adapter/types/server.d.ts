// These name only what the adapter reads and writes, so Paperclip's own types fit them.

type Config = Record<string, unknown>;

export interface ExecutionContext {
  runId: string;
  authToken?: string;
  agent: { id: string; companyId: string; name: string; adapterConfig?: unknown };
  runtime: { sessionId?: string | null; sessionParams?: Config | null; taskKey?: string | null };
  config: Config;
  context: Config;
  runtimeTools?: object;
  executionTarget?: object | null;
  signal?: AbortSignal;
  onLog(stream: 'stdout' | 'stderr', chunk: string): Promise<void>;
  onMeta?(meta: { adapterType: string; command: string; cwd: string; commandArgs: string[]; env: Record<string, string>; prompt: string }): Promise<void>;
  onSpawn?(child: { pid: number; processGroupId: number | null; startedAt: string }): Promise<void>;
  onCancellationReady?(): Promise<void>;
}

export interface ExecutionResult {
  exitCode: number | null;
  signal: string | null;
  timedOut: boolean;
  errorMessage?: string;
  errorCode?: string;
  errorFamily?: 'transient_upstream' | 'provider_quota';
  /** The final answer. */
  summary?: string;
  sessionParams?: { sessionId: string };
  sessionDisplayId?: string;
  clearSession?: boolean;
  provider?: string;
  model?: string;
  billingType?: 'metered_api' | 'subscription_included' | 'unknown';
  /** This run's tokens alone. */
  usage?: { inputTokens: number; outputTokens: number; cachedInputTokens: number };
  usageBasis?: 'per_run';
  /** Null unless every token has a price. */
  costUsd: number | null;
  /** Its member "herma" has the run's session and headHash in the record. */
  resultJson: Config;
}

export interface EnvironmentTest {
  adapterType: string;
  status: 'pass' | 'warn' | 'fail';
  testedAt: string;
  checks: { code: string; level: 'info' | 'warn' | 'error'; message: string; hint?: string }[];
}

export interface DetectedModel {
  model: string;
  provider: string;
  baseUrl: string;
  apiMode: string;
  source: 'config';
}

export interface SkillSnapshot {
  adapterType: string;
  supported: boolean;
  mode: 'persistent';
  desiredSkills: string[];
  warnings: string[];
  entries: {
    key: string;
    runtimeName: string;
    desired: boolean;
    managed: boolean;
    state: 'available' | 'configured' | 'installed' | 'missing' | 'stale' | 'external';
    origin: 'company_managed' | 'user_installed' | 'external_unknown';
    originLabel: string;
    readOnly: boolean;
    locationLabel?: string;
    sourcePath?: string;
    targetPath?: string;
    detail?: string;
  }[];
}

export declare function execute(ctx: ExecutionContext): Promise<ExecutionResult>;
export declare function testEnvironment(ctx: { config: Config; executionTarget?: object | null }): Promise<EnvironmentTest>;
export declare function detectModel(configPath?: string): Promise<DetectedModel | null>;
export declare function listSkills(ctx: { config: Config }): Promise<SkillSnapshot>;
export declare function syncSkills(ctx: { agentId?: string; config: Config }, desiredSkills: string[]): Promise<SkillSnapshot>;
export declare function parseModelFromConfig(content: string): DetectedModel | null;
export declare function inferProviderFromModel(model: string): string | undefined;
export declare function resolveProvider(options: {
  explicitProvider?: string | null;
  detectedProvider?: string;
  detectedModel?: string;
  detectedBaseUrl?: string;
  model?: string;
}): { provider: string; resolvedFrom: string };
export declare function resolveDesiredSkillNames(config: Config, availableEntries: { key: string; required?: boolean }[]): string[];
export declare const sessionCodec: {
  deserialize(raw: unknown): { sessionId: string } | null;
  serialize(params: Config | null): { sessionId: string } | null;
  getDisplayId(params: Config | null): string | null;
};
