// Gives a session of this machine a Stop button while Hermes has not closed it. The relay's pages never load this.
import { h } from '../dom.js';
import { pulledFrom } from '../format.js';
import { sessionView } from '../session/view.js';
import { stopButton } from './act.js';
/** @import { Source, Target, View } from '../types.js' */

/**
 * @param {string} id
 * @param {Source} source
 * @param {Target | undefined} target
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function stoppableSession(id, source, target, signal) {
  const bar = h('div', { class: 'buttons stop-bar', hidden: '' }, stopButton(id));
  const view = sessionView({
    ...source,
    async detail() {
      const detail = await source.detail();
      bar.hidden = Boolean(detail.endReason || detail.lost || pulledFrom(detail)) || (detail.outcome ?? 'pending') !== 'pending';
      return detail;
    },
  }, target, signal);
  return { ...view, element: h('div', '', bar, view.element) };
}
