// Findings: whether anything is wrong right now.
import { listLink, stepLink } from './api.js';
import { actionButton } from './control/act.js';
import { h } from './dom.js';
import { plural, when } from './format.js';
import { icon } from './icons.js';
import { tag } from './parts.js';
/** @import { Finding, Health } from './types.js' */

// herma checks every ten seconds.
const staleMs = 120_000;

/** @param {Finding[]} findings */
export const problemsOf = (findings) => findings.filter(({ severity }) => severity !== 'note');

/**
 * Where a finding of health leads. Its id is its check, and then what it is about.
 * @param {Finding} finding
 * @returns {[label: string, href: string] | undefined}
 */
function lead({ id = '', check, profile, since = '' }) {
  const subjects = id.split(':').slice(1);
  if (check.startsWith('cron-')) return ['See the runs', `#/jobs/${subjects[0] ?? ''}`];
  if (check.startsWith('run-')) return ['See the run', stepLink({ of: subjects[0], profile })];
  if (check === 'guard-block' && subjects[1] !== 'none') return ['See the step', stepLink({ of: subjects[1], profile, at: since })];
  if (check === 'approval') return ['Answer it', '#/approvals'];
  if (check === 'day-cost') return ['See the sessions', listLink({ time: 1 })];
  if (['limits', 'limit-used'].includes(check)) return ['See the limits', '#/spending'];
  return check === 'lost' ? ['See the history', '#/history'] : undefined;
}

/**
 * @param {Finding} finding
 * @param {string | undefined} mutedUntil
 */
function findingButtons(finding, mutedUntil) {
  const [label, href] = lead(finding) ?? [];
  const target = finding.id ?? '';
  return h('div', 'buttons', href && h('a', { class: 'button', href, 'data-stop': '' }, label),
    mutedUntil ? actionButton('Unmute', 'unmute', { target }) : actionButton('Mute for a day', 'mute', { target, for: '1d' }));
}

/**
 * A finding of health or of the audit.
 * @param {Finding} finding
 * @param {string} [mutedUntil]
 * @param {HTMLElement} [buttons]
 */
export function findingRow({ severity, profile, problem, detail, fix, since }, mutedUntil, buttons) {
  const tone = severity === 'serious' ? 'bad' : severity === 'warning' ? 'warn' : 'plain';
  const times = [since && severity !== 'note' && `Since: ${when(since)}`, mutedUntil && `Muted until: ${when(mutedUntil)}`].filter(Boolean);
  return h('div', 'finding', tag(tone, severity),
    h('div', '', profile !== '' && profile !== 'default' && `Profile ${profile}: `, problem,
      detail && h('p', 'small', h('code', '', detail)),
      h('p', 'quiet small', `Fix: ${fix}`),
      times.length > 0 && h('p', 'quiet small', times.join(' · ')),
      buttons));
}

/**
 * What the panel shows. It has no time that moves, so that the panel is drawn again only on news.
 * @param {Health | null | undefined} health
 * @param {string | undefined} now
 */
export function healthFacts(health, now) {
  if (!health || !now) return undefined;
  const isStale = Date.parse(now) - Date.parse(health.checkedAt) > staleMs;
  return { findings: health.findings, muted: health.muted ?? {}, staleSince: isStale ? health.checkedAt : '' };
}

/** @param {ReturnType<typeof healthFacts>} facts */
export function healthPanel(facts) {
  if (!facts) return [];
  const { findings, muted, staleSince } = facts;
  const problems = problemsOf(findings);
  const notes = findings.filter((finding) => finding.severity === 'note');
  let verdict = h('h2', 'verdict good', icon('check'), 'No problem found');
  if (staleSince) verdict = h('h2', 'verdict bad', icon('warning'), `The checks have stopped. Last run: ${when(staleSince)}`);
  else if (problems.length > 0) verdict = h('h2', 'verdict bad', icon('warning'), plural(problems.length, 'problem'));
  return [h('section', { class: 'health', 'aria-label': 'Health' }, verdict,
    problems.map((finding) => findingRow(finding, muted[finding.id ?? ''], findingButtons(finding, muted[finding.id ?? '']))),
    notes.length > 0 && h('details', '', h('summary', 'quiet small', plural(notes.length, 'note')), notes.map((note) => findingRow(note))))];
}
