// The overview's part on safety: what the guard stopped.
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
