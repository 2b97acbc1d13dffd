// The keyboard. Rows take part by carrying data-stop.
import { find } from './dom.js';
/** @import { View } from './types.js' */

/** @param {1 | -1} direction */
function step(direction) {
  const stops = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('main [data-stop]'))].filter((stop) => stop.checkVisibility());
  const top = find('.bar').offsetHeight;
  const onScreen = (/** @type {HTMLElement} */ stop) => {
    const box = stop.getBoundingClientRect();
    return box.bottom > top && box.top < innerHeight;
  };
  const at = stops.findIndex((stop) => stop === document.activeElement && onScreen(stop));
  const next = at < 0 ? stops.find(onScreen) ?? stops[0] : stops[at + direction];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: 'nearest' });
}

/** @param {() => void} elsewhere for a view that has no search */
function focusSearch(elsewhere) {
  const box = /** @type {HTMLInputElement | null} */ (document.querySelector('main input[type=search]'));
  if (!box) return elsewhere();
  box.closest('details')?.setAttribute('open', '');
  box.focus();
  box.select();
}

/** @param {{search: () => void, up: () => void, view: () => View}} page */
export function listenForKeys(page) {
  addEventListener('keydown', (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector('dialog[open]')) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === 'Escape') target.blur();
      return;
    }
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      '/': () => focusSearch(page.search),
      '?': () => find('#help-button').click(),
      j: () => step(1),
      k: () => step(-1),
      f: () => page.view().nextFailure?.(false),
      F: () => page.view().nextFailure?.(true),
      o: () => location.assign('#/'),
      s: () => location.assign('#/sessions'),
      Escape: page.up,
    };
    document.querySelectorAll('nav a').forEach((link, i) => {
      actions[i + 1] = () => location.assign(link.getAttribute('href') ?? '');
    });
    if (document.querySelector('main .windowed')) {
      actions.Home = () => page.view().jump?.('first');
      actions.End = () => page.view().jump?.('last');
    }
    if (actions[key]) event.preventDefault();
    actions[key]?.();
  });
}
