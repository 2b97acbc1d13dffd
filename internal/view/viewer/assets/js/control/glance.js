// The four answers with which the overview begins.
import { getApprovals, getLimits } from '../api.js';
import { h, update } from '../dom.js';
import { plural } from '../format.js';
import { healthFacts, problemsOf } from '../health.js';
import { Refusal } from '../http.js';
import { pauseButton } from './act.js';
import { lastRestorable } from './points.js';
import { spentInShort, usedOfMax, useTone } from './spending.js';
/** @import { State } from '../types.js' */
/** @import { Approval, Limits } from './types.js' */
/** @typedef {{value: string, note: string, tone: string}} Answer */

/** @type {(state: State) => Answer} */
function health(state) {
  const facts = healthFacts(state.health, state.now);
  if (!facts) return { value: 'Not checked', note: 'yet', tone: 'plain' };
  if (facts.staleSince) return { value: 'Unknown', note: 'the checks have stopped', tone: 'bad' };
  const problems = problemsOf(facts.findings);
  if (problems.length === 0) return { value: 'No problem found', note: facts.findings.length ? plural(facts.findings.length, 'note') : '', tone: 'good' };
  const serious = problems.filter(({ severity }) => severity === 'serious').length;
  return { value: plural(problems.length, 'problem'), note: serious ? `${serious} serious` : 'none is serious', tone: serious ? 'bad' : 'warn' };
}

/** @type {(limits: Limits) => Answer} */
function spending({ limits, today, unpriced, findings }) {
  const isBroken = findings.some(({ check, severity }) => check === 'limits' && severity === 'serious');
  if (!today) return { value: 'No limits', note: isBroken ? 'see why' : 'nothing stops a runaway', tone: isBroken ? 'bad' : 'warn' };
  const [fullest] = limits.filter(({ period }) => period !== 'run').sort((a, b) => b.used / b.max - a.used / a.max);
  const value = spentInShort(today, unpriced);
  if (isBroken) return { value, note: 'the limits do not hold', tone: 'bad' };
  if (!fullest) return { value, note: 'only runs have limits', tone: 'plain' };
  return { value, note: `${fullest.name}: ${usedOfMax(fullest)}${fullest.liftedUntil ? ', lifted' : ''}`, tone: useTone(fullest) };
}

/** @type {(all: Approval[]) => Answer} */
function waiting(all) {
  const open = all.filter(({ state }) => state === 'waiting');
  return open.length ? { value: plural(open.length, 'approval'), note: open[0].command, tone: 'warn' } : { value: 'Nothing', note: '', tone: 'good' };
}

/**
 * One answer that cannot be had leaves the others standing.
 * @template Data
 * @param {Promise<Data>} asked
 * @param {(data: Data) => Answer} answer
 */
const orUnknown = (asked, answer) => asked.then(answer, (error) => {
  if (!(error instanceof Refusal) || error.status === 401) throw error;
  return { value: 'Unknown', note: error.message, tone: 'bad' };
});

/** @param {AbortSignal} signal */
export function glance(signal) {
  const tiles = [['Health', '#/health'], ['Spent today', '#/spending'], ['Waiting for you', '#/approvals'], ['Last restore point', '#/history']]
    .map(([name, href]) => ({ name, href, element: h('div', 'contents') }));
  const pause = pauseButton();
  return {
    element: h('section', { class: 'glance', 'aria-label': 'Now' },
      h('header', 'heading', h('h2', '', 'Now'), pause), h('div', 'tiles', tiles.map(({ element }) => element))),
    /** @param {State} state */
    async refresh(state) {
      pause.hidden = state.pauses.some(({ name }) => !name);
      const answers = [health(state), orUnknown(getLimits(signal), spending), orUnknown(getApprovals(signal), waiting), lastRestorable(state)];
      await Promise.all(tiles.map(async ({ name, href, element }, i) => update(element, await answers[i], ({ value, note, tone }) => [
        h('a', { class: `tile ${tone}`, href, 'data-stop': '' }, h('span', 'name', name), h('strong', '', value), h('span', 'note', note))])));
    },
  };
}
