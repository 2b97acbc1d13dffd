// The search box, and the matches of a search inside conversations.
import { button, h } from './dom.js';
import { count, userName, when } from './format.js';
import { icon } from './icons.js';
/** @import { Hit, Hits, MatchCount, Page, Source } from './types.js' */
/** @typedef {{text: string, signal: AbortSignal}} Asked */

const pauseMs = 160;

/** @type {Record<string, string | undefined>} */
const speakers = { 'message.user': userName(), 'message.assistant': 'Hermes', 'tool.call': 'Call', 'tool.result': 'Result', 'file.diff': 'Edit', 'file.delete': 'Edit' };

/**
 * @param {string} label
 * @param {() => Promise<unknown>} changed called when typing pauses, and ends once the results are shown
 * @param {() => HTMLElement | null} firstResult where Enter and the down arrow lead
 * @param {AbortSignal} signal
 */
export function searchBox(label, changed, firstResult, signal) {
  const input = h('input', { type: 'search', placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: 'false', maxlength: '200' });
  let timer = 0;
  /** @type {Promise<unknown>} */
  let shown = Promise.resolve();
  function search() {
    clearTimeout(timer);
    timer = 0;
    shown = changed();
  }
  input.addEventListener('input', () => {
    clearTimeout(timer);
    timer = setTimeout(search, pauseMs);
  });
  input.addEventListener('keydown', async (event) => {
    if (event.isComposing || (event.key !== 'Enter' && event.key !== 'ArrowDown')) return;
    event.preventDefault();
    if (timer) search();
    const asked = input.value;
    await shown;
    if (input.value === asked && document.activeElement === input) firstResult()?.focus();
  });
  signal.addEventListener('abort', () => clearTimeout(timer));
  return { input, element: h('label', 'search', icon('search'), input, h('kbd', { 'aria-hidden': 'true' }, '/')) };
}

/**
 * Shows the matches of the latest text that it was given.
 * @param {Pick<Source, 'search' | 'link'>} source
 * @param {boolean} named whether the matches are of several sessions, which are then named
 * @param {AbortSignal} signal
 */
export function hitList(source, named, signal) {
  const element = h('div', 'hits');
  const note = (/** @type {string} */ text) => h('p', { class: 'quiet', role: 'status' }, text);
  const failure = (/** @type {unknown} */ error) => note(`The search failed: ${/** @type {Error} */ (error).message}`);
  let running = new AbortController();

  /** @param {Hit} hit */
  const row = ({ session, name, seq, ts, type, parts }) =>
    h('a', { class: 'hit', href: source.link(session, seq, parts[1]), 'data-stop': '' },
      h('span', 'facts clip', named && h('strong', '', name), [speakers[type] ?? 'Session', when(ts), ...named && session.includes('@') ? ['earlier revision'] : []].join(' · ')),
      h('span', 'excerpt', parts[0].trimStart(), h('mark', '', parts[1]), parts[2]));

  /** @param {MatchCount} counted */
  const inWords = ({ matches, atLeast }) => `${count(matches)}${atLeast ? ' or more' : ''} ${matches === 1 ? 'match' : 'matches'}`;

  /**
   * A button that puts the next matches in its own place.
   * @param {string} label
   * @param {Asked} asked
   * @param {Page} page
   */
  function moreButton(label, asked, page) {
    const more = button({ class: 'button more' }, async () => {
      more.setAttribute('disabled', '');
      try {
        const next = render(await source.search(asked.text, asked.signal, page), asked, page);
        more.replaceWith(...next);
        next[0]?.focus({ preventScroll: true });
      } catch (error) {
        if (!asked.signal.aborted) more.replaceWith(failure(error));
      }
    }, label);
    return more;
  }

  /**
   * @param {Hits} found
   * @param {Asked} asked
   * @param {Page} page
   * @returns {HTMLElement[]}
   */
  function render({ hits, counts, more, next, problems }, asked, page) {
    const ofMany = named && !page.session;
    const owners = hits.map(({ session }) => session.split('@')[0]); // a revision's hits stand with its session's
    const rows = hits.flatMap((hit, i) => {
      const session = owners[i];
      const rest = { session, offset: owners.filter((owner) => owner === session).length };
      const hasRest = ofMany && owners[i + 1] !== session && rest.offset < counts[session].matches;
      return hasRest ? [row(hit), moreButton(`${inWords(counts[session])} in this session: show the rest`, asked, rest)] : [row(hit)];
    });
    return [
      ...!named && !page.offset && hits.length > 0 ? [note(inWords(counts[hits[0].session]))] : [],
      ...rows,
      ...hits.length === 0 && !page.offset ? [note(`No message, command or output holds ${named ? 'these words' : 'this phrase'}.`)] : [],
      ...more ? [moreButton(ofMany ? 'Show more sessions' : 'Show more matches', asked, { ...page, offset: next })] : [],
      ...problems.slice(0, 5).map(note),
    ];
  }

  /** @param {string} text */
  async function search(text) {
    running.abort();
    running = new AbortController();
    if (!text) return element.replaceChildren();
    const asked = { text, signal: AbortSignal.any([signal, running.signal]) };
    element.replaceChildren(note('Searching…'));
    try {
      element.replaceChildren(...render(await source.search(text, asked.signal, {}), asked, {}));
    } catch (error) {
      if (!asked.signal.aborted) element.replaceChildren(failure(error));
    }
  }
  return { element, search };
}
