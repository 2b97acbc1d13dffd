// For the older set-up, in which Paperclip's page is built with the adapter.
import parser from './ui-parser.cjs';

export const parseHermesStdoutLine = parser.parseStdoutLine;

/** @type {typeof import('./types/ui.js').buildHermesConfig} */
export function buildHermesConfig({ model, maxTurnsPerRun, cwd, command, extraArgs, thinkingEffort, promptTemplate }) {
  const args = `${extraArgs ?? ''} ${thinkingEffort ? `--reasoning-effort ${thinkingEffort}` : ''}`.match(/\S+/g);
  const config = { model: model?.trim(), maxTurnsPerRun, cwd, hermesCommand: command, extraArgs: args, promptTemplate };
  return Object.fromEntries(Object.entries(config).filter(([, value]) => value));
}
