/** An entry of Paperclip's transcript. Its other members follow from its kind. */
export interface TranscriptEntry {
  kind: string;
  ts: string;
  [member: string]: unknown;
}

/** The values of Paperclip's form for a new agent. */
export interface FormValues {
  model?: string;
  maxTurnsPerRun?: number;
  cwd?: string;
  command?: string;
  extraArgs?: string;
  thinkingEffort?: string;
  promptTemplate?: string;
}

export declare function parseHermesStdoutLine(line: string, ts: string): TranscriptEntry[];
export declare function buildHermesConfig(values: FormValues): Record<string, unknown>;
