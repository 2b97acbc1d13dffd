// Stands in for Paperclip's server: node adapter_host.mjs PACKAGE, with a run's context on stdin.
// At the first tool card it makes the file "carded" in the workspace. It cancels once the file cancelAt exists.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const dir = process.argv[2];
const { createServerAdapter } = await import(`${dir}/index.js`);
const { parseStdoutLine } = (await import(`${dir}/ui-parser.cjs`)).default;
const ctx = JSON.parse(readFileSync(0, 'utf8'));
const stop = new AbortController();
const seen = { entries: [] };
if (ctx.cancelAt) {
  (async () => {
    while (!existsSync(ctx.cancelAt)) await sleep(50);
    stop.abort();
  })();
}
seen.result = await createServerAdapter().execute({
  ...ctx,
  signal: stop.signal,
  onMeta: async (meta) => {
    seen.meta = meta;
  },
  onLog: async (_, chunk) => {
    seen.entries.push(...parseStdoutLine(chunk.replace(/\n$/, ''), ''));
    if (seen.entries.at(-1)?.kind === 'tool_call') writeFileSync(`${ctx.context.paperclipWorkspace.cwd}/carded`, '');
  },
});
console.log(JSON.stringify(seen));
