// The overview's part on safety: what the guard stopped.
import { h } from './dom.js';
import { when } from './format.js';
import { tag } from './parts.js';
/** @import { Safety } from './types.js' */

/** @param {Safety['guard']['entries'][number]} entry */
export function guardRow(entry) {
  const stopped = ['blocked', 'refused', 'denied'].includes(entry.outcome);
  return h('a', { class: 'session-row guard-row', href: entry.session ? `#/guard/${entry.id}` : undefined, 'data-stop': '' },
    h('span', 'title', h('code', '', entry.part ?? entry.subject), tag(stopped ? 'bad' : 'plain', entry.outcome)),
    h('span', 'time', when(entry.at)),
    h('span', 'facts', entry.reason, entry.part && h('span', { class: 'within clip', title: entry.subject }, `Part of: ${entry.subject}`)),
    h('span', 'spend', entry.rule));
}
