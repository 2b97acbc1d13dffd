// Turns a line of a run's log into entries of Paperclip's transcript. Paperclip's page evaluates this
// file alone, so it imports nothing. transcript.go in herma describes the lines.

/** @type {Record<string, string>} */
const escapes = { ' \\n': '\n', ' \\t': '\t', ' \\r': '\r', '\\\\': '\\' };

const kinds = new Map([['┊ 💬', 'assistant'], ['💭', 'thinking'], ['[hermes]', 'system'], ['Error:', 'stderr']]);

/**
 * Paperclip's masking of secrets may have broken a value that is JSON.
 * @param {string[]} fields each argument's name, type and value
 */
function argumentsOf(fields) {
  const entries = [];
  for (let i = 0; i + 2 < fields.length; i += 3) {
    const [name, type, value] = fields.slice(i, i + 3);
    try {
      entries.push([name, type === 'json' ? JSON.parse(value) : value]);
    } catch {
      entries.push([name, value]);
    }
  }
  return Object.fromEntries(entries);
}

/** @type {typeof import('./types/ui.js').parseHermesStdoutLine} */
function parseStdoutLine(line, ts) {
  const [mark, kind, ...fields] = line.split('\t').map((field) => field.replace(/ \\[ntr]|\\\\/g, (escape) => escapes[escape]));
  const [first = '', second = '', third = '', fourth = '', fifth = '', sixth = ''] = fields;
  const textKind = kinds.get(mark);
  if (textKind) return [{ kind: textKind, ts, text: line.slice(mark.length + 1).replaceAll('\r', '\n') }];
  if (mark === '┊') return []; // a card for Paperclip's own parser
  switch (mark === '[tool]' && kind) {
    case 'init':
      return [{ kind, ts, model: first, sessionId: second }];
    case 'tool_call':
      return [{ kind, ts, toolUseId: first, name: second, input: argumentsOf(fields.slice(2)) }];
    case 'tool_result':
      return [{ kind, ts, toolUseId: first, toolName: second, isError: third === 'error', content: fourth }];
    case 'result':
      return [{
        kind, ts, subtype: first, text: sixth, isError: sixth !== '', errors: sixth ? [sixth] : [],
        inputTokens: Number(second), outputTokens: Number(third), cachedTokens: Number(fourth), costUsd: Number(fifth),
      }];
  }
  return line.trim() ? [{ kind: line.startsWith('[paperclip]') ? 'system' : 'stdout', ts, text: line }] : [];
}

module.exports = { parseStdoutLine };
