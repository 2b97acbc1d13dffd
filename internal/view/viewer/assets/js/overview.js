// The overview: how things stand now, the last 24 hours, and daily use.
import { getOverview, getSafety, listLink, sessionLink } from './api.js';
import { backupFacts, backupLine } from './backup.js';
import { chart } from './chart.js';
import { glance } from './control/glance.js';
import { button, h, reconcile, update } from './dom.js';
import { compact, cost, costNote, count, inSentence, plural } from './format.js';
import { fleet } from './fleet.js';
import { findingRow, healthFacts, healthPanel, problemsOf } from './health.js';
import { dated, fileRow, nothingRecorded, sessionRow } from './parts.js';
import { guardRow } from './safety.js';
/** @import { Overview, Safety, State, View } from './types.js' */

/** @param {Pick<Overview, 'status' | 'verified'>} overview */
function figures({ status, verified }) {
  const about = status.apportioned ? '≈\u2009' : '';
  let proof = status.unprovenEdits ? `, ${count(status.unprovenEdits)} unproven` : ', all proven';
  if (Object.values(verified).includes(false)) proof = ', some in a log that does not verify';
  else if (!status.unprovenEdits && (status.filesChanged > status.files.length || status.files.some((file) => !verified[file.session]))) proof = '';
  const figure = (/** @type {string} */ name, /** @type {string} */ value, /** @type {string} */ note, tone = '', href = '') =>
    h('div', `figure ${tone}`, h('dt', '', name), h('dd', 'value', href ? h('a', { href }, value) : value), h('dd', 'note', note));
  return [
    h('dl', 'figures',
      figure('Sessions', count(status.sessions), plural(status.messages, 'message'), '', listLink({ time: 1 })),
      figure('Commands', count(status.commands), `run in a shell${status.refusedCommands ? `, and ${count(status.refusedCommands)} refused` : ''}`),
      figure('Failures', count(status.failures), `of ${plural(status.toolCalls, 'tool call')}`, status.failures ? 'bad' : '',
        status.failures ? listLink({ time: 1, outcome: 'errors' }) : ''),
      figure('Files changed', count(status.filesChanged), status.edits ? plural(status.edits, 'edit') + proof : ''),
      figure('Tokens', about + compact(status.tokens), status.tokens ? `${compact(status.usage.outputTokens)} of them output` : ''),
      status.costUsd === null
        ? figure('Cost', status.sessions ? 'unknown' : '–', costNote(status), 'unknown')
        : figure('Cost', about + cost(status), costNote(status) || plural(status.models.length, 'model'))),
    status.apportioned && h('p', 'quiet small', '≈ A session began earlier. Hermes keeps one total for it, which is split here by its activity.'),
  ];
}

/**
 * A titled list that shows its first rows until more are asked for.
 * @template Row
 * @param {number} brief
 * @param {(row: Row) => string} keyOf
 * @param {(row: Row) => HTMLElement} render
 */
function shortList(brief, keyOf, render) {
  const title = h('h2', 'label');
  const list = h('div', 'rows');
  const note = h('p', 'quiet');
  /** @type {Row[]} */
  let rows = [];
  let limit = brief;
  const more = button('button more', () => {
    limit = Infinity;
    draw();
  });
  function draw() {
    reconcile(list, rows.slice(0, limit), keyOf, render);
    more.hidden = rows.length <= limit;
    more.textContent = `Show ${count(rows.length - brief)} more`;
  }
  return {
    element: h('section', '', title, list, more, note),
    /** @type {(heading: string, latest: Row[], remark: string) => void} */
    set(heading, latest, remark) {
      title.textContent = heading;
      note.textContent = remark;
      rows = latest;
      draw();
    },
  };
}

/**
 * @param {AbortSignal} signal
 * @param {() => State | undefined} state
 * @returns {View}
 */
export function overviewView(signal, state) {
  document.title = 'Overview · herma';
  const since = h('p', 'quiet');
  const backup = h('div');
  const numbers = h('div');
  const hosts = fleet();
  const daily = chart(refreshRecord);
  const sessions = shortList(8, (/** @type {ReturnType<typeof dated>} */ s) => s.id, (s) => sessionRow(s, sessionLink));
  const files = shortList(13, (/** @type {Overview['status']['files'][number]} */ f) => `${f.host}:${f.path}`, (f) => {
    const row = fileRow(f, sessionLink(f.session, f.seq));
    row.dataset.stop = '';
    return row;
  });
  const guard = shortList(5, (/** @type {Safety['guard']['entries'][number]} */ e) => e.id, guardRow);
  const audit = shortList(4, (/** @type {NonNullable<Safety['audit']>['findings'][number]} */ f) => f.profile + f.problem, (f) => findingRow(f));
  const safety = h('div', { class: 'columns', hidden: '' }, guard.element, audit.element);
  const nothing = h('div');
  const health = h('div');
  const now = glance(signal);
  const body = h('div', { hidden: '' },
    h('header', 'heading', h('h1', '', 'Last 24 hours'), since), numbers, hosts.element, daily.element, h('div', 'columns', sessions.element, files.element));

  async function refresh() {
    const latest = /** @type {State} */ (state());
    update(health, healthFacts(latest.health, latest.now), (facts) => (facts?.staleSince || problemsOf(facts?.findings ?? []).length ? healthPanel(facts) : []));
    await Promise.all([now.refresh(latest), refreshRecord()]);
  }

  async function refreshRecord() {
    const overview = await getOverview({ tz: Intl.DateTimeFormat().resolvedOptions().timeZone, days: daily.days() }, signal);
    const { status, recorded, verified } = overview;
    body.hidden = recorded === 0;
    update(nothing, [recorded === 0, state()?.homes], () => [recorded === 0 && nothingRecorded(state())]);
    update(backup, backupFacts(state()), backupLine);
    since.textContent = `Since ${inSentence(status.since)}`;
    update(numbers, { status, verified }, figures);
    hosts.set(overview);
    daily.set(overview);
    const partOf = (/** @type {number} */ shown, /** @type {number} */ all) => (all > shown ? `The latest ${count(shown)} of ${count(all)} are listed.` : '');
    if (status.active.length) sessions.set('Sessions', status.active.map((s) => ({ ...dated(s), unverified: verified[s.id] === false })), partOf(status.active.length, status.sessions));
    else sessions.set('A quiet day. Before it', overview.latest.map(dated), '');
    const changed = status.files.map((file) => ({
      ...file, host: overview.hosts.length > 0 ? file.host : '', unverified: verified[file.session] === false, unchecked: !(file.session in verified),
    }));
    files.set('Files changed', changed, status.filesChanged ? partOf(status.files.length, status.filesChanged) : 'No edit was recorded in this time.');
    const found = await getSafety(signal);
    safety.hidden = !found.audit && found.guard.entries.length === 0;
    guard.set('Guard, last 7 days', found.guard.entries, found.guard.entries.length ? '' : 'No call was blocked or asked about.');
    audit.element.hidden = !found.audit;
    audit.set('Audit', found.audit?.findings ?? [], found.audit?.findings.length === 0 ? 'The audit of its settings and files found nothing.' : '');
  }
  return { element: h('div', '', now.element, health, backup, body, nothing, safety), refresh };
}
