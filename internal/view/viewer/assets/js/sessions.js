// The list of sessions, with its search and filters.
import { getHits, getSessions, listLink, sessionLink } from './api.js';
import { h, stopIn, update } from './dom.js';
import { count } from './format.js';
import { dated, empty, nothingRecorded, sessionRow } from './parts.js';
import { hitList, searchBox } from './search.js';
import { Windowed } from './windowed.js';
/** @import { SessionPage, State, View } from './types.js' */

// While searching, this many sessions stand above the matches inside conversations until all are asked for.
const preview = 8;

const times = { 1: 'Last 24 hours', 7: 'Last 7 days', 30: 'Last 30 days' };
const outcomes = { errors: 'Failed tool calls', died: 'Turns that died' };

/**
 * A filter that shows only when there is something to choose.
 * @param {string} name
 * @param {string} chosen
 * @param {() => void} changed
 */
function chooser(name, chosen, changed) {
  const element = h('select', { 'aria-label': `Filter by ${name}`, hidden: '' }, h('option', { value: chosen }));
  let offered = '';
  element.addEventListener('change', changed);
  return {
    element,
    /**
     * @param {string[]} values
     * @param {Record<string, string>} [labels] for values that do not speak for themselves, which are then offered even if alone
     */
    offer(values, labels) {
      if (offered === JSON.stringify(values)) return;
      offered = JSON.stringify(values);
      const { value } = element;
      element.replaceChildren(...[...new Set(['', ...values, value])].map((v) => h('option', { value: v }, v ? labels?.[v] ?? v : `Any ${name}`)));
      element.value = value;
      element.hidden = values.length < (labels ? 1 : 2) && !value;
    },
  };
}

/**
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @param {() => State | undefined} state
 * @returns {View}
 */
export function sessionsView(query, signal, state) {
  document.title = 'Sessions · herma';
  const choosers = ['host', 'source', 'model', 'profile', 'job', 'time', 'outcome'].map((name) => chooser(name, query.get(name) ?? '', filterChanged));
  const [host, source, model, profile, job, time, outcome] = choosers;
  time.offer(Object.keys(times), times);
  outcome.offer(Object.keys(outcomes), outcomes);
  const tool = h('input', { type: 'text', class: 'tool', placeholder: 'Any tool', 'aria-label': 'Only the calls and results of this tool', spellcheck: 'false' });
  tool.value = query.get('tool') ?? '';
  tool.addEventListener('change', filterChanged);
  const box = searchBox('Search titles, files and conversations', filterChanged, () => stopIn(element), signal);
  box.input.value = query.get('q') ?? '';
  const filter = () => ({
    q: box.input.value.trim(), host: host.element.value, source: source.element.value, model: model.element.value,
    profile: profile.element.value, job: job.element.value, time: time.element.value, outcome: outcome.element.value, tool: tool.value.trim(),
  });

  /** The filter in the server's terms. */
  function asked() {
    const { time: days, outcome: ended, ...rest } = filter();
    const since = Number(days) > 0 ? new Date(Date.now() - Number(days) * 86_400_000).toISOString() : '';
    return { ...rest, since, failed: ended === 'died' ? 1 : '', errors: ended === 'errors' ? 1 : '' };
  }

  const tally = h('p', { class: 'quiet', role: 'status' });
  const nothing = h('div');
  const more = h('button', { class: 'button more', type: 'button', hidden: '' });
  const hits = hitList({ search: (words, wanted, page) => getHits({ ...asked(), q: '', words, ...page }, wanted), link: sessionLink }, true, signal);
  const inside = h('section', { hidden: '' }, h('header', 'heading', h('h2', 'label', 'Inside conversations'), tool), hits.element);
  let showAll = false;

  const list = new Windowed({
    async load(offset, limit) {
      const brief = filter().q !== '' && !showAll;
      const page = await getSessions({ ...asked(), offset, limit: brief ? preview : limit }, signal);
      describe(page, brief);
      return { total: brief ? Math.min(preview, page.total) : page.total, rows: page.sessions.map(dated) };
    },
    keyOf: (session) => session.id,
    render: (session) => sessionRow(session, sessionLink, filter().outcome === 'errors' ? 'failure' : undefined),
    rowPx: 66,
  }, signal);

  /**
   * @param {SessionPage} page
   * @param {boolean} brief
   */
  function describe({ total, recorded, hosts, sources, models, profiles, jobs }, brief) {
    job.offer(Object.keys(jobs), jobs);
    host.offer(hosts);
    source.offer(sources);
    model.offer(models);
    profile.offer(profiles);
    update(tally, `${total === recorded ? '' : `${count(total)} of `}${count(recorded)} recorded`, (text) => [text]);
    more.hidden = !brief || total <= preview;
    more.textContent = `Show all ${count(total)}`;
    const searching = filter().q !== '';
    update(nothing, [recorded, total, searching, state()?.homes], () => {
      if (recorded === 0) return [nothingRecorded(state())];
      return [total === 0 && (searching ? h('p', 'quiet', 'No title, project, model or changed file matches.') : empty('No session passes these filters'))];
    });
  }

  function searchInside() {
    inside.hidden = filter().q === '';
    return hits.search(filter().q);
  }

  function filterChanged() {
    showAll = false;
    history.replaceState(history.state, '', listLink(filter()));
    return Promise.all([list.reset(), searchInside()]);
  }

  more.addEventListener('click', () => {
    showAll = true;
    list.refresh();
  });
  searchInside();
  const element = h('div', 'narrow',
    h('header', 'heading', h('h1', '', 'Sessions'), tally),
    h('div', { class: 'filters', role: 'search' }, box.element, choosers.map(({ element: select }) => select)),
    list.element, nothing, more, inside);

  return { element, refresh: () => list.refresh(), jump: (end) => list.show(end) };
}
