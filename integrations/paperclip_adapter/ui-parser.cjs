// Turns a line of a run's log into entries of Paperclip's transcript. Paperclip's page evaluates this
// file alone, so it imports nothing. transcript.go in herma describes the lines.

/** @type {Record<string, string>} */
const escapes = { ' \\n': '\n', ' \\t': '\t', ' \\r': '\r', '\\\\': '\\' };

const kinds = new Map([
  ['┊ 💬', 'assistant'],
  ['💭', 'thinking'],
  ['[hermes]', 'system'],
  ['Error:', 'stderr'],
]);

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
  const [mark, kind, ...fields] = line
    .split('\t')
    .map((field) => field.replace(/ \\[ntr]|\\\\/g, (escape) => escapes[escape]));
  const textKind = kinds.get(mark);
  if (textKind) return [{ kind: textKind, ts, text: line.slice(mark.length + 1).replaceAll('\r', '\n') }];
  if (mark === '┊') return []; // a card for Paperclip's own parser
  switch (mark === '[tool]' && kind) {
    case 'init': {
      const [model = '', sessionId = ''] = fields;
      return [{ kind, ts, model, sessionId }];
    }
    case 'tool_call': {
      const [toolUseId = '', name = '', ...args] = fields;
      return [{ kind, ts, toolUseId, name, input: argumentsOf(args) }];
    }
    case 'tool_result': {
      const [toolUseId = '', toolName = '', status, content = ''] = fields;
      return [{ kind, ts, toolUseId, toolName, isError: status === 'error', content }];
    }
    case 'result': {
      const [subtype = '', input = '', output = '', cached = '', cost = '', error = ''] = fields;
      const spent = {
        inputTokens: Number(input),
        outputTokens: Number(output),
        cachedTokens: Number(cached),
        costUsd: Number(cost),
      };
      return [{ kind, ts, subtype, text: error, isError: error !== '', errors: error ? [error] : [], ...spent }];
    }
  }
  return line.trim() ? [{ kind: line.startsWith('[paperclip]') ? 'system' : 'stdout', ts, text: line }] : [];
}

module.exports = { parseStdoutLine };
