// Small pieces that several views share.
import { h } from './dom.js';
import { compact, cost, costNote, isActive, nameOf, plural, pulledFrom, splitPath, when } from './format.js';
import { icon } from './icons.js';
/** @import { Child } from './dom.js' */
/** @import { ChangedFile, Session, Source, State } from './types.js' */

/**
 * @param {'info' | 'warn' | 'bad'} tone
 * @param {string} headline
 * @param {...Child} more
 */
export function banner(tone, headline, ...more) {
  return h('div', { class: `banner ${tone}`, role: tone === 'info' ? 'note' : 'alert' },
    tone !== 'info' && icon('warning'), h('div', '', h('strong', '', headline), ' ', more));
}

/**
 * @param {string} headline
 * @param {...Child} more
 */
export function empty(headline, ...more) {
  return h('div', 'empty', h('h2', '', headline), more.map((part) => part && h('p', '', part)));
}

/**
 * The element of a view with one column. It names the tab too.
 * @param {string} title
 * @param {Child} beside
 * @param {...Child} content
 */
export function titled(title, beside, ...content) {
  document.title = `${title} · herma`;
  return h('div', 'narrow', h('header', 'heading', h('h1', '', title), beside), content);
}

/** @param {State | undefined} state */
export function nothingRecorded(state) {
  const code = (/** @type {string} */ text) => h('code', '', text);
  return empty('Nothing is recorded yet',
    state?.homes.length
      ? h('span', '', 'herma is following ', code(state.homes.join(', ')), '. Talk to Hermes, and the session appears here as it happens.')
      : h('span', '', 'herma has found no Hermes database, and keeps looking. If yours lives elsewhere, run ', code('herma up --home DIR'), '.'),
    h('span', '', 'To look around first, run ', code('herma up --demo'), '.'));
}

/**
 * @param {'good' | 'warn' | 'bad' | 'plain'} tone
 * @param {...Child} content
 */
export const tag = (tone, ...content) => h('span', `tag ${tone}`, content);

export const activeTag = () => h('span', 'tag good active', 'active');

/**
 * Marks a session whose last turn did not end with a reply.
 * @param {Session} session
 */
export function outcomeTag({ outcome }) {
  if (outcome === 'failed') return tag('bad', 'died');
  if (outcome === 'no-reply') return tag('bad', 'no reply');
  if (outcome === 'stopped') return tag('bad', 'stopped');
  return outcome === 'interrupted' && tag('plain', 'interrupted');
}

/** @param {Session} session */
export const userTags = ({ tags }) => (tags ?? []).map((name) => tag('plain', `#${name}`));

/**
 * A path that gives up the start of its folder, not its name, when room is short.
 * @param {string} path
 */
export function pathOf(path) {
  const { folder, name } = splitPath(path);
  return h('span', { class: 'path', title: path }, h('span', 'folder', h('bdi', '', folder)), h('span', 'name', name));
}

/**
 * What is known of a file's bytes.
 * @param {{proven: boolean, hash?: string, reason?: string, unverified?: boolean, unchecked?: boolean}} file
 */
export function proof({ proven, hash, reason, unverified, unchecked }) {
  // A hash from a log that does not verify proves nothing.
  if (unverified) return tag('bad', 'not verified');
  if (!proven) return h('span', { class: 'tag warn', title: reason }, 'unproven');
  if (unchecked) return tag('plain', 'not yet verified');
  return h('span', { class: 'hash', title: hash ? `SHA-256 ${hash}` : undefined }, icon('check'), hash ? hash.slice(0, 12) : 'proven');
}

/**
 * @param {ChangedFile & {unverified?: boolean, unchecked?: boolean, host?: string}} file
 * @param {string} href
 */
export function fileRow(file, href) {
  return h('a', { class: 'file-row', href }, pathOf(file.path), file.host && tag('plain', file.host), file.deleted && tag('plain', 'deleted'), proof(file));
}

/**
 * A session with the words that depend on the time, so that it is drawn again when they change.
 * @param {Session} session
 */
export const dated = (session) => ({ ...session, active: isActive(session), time: when(session.lastActiveAt) });

/**
 * The count of a session's failures. It lies within the row's link, and leads to the first of them.
 * @param {number} failures
 * @param {string} href
 */
function failuresTag(failures, href) {
  const count = h('span', { class: 'tag bad failures', title: 'Go to the first failure' }, `${failures} failed`);
  count.addEventListener('click', (event) => {
    event.preventDefault();
    location.assign(href);
  });
  return count;
}

/**
 * @param {ReturnType<typeof dated> & {unverified?: boolean}} session
 * @param {Source['link']} link
 * @param {'failure'} [at] where the row leads, if not to the start
 */
export function sessionRow(session, link, at) {
  const facts = [session.relation || session.source, session.profile !== 'default' && session.profile, splitPath(session.project).name,
    session.models[0]?.model, session.filesChanged > 0 && plural(session.filesChanged, 'file')];
  return h('a', { class: 'session-row', href: link(session.id, at), 'data-stop': '' },
    h('span', 'title', h('span', 'clip', nameOf(session)),
      pulledFrom(session) && tag('plain', session.host),
      outcomeTag(session),
      session.lost && tag('warn', 'lost turns'),
      ...userTags(session),
      session.active && activeTag(),
      session.unverified && tag('bad', 'does not verify'),
      session.failures > 0 && failuresTag(session.failures, link(session.id, 'failure'))),
    h('span', 'time', session.time),
    h('span', 'facts clip', facts.filter(Boolean).join(' · ')),
    h('span', { class: 'spend', title: costNote(session) || undefined },
      session.tokens > 0 && `${compact(session.tokens)} tokens · ${session.costUsd === null ? 'cost ' : ''}${cost(session)}`));
}
