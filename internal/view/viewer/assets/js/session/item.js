// One step of a conversation.
import { button, h, stopIn } from '../dom.js';
import { userName, when } from '../format.js';
import { tag } from '../parts.js';
import { markdown } from './markdown.js';
import { toolCard } from './tool.js';
/** @import { Child } from '../dom.js' */
/** @import { Item, Source } from '../types.js' */
/** @import { Folds } from './folds.js' */

/**
 * @param {Item} item
 * @param {Folds} folds
 * @param {() => Child} more the way to what was clipped
 * @returns {Child[]}
 */
function content(item, folds, more) {
  const speaker = (/** @type {string} */ name) => h('header', 'speaker', h('strong', '', name), h('time', { datetime: item.ts }, when(item.ts)));
  const message = (/** @type {Child[]} */ ...parts) => h('div', { class: 'message', tabindex: '-1', 'data-stop': '' }, parts, more());
  const fold = (/** @type {string} */ kind, /** @type {string} */ label, /** @type {Child} */ body) =>
    folds.make({ key: `${item.seq} ${kind}`, kind: `aside-note ${kind}` }, [label], () => [body, more()]);
  switch (item.kind) {
    case 'user':
      return [speaker(userName()), message(h('p', 'verbatim', item.text))];
    case 'assistant':
      return [item.body && speaker('Hermes'), item.reasoning && fold('reasoning', 'Reasoning', markdown(item.reasoning)), item.body && message(markdown(item.body))];
    case 'summary':
      return [fold('compression', 'Hermes compressed the earlier turns into a summary', markdown(item.body ?? []))];
    case 'damaged':
      return [fold('unreadable', `Line of event ${item.seq} cannot be read`, h('pre', 'output', item.text))];
    default:
      return [toolCard(item, folds, more)];
  }
}

/**
 * @param {Item} item
 * @param {Folds} folds
 * @param {Source} source
 */
export function renderItem(item, folds, source) {
  const element = h('div', { class: `item ${item.kind}`, 'data-seq': String(item.seq) });
  element.classList.toggle('undone', Boolean(item.undone));
  element.classList.toggle('unverified', Boolean(item.unverified));

  /**
   * @param {Item} shown
   * @param {() => Child} more
   */
  const draw = (shown, more) => element.replaceChildren(h('div', 'contents',
    (item.undone || item.unverified) && h('p', 'marks', item.undone && tag('plain', 'undone'), item.unverified && tag('bad', 'not verified'),
      item.undone && item.edits && h('span', 'facts', 'The turn was taken back, but this edit was made.')),
    content(shown, folds, () => shown.clipped && more()),
    item.subagents?.map(({ id, name }) => h('a', { class: 'subagent', href: source.link(id), 'data-stop': '' }, `Subagent: ${name}`))));

  async function showAll() {
    unclip.delete(element);
    draw(await source.whole(item.index), () => h('p', 'quiet small', `This is too long for a page. All of it is in the log, from event ${item.seq}.`));
    stopIn(element)?.focus({ preventScroll: true });
  }
  if (item.clipped) unclip.set(element, showAll);
  draw(item, () => button('button show-all', showAll, 'Show all'));
  return element;
}

/** @type {WeakMap<Element, () => Promise<void>>} */
const unclip = new WeakMap();

/**
 * Opens every fold of a step.
 * @param {Element} row
 * @param {boolean} whole also fetch what was clipped
 */
export async function openItem(row, whole) {
  if (whole) await unclip.get(row)?.();
  for (const fold of row.querySelectorAll('details')) {
    fold.open = true;
    fold.dispatchEvent(new Event('toggle')); // which fills it now, and not at the next frame
  }
}
