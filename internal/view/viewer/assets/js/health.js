// What the overview leads with: whether anything is wrong right now.
import { h } from './dom.js';
import { plural, when } from './format.js';
import { icon } from './icons.js';
import { tag } from './parts.js';
/** @import { Finding, Health } from './types.js' */

// herma checks every ten seconds.
const staleMs = 120_000;

/**
 * A finding of health or of the audit.
 * @param {Finding} finding
 * @param {string} [mutedUntil]
 */
export function findingRow({ severity, profile, problem, detail, fix, since }, mutedUntil) {
  const tone = severity === 'serious' ? 'bad' : severity === 'warning' ? 'warn' : 'plain';
  const times = [since && severity !== 'note' && `Since: ${when(since)}`, mutedUntil && `Muted until: ${when(mutedUntil)}`].filter(Boolean);
  return h('div', 'finding', tag(tone, severity),
    h('div', '', profile !== '' && profile !== 'default' && `Profile ${profile}: `, problem,
      detail && h('p', 'small', h('code', '', detail)),
      h('p', 'quiet small', `Fix: ${fix}`),
      times.length > 0 && h('p', 'quiet small', times.join(' · '))));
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
  const problems = findings.filter((finding) => finding.severity !== 'note');
  const notes = findings.filter((finding) => finding.severity === 'note');
  let verdict = h('h2', 'verdict good', icon('check'), 'No problem found');
  if (staleSince) verdict = h('h2', 'verdict bad', icon('warning'), `The checks have stopped. Last run: ${when(staleSince)}`);
  else if (problems.length > 0) verdict = h('h2', 'verdict bad', icon('warning'), plural(problems.length, 'problem'));
  return [h('section', { class: 'health', 'aria-label': 'Health' }, verdict,
    problems.map((finding) => findingRow(finding, muted[finding.id ?? ''])),
    notes.length > 0 && h('details', '', h('summary', 'quiet small', plural(notes.length, 'note')), notes.map((note) => findingRow(note))))];
}
