// The view of health: every finding, and what was done from the page.
import { getActions } from '../api.js';
import { h, reconcile, update } from '../dom.js';
import { when } from '../format.js';
import { healthFacts, healthPanel } from '../health.js';
import { empty, tag, titled } from '../parts.js';
/** @import { State, View } from '../types.js' */
/** @import { Done } from './types.js' */

/** @param {Done} done */
function doneRow({ at, action, fields, from, forwarded, browser, ok, output }) {
  const what = Object.entries(fields).map(([name, value]) => (name === 'target' ? value : value === 'true' ? name : `${name} ${value}`));
  return h('details', 'card',
    h('summary', { class: 'card-title', 'data-stop': '' }, h('strong', '', [action, ...what].join(' ')), !ok && tag('bad', 'not as wanted'), h('span', 'end facts', when(at))),
    h('pre', 'printed', output), h('p', 'facts', `From ${from}${forwarded ? `, for ${forwarded}` : ''}: ${browser}`));
}

/**
 * @param {AbortSignal} signal
 * @param {() => State | undefined} state
 * @returns {View}
 */
export function healthView(signal, state) {
  const panel = h('div');
  const rows = h('div', 'cards');
  const log = h('section', { hidden: '' }, h('h2', 'label', 'Done from the page'), rows);
  return {
    element: titled('Health', false, panel, log),
    async refresh() {
      update(panel, healthFacts(state()?.health, state()?.now), (facts) => (facts ? healthPanel(facts) : [empty('Health has not been checked yet')]));
      const done = await getActions(signal);
      log.hidden = done.length === 0;
      reconcile(rows, done, (one) => one.at, doneRow);
    },
  };
}
