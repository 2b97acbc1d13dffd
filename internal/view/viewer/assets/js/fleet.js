// The machines of a fleet, on the overview.
import { listLink } from './api.js';
import { h, reconcile } from './dom.js';
import { compact, cost, costNote, isActive, nameOf, plural, pulledFrom, when } from './format.js';
import { activeTag, tag } from './parts.js';
/** @import { Host, Overview } from './types.js' */

/** @param {Host & {active: boolean, time: string, unsent: number}} host */
function hostCard(host) {
  const use = [plural(host.sessions, 'session'), `${host.apportioned ? '≈\u2009' : ''}${compact(host.tokens)} tokens`, host.costUsd !== null && cost(host)];
  return h('a', { class: 'host', href: listLink({ host: host.host }), 'data-stop': '' },
    h('span', 'title', h('span', 'clip', pulledFrom(host) || 'This machine'),
      host.active && activeTag(),
      host.failures > 0 && tag('bad', `${host.failures} failed`)),
    host.sessions > 0
      ? h('span', { class: 'small', title: costNote(host) || undefined }, use.filter(Boolean).join(' · '))
      : h('span', 'small', `Quiet · ${plural(host.recorded, 'earlier session')}`),
    host.unsent > 0 && h('span', 'small failed', `It could not push ${plural(host.unsent, 'session')}, which these totals lack`),
    h('span', 'facts clip', `${host.time} · ${nameOf(host.latest)}`));
}

/** A section that shows only if some session was pulled. */
export function fleet() {
  const cards = h('div', 'hosts');
  const element = h('section', { class: 'fleet', hidden: '' }, h('h2', 'label', 'By host'), cards);
  return {
    element,
    /** @param {Overview} overview */
    set({ hosts, unsent }) {
      element.hidden = hosts.length === 0;
      reconcile(cards, hosts.map((host) => ({ ...host, unsent: unsent[host.host] ?? 0, active: isActive(host.latest), time: when(host.latest.lastActiveAt) })), ({ host }) => host, hostCard);
    },
  };
}
