// For the older set-up, in which Paperclip's command line is built with the adapter.
import parser from './ui-parser.cjs';

/** @type {typeof import('./types/cli.js').printHermesStreamEvent} */
export function printHermesStreamEvent(raw) {
  for (const entry of parser.parseStdoutLine(raw, '')) {
    const text = entry.text ?? entry.content ?? entry.sessionId ?? `${entry.name} ${JSON.stringify(entry.input)}`;
    console.log(`${entry.kind}: ${text}`.replace(/[^\P{Cc}\n\t]/gu, '')); // a terminal would obey them
  }
}
