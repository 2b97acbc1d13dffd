// What stands above and below a transcript: its name, whether it verifies, and how it ended.
import { h } from '../dom.js';
import { compact, cost, costNote, duration, isActive, isFollowing, nameOf, plural, when } from '../format.js';
import { icon } from '../icons.js';
import { activeTag, banner, outcomeTag, userTags } from '../parts.js';
/** @import { Detail, Source } from '../types.js' */

/** @param {Detail} detail */
function verdict({ part, verification: { ok, events } }) {
  if (part) return h('span', 'verdict warn', 'Not yet verified');
  if (!ok) return h('span', 'verdict bad', icon('warning'), 'Verification failed');
  return h('span', { class: 'verdict good', title: `All ${plural(events, 'event')} match their hashes` }, icon('shield'), 'Verified');
}

/**
 * @param {Detail} detail
 * @param {Source} source
 */
export function heading(detail, source) {
  const relation = detail.relation || 'child';
  return [
    detail.parent !== '' && h('p', 'parent', `${relation[0].toUpperCase()}${relation.slice(1)} of `,
      detail.parentName ? h('a', { href: source.link(detail.parent) }, detail.parentName) : `${detail.parent}, which is not in the record`),
    h('h1', '', nameOf(detail)),
    h('p', 'byline',
      verdict(detail),
      outcomeTag(detail),
      ...userTags(detail),
      isActive(detail) && activeTag(),
      h('span', '', when(detail.startedAt)),
      h('span', '', duration(detail)),
      h('span', '', plural(detail.toolCalls, 'tool call'), detail.failures > 0 && ', ',
        detail.failures > 0 && h('a', { class: 'failed', href: source.link(detail.id, 'failure'), title: 'Go to the first; f goes to the next' }, `${detail.failures} failed`)),
      h('span', '', detail.withheld ? 'totals follow at the end' : `${compact(detail.tokens)} tokens`),
      !detail.withheld && h('span', { title: costNote(detail) || undefined }, `${detail.costUsd === null ? 'cost ' : ''}${cost(detail)}`)),
  ];
}

/**
 * @param {Detail} detail
 * @param {Source} source
 */
export function warnings(detail, source) {
  const { id, verification, notes, part } = detail;
  const { ok, problem, badSeq } = verification;
  const [current, revision] = id.split('@');
  return [
    part && banner('info', `This is the ${part} of a long session.`, 'The rest appears once all of it has been verified.'),
    !ok && !part && banner('bad', 'This log does not verify.', h('p', '', problem),
      badSeq !== null && h('p', '', h('a', { href: source.link(id, badSeq) }, `Go to event ${badSeq}`), '. From there on, nothing shown is proven.')),
    ...continuations(detail, source).map((link) => banner('info', 'Hermes compressed this conversation.', link)),
    revision !== undefined && banner('info', `This is earlier revision ${revision}.`, h('a', { href: source.link(current) }, 'See the current record')),
    ...notes.map((note) => banner(note.damaged ? 'warn' : 'info', `${when(note.at)}:`, note.text, ' ',
      note.damaged && h('a', { href: source.link(note.damaged) }, 'See the damaged log'))),
  ];
}

/**
 * @param {Detail} detail
 * @param {Source} source
 */
const continuations = ({ children }, source) => children.filter(({ relation }) => relation === 'continuation')
  .map((child) => h('a', { href: source.link(child.id) }, `It goes on in ${nameOf(child)}`));

/**
 * @param {Detail} detail
 * @param {Source} source
 */
export function ending(detail, source) {
  if (detail.part === 'start') return h('p', 'ending', h('span', '', 'The rest is being read'));
  let words = `Ended: ${detail.endReason.replaceAll('_', ' ')}`;
  if (!detail.endReason) words = isActive(detail) || detail.withheld ? 'New steps appear here as they happen' : 'Hermes has not closed this session';
  if (!detail.endReason && !isFollowing()) words = detail.shared && !detail.withheld ? 'The share ends here' : 'This is the last that the page heard';
  if (detail.outcome === 'failed') words = `The last turn died${detail.error ? `: ${detail.error}` : ''}`;
  if (detail.outcome === 'stopped') words = 'herma stopped the last turn';
  if (detail.outcome === 'no-reply') words = 'The last turn got no reply';
  return h('p', 'ending', h('span', '', detail.items === 0 && 'No messages. ', words, ' · ', when(detail.lastActiveAt),
    continuations(detail, source).flatMap((link) => [' · ', link])));
}
