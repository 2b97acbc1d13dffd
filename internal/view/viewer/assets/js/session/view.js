// One session. It knows its data only through a Source, and nothing of routes or of a server.
import { button, find, h, update } from '../dom.js';
import { isActive, isFollowing, nameOf } from '../format.js';
import { icon } from '../icons.js';
import { hitList, searchBox } from '../search.js';
import { Windowed } from '../windowed.js';
import { drawAside } from './aside.js';
import { Folds } from './folds.js';
import { ending, heading, warnings } from './heading.js';
import { openItem, renderItem } from './item.js';
import { showMatch } from './mark.js';
import { subagentsOf } from './subagents.js';
/** @import { Detail, Session, Source, Target, View } from '../types.js' */

/**
 * @param {Source} source
 * @param {Target | undefined} firstTarget where to open
 * @param {AbortSignal} signal ends the view
 * @returns {Required<View>}
 */
export function sessionView(source, firstTarget, signal) {
  const folds = new Folds();
  /** @type {Session[]} */
  let children = [];
  const list = new Windowed({
    async load(offset, limit) {
      const { total, items } = await source.items(offset, limit);
      const named = (/** @type {Session} */ child) => ({ id: child.id, name: nameOf(child) });
      return { total, rows: items.map((item) => ({ ...item, subagents: subagentsOf(item, children).map(named) })) };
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

  /** @param {Target} target */
  async function reveal({ seq, mark }) {
    if (!wide.matches) aside.open = false;
    const event = seq === 'failure' ? Math.max(0, await source.failure(0, false)) : seq;
    const row = await list.show(await source.locate(event));
    element.querySelector('.target')?.classList.remove('target');
    if (!row) return;
    row.classList.add('target');
    await openItem(row, Boolean(mark));
    if (mark) showMatch(row, mark, event > Number(row.getAttribute('data-seq')));
    for (const output of mark ? [] : row.querySelectorAll('.failed .output')) output.scrollTop = output.scrollHeight;
  }

  /** @param {boolean} isBack */
  async function nextFailure(isBack) {
    const top = find('.bar').offsetHeight;
    const onScreen = [...element.querySelectorAll('.item')].filter((row) => {
      const box = row.getBoundingClientRect();
      return box.bottom > top && box.top < innerHeight;
    });
    const from = onScreen.find((row) => row.contains(document.activeElement)) ?? onScreen[0]?.previousElementSibling;
    const seq = await source.failure(Number(from?.getAttribute('data-seq') ?? 0), isBack);
    if (seq >= 0) await reveal({ seq });
  }

  /** @type {Detail | undefined} */
  let shown;
  const versionOf = (/** @type {Detail} */ detail) => JSON.stringify([detail.digest, detail.verification, detail.childCount]);

  /** @param {Detail} detail */
  function draw(detail) {
    const now = [detail, isActive(detail), isFollowing()];
    update(head, now, () => heading(detail, source));
    update(alerts, [detail.verification, detail.notes, detail.childCount], () => warnings(detail, source));
    update(end, now, () => [ending(detail, source)]);
    drawAside(facts, detail, source);
  }

  async function refresh() {
    const detail = await source.detail();
    if (!element.isConnected) return;
    document.title = `${nameOf(detail)} · herma`;
    children = detail.children;
    draw(detail);
    aside.hidden = false;
    if (!shown) {
      if (firstTarget) await reveal(firstTarget);
      else await list.refresh(isActive(detail));
    } else if (shown.part === 'end' && !detail.part && !firstTarget) { // every item has a new number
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
  return { element, refresh, reveal, nextFailure, redraw: () => shown && draw(shown), jump: (where) => list.show(where) };
}
