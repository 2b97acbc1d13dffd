#!/usr/bin/env node
// Measures what the Paperclip adapter adds to a run, beside the same Hermes command run bare.
//
// usage: unshare -rn sh -c 'ip link set lo up && node tools/bench_paperclip.mjs HERMA HERMES [RUNS [HERMES_HOME]]'
//
// A given home, such as one of bighome.py, is copied and recorded first. Hermes's own time varies by more than the
// adapter takes, so a wrapper also clocks Hermes inside each run; the rest of the run is the overhead.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const [herma, hermes, runs = '10', large] = process.argv.slice(2);
if (!hermes || Object.keys(networkInterfaces()).join() !== 'lo')
  throw new Error('see the usage at the top of this file: Hermes calls out');
const work = mkdtempSync(join(tmpdir(), 'herma-bench-'));
const home = join(work, '.hermes');
Object.assign(process.env, { HOME: work, HERMES_HOME: home, HERMA_HOME: join(work, 'store'), DO_NOT_TRACK: '1' });
if (large) cpSync(large, home, { recursive: true });
mkdirSync(home, { recursive: true });

writeFileSync(
  join(work, 'script.json'),
  JSON.stringify({ benchmark: [{ calls: [['terminal', { command: 'seq 100' }]] }, { text: 'Done.' }] }),
);
const model = spawn('python3', [join(import.meta.dirname, 'model.py'), join(work, 'script.json'), '0']);
const url = String(await once(model.stdout, 'data')).trim();
writeFileSync(
  join(home, 'config.yaml'),
  `model: {default: scripted-large, provider: custom, base_url: "${url}", api_key: none}
model_catalog: {enabled: false}
security: {allow_lazy_installs: false, tirith_enabled: false}
`,
);
const clocked = join(work, 'hermes');
writeFileSync(
  clocked,
  `#!/bin/bash\nbegan=$EPOCHREALTIME\n"${resolve(hermes)}" "$@" || exit\necho $began $EPOCHREALTIME > "${work}/clock"\n`,
  { mode: 0o700 },
);
if (large) execFileSync(herma, ['import']);
execFileSync(herma, ['paperclip', 'package', join(work, 'adapter')]);
/** @type {typeof import('../integrations/paperclip_adapter/types/server.js')} */
const { execute } = await import(join(work, 'adapter', 'server.js'));

/** @type {string[]} */
let args = [];
/** @type {Record<string, (run: number) => Promise<unknown>>} */
const ways = {
  'Through herma': async (run) => {
    const result = await execute({
      runId: `run-${run}`,
      agent: { id: 'agent', companyId: 'company', name: 'Ada' },
      runtime: {},
      config: { hermesCommand: clocked },
      context: { taskId: 'issue', taskTitle: 'benchmark', paperclipWorkspace: { cwd: work } },
      onLog: async () => {},
      onMeta: async (meta) => {
        args = [...meta.commandArgs.slice(0, -1), `--query=${meta.prompt}`];
      },
    });
    if (result.summary !== 'Done.' || !JSON.stringify(result).includes('headHash'))
      throw new Error(JSON.stringify(result));
  },
  Bare: async () => execFileSync(clocked, args, { cwd: work, stdio: 'ignore' }),
};
/** @type {Record<string, {whole: number[], outside: number[]}>} */
const times = {};
try {
  for (let run = 0; run < Number(runs); run++) {
    for (const [name, way] of Object.entries(ways)) {
      const began = performance.now();
      await way(run);
      const whole = performance.now() - began;
      const [from, to] = readFileSync(join(work, 'clock'), 'utf8').split(' ').map(Number);
      times[name] ??= { whole: [], outside: [] };
      times[name].whole.push(whole);
      times[name].outside.push(whole - 1000 * (to - from));
    }
  }
} finally {
  model.kill();
  rmSync(work, { recursive: true });
}
/** @param {number[]} values */
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1].toFixed(0);
console.log('| Run | Whole | Outside Hermes | Outside Hermes, slowest |\n|---|--:|--:|--:|');
for (const [name, { whole, outside }] of Object.entries(times)) {
  console.log(`| ${name} | ${median(whole)} ms | ${median(outside)} ms | ${Math.max(...outside).toFixed(0)} ms |`);
}
