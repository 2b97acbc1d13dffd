// One session. It knows its data only through a Source, and nothing of routes or of a server.
import { button, h, update } from '../dom.js';
import { isActive, nameOf } from '../format.js';
import { icon } from '../icons.js';
import { hitList, searchBox } from '../search.js';
import { Windowed } from '../windowed.js';
import { drawAside } from './aside.js';
import { Folds } from './folds.js';
import { ending, heading, warnings } from './heading.js';
import { renderItem } from './item.js';
/** @import { Detail, Source, View } from '../types.js' */

/**
 * @param {Source} source
 * @param {number | undefined} firstSeq the event to open at
 * @param {AbortSignal} signal ends the view
 * @returns {View & {reveal: (seq: number) => Promise<void>}}
 */
export function sessionView(source, firstSeq, signal) {
  const folds = new Folds();
  const list = new Windowed({
    async load(offset, limit) {
      const { total, items } = await source.items(offset, limit);
      return { total, rows: items };
    },
    keyOf: (item) => String(item.index),
    render: (item) => renderItem(item, folds, source),
    rowPx: 72,
  }, signal);

  const head = h('header', 'session-head');
  const alerts = h('div');
  const end = h('div');
  const facts = h('div');
  const hits = hitList(source, false, signal);
  const box = searchBox('Find in this session', () => hits.search(box.input.value.trim()), () => hits.element.querySelector('a'), signal);
  const aside = h('details', { class: 'aside', hidden: '' },
    h('summary', '', icon('chevron'), 'Details, files and search'), h('div', { role: 'search' }, box.element, hits.element), facts);
  const wide = matchMedia('(min-width: 62rem)');
  aside.open = wide.matches;
  wide.addEventListener('change', () => aside.toggleAttribute('open', wide.matches), { signal });

  const news = h('span', { hidden: '' }, 'New activity');
  const jumps = h('div', { class: 'jumps', hidden: '' },
    button({ 'aria-label': 'Go to the start', title: 'Start' }, () => list.show('first'), icon('up')),
    button({ 'aria-label': 'Go to the end', title: 'End' }, () => list.show('last'), icon('down'), news));
  addEventListener('scroll', () => {
    if (!news.hidden && list.atEnd) news.hidden = true;
  }, { signal, passive: true });

  /** @param {number} seq */
  async function reveal(seq) {
    if (!wide.matches) aside.open = false;
    const row = await list.show(await source.locate(seq));
    element.querySelector('.target')?.classList.remove('target');
    row?.classList.add('target');
    for (const fold of row?.querySelectorAll('details') ?? []) fold.open = true;
  }

  /** @type {Detail | undefined} */
  let shown;
  const versionOf = (/** @type {Detail} */ detail) => JSON.stringify([detail.digest, detail.verification]);

  async function refresh() {
    const detail = await source.detail();
    document.title = `${nameOf(detail)} · herma`;
    update(head, [detail, isActive(detail)], () => heading(detail, source));
    update(alerts, [detail.verification, detail.notes], () => warnings(detail, source));
    update(end, [detail.endReason, detail.outcome, detail.lastActiveAt, detail.items, detail.withheld, detail.part, isActive(detail)], () => [ending(detail)]);
    drawAside(facts, detail, source);
    aside.hidden = false;
    if (!shown) {
      if (firstSeq !== undefined) await reveal(firstSeq);
      else await list.refresh(isActive(detail));
    } else if (shown.part === 'end' && !detail.part && firstSeq === undefined) { // every item has a new number
      await list.reset();
      await list.show('last');
    } else if (versionOf(shown) !== versionOf(detail)) {
      await list.refresh(detail.events > shown.events);
      if (detail.items > shown.items && !list.atEnd) news.hidden = false;
    }
    jumps.hidden = document.documentElement.scrollHeight < 2 * innerHeight && news.hidden;
    shown = detail;
  }

  const element = h('article', 'session', head, aside, h('div', 'transcript', alerts, list.element, end, jumps));
  return { element, refresh, reveal, jump: (where) => list.show(where) };
}
