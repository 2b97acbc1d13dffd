// The search box, and the matches of a search inside conversations.
import { h } from './dom.js';
import { userName, when } from './format.js';
import { icon } from './icons.js';
/** @import { Hits, Source } from './types.js' */

const pauseMs = 160;

/** @type {Record<string, string | undefined>} */
const speakers = { 'message.user': userName(), 'message.assistant': 'Hermes', 'tool.call': 'Call', 'tool.result': 'Result', 'file.diff': 'Edit', 'file.delete': 'Edit' };

/**
 * @param {string} label
 * @param {() => void} changed called when typing pauses
 * @param {() => HTMLElement | null} firstResult where Enter and the down arrow lead
 * @param {AbortSignal} signal
 */
export function searchBox(label, changed, firstResult, signal) {
  const input = h('input', { type: 'search', placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: 'false', maxlength: '200' });
  let timer = 0;
  input.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(changed, pauseMs);
  });
  input.addEventListener('keydown', (event) => {
    if (event.isComposing || (event.key !== 'Enter' && event.key !== 'ArrowDown')) return;
    event.preventDefault();
    firstResult()?.focus();
  });
  signal.addEventListener('abort', () => clearTimeout(timer));
  return { input, element: h('label', 'search', icon('search'), input, h('kbd', { 'aria-hidden': 'true' }, '/')) };
}

/**
 * Shows the matches of the latest phrase that it was given.
 * @param {Pick<Source, 'search' | 'link'>} source
 * @param {boolean} named whether to say which session each match is in
 * @param {AbortSignal} signal
 */
export function hitList(source, named, signal) {
  const element = h('div', 'hits');
  const note = (/** @type {string} */ text) => h('p', { class: 'quiet', role: 'status' }, text);
  let running = new AbortController();

  /** @param {Hits} found */
  const render = ({ hits, more, problems }) => [
    ...hits.map(({ session, name, seq, ts, type, parts }) =>
      h('a', { class: 'hit', href: source.link(session, seq), 'data-stop': named ? '' : undefined },
        h('span', 'facts clip', named && h('strong', '', name), [speakers[type] ?? 'Session', when(ts)].join(' · ')),
        h('span', 'excerpt', parts[0].trimStart(), h('mark', '', parts[1]), parts[2]))),
    ...hits.length === 0 ? [note('No message, command or output holds this phrase.')] : [],
    ...more ? [note(`These are the first ${hits.length} matches. A longer phrase finds fewer.`)] : [],
    ...problems.slice(0, 5).map(note),
  ];

  /** @param {string} phrase */
  async function search(phrase) {
    running.abort();
    running = new AbortController();
    if (!phrase) return element.replaceChildren();
    const wanted = AbortSignal.any([signal, running.signal]);
    element.replaceChildren(note('Searching…'));
    try {
      element.replaceChildren(...render(await source.search(phrase, wanted)));
    } catch (error) {
      if (!wanted.aborted) element.replaceChildren(note(`The search failed: ${/** @type {Error} */ (error).message}`));
    }
  }
  return { element, search };
}
