// The overview's part on safety: what the guard stopped, and what the audit found.
import { sessionLink } from './api.js';
import { h } from './dom.js';
import { when } from './format.js';
import { tag } from './parts.js';
/** @import { Safety } from './types.js' */

/** @param {Safety['guard']['entries'][number]} entry */
export function guardRow(entry) {
  const stopped = ['blocked', 'refused', 'denied'].includes(entry.outcome);
  return h('a', { class: 'session-row', href: entry.session ? sessionLink(entry.session) : undefined, 'data-stop': '' },
    h('span', 'title', h('code', 'clip', entry.subject), tag(stopped ? 'bad' : 'plain', entry.outcome)),
    h('span', 'time', when(entry.at)),
    h('span', { class: 'facts clip', title: entry.reason }, entry.reason),
    h('span', 'spend', entry.rule));
}

/** @param {NonNullable<Safety['audit']>['findings'][number]} finding */
export function findingRow(finding) {
  return h('div', 'finding',
    tag(finding.severity === 'serious' ? 'bad' : 'plain', finding.severity),
    h('div', '', finding.profile !== 'default' && `Profile ${finding.profile}: `, finding.problem, h('p', 'quiet small', `Fix: ${finding.fix}`)));
}
