// The calls that wait for an answer, and the answers that still hold.
import { getApprovals } from '../api.js';
import { h, reconcile, update } from '../dom.js';
import { inSentence, plural } from '../format.js';
import { empty, tag, titled } from '../parts.js';
import { actionButton } from './act.js';
/** @import { View } from '../types.js' */
/** @import { Approval } from './types.js' */

/** @param {Approval} request */
function card({ id, state, profile, job, jobName, mayRun, tool, command, clipped, folder, scripts, reasons, attempts, lastAt, until }) {
  const target = { target: id };
  return h('div', 'card',
    h('div', 'card-title', h('strong', '', job ? `Job ${jobName || job}` : 'An unattended run'), tag(state === 'waiting' ? 'warn' : 'plain', state),
      h('a', { class: 'end small', href: `#/guard/${id}`, 'data-stop': '' }, 'See the step')),
    h('pre', 'printed', command),
    clipped && h('p', 'result bad small', 'This is only its beginning. An approval covers the whole call.'),
    reasons.map((reason) => h('p', 'small', `Why it needs approval: ${reason}`)),
    h('p', 'facts', profile !== 'default' && `Profile ${profile}. `, `Tool ${tool}`, folder && h('span', '', ', in ', h('code', '', folder)), '.'),
    scripts.map(({ path, sha256 }) => h('p', 'facts', 'It runs ', h('code', '', path), ` (SHA-256 ${sha256.slice(0, 12)}).`)),
    h('p', 'facts', `Request ${id}. Tried ${plural(attempts, 'time')}, last ${inSentence(lastAt)}.`, until && ` It lapses ${inSentence(until)}.`),
    h('div', 'buttons',
      state !== 'denied' && actionButton('Deny', 'deny', target),
      ['waiting', 'denied'].includes(state) && actionButton('Approve once', 'approve', target, 'Let this call run once, at its next attempt?', command),
      ['waiting', 'approved'].includes(state) && mayRun && actionButton('Approve and run now', 'approve', { ...target, run: 'true' }, 'Approve this call once, and run the job again?', command),
      state === 'waiting' && actionButton('Approve always', 'approve', { ...target, always: 'true' }, 'Let this call run at every attempt, until you deny it?', command)));
}

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function approvalsView(signal) {
  const note = h('div');
  const cards = h('div', 'cards');
  return {
    element: titled('Approvals', false, note, cards),
    async refresh() {
      const all = await getApprovals(signal);
      const isAnswered = (/** @type {Approval} */ request) => Number(request.state !== 'waiting');
      update(note, all.length === 0, (isEmpty) => [isEmpty && empty('Nothing waits for you', 'A risky call waits here when nobody can be asked, as in a cron job.')]);
      reconcile(cards, all.sort((a, b) => isAnswered(a) - isAnswered(b)), (request) => request.id, card);
    },
  };
}
