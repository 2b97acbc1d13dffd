// Spending against the limits, and the runs that a limit stopped.
import { getLimits, listLink, stepLink } from '../api.js';
import { h, reconcile, update } from '../dom.js';
import { compact, count, dollars, inSentence, plural, when } from '../format.js';
import { findingRow } from '../health.js';
import { empty, tag, titled } from '../parts.js';
import { actionButton, pauseButton } from './act.js';
/** @import { View } from '../types.js' */
/** @import { Limits, Spent, Stopped, Use } from './types.js' */

/** @type {(unit: string, amount: number) => string} */
const inUnit = (unit, amount) => (unit === 'usd' ? dollars(amount) : unit === 'tokens' ? compact(amount) : count(Math.round(amount)));

/** @param {Use} use */
export const usedOfMax = ({ unit, used, max, incomplete }) =>
  `${inUnit(unit, used)}${incomplete ? '+' : ''} of ${inUnit(unit, max)}${unit === 'usd' ? '' : ` ${unit}`}`;

/** @param {Use} use */
export const useTone = ({ reached, incomplete, used, max }) => (reached ? 'bad' : incomplete || used >= 0.8 * max ? 'warn' : 'good');

/** @type {(spent: Spent, unpriced: boolean) => string} */
export const spentInShort = ({ usd, tokens }, unpriced) => (unpriced && !usd ? `${compact(tokens)} tokens` : `${dollars(usd)}${unpriced ? '+' : ''}`);

/** @param {Use} use */
function limitCard(use) {
  const { name, period, session, resets, liftedUntil, reached } = use;
  const isUnused = period === 'run' && !session;
  const href = session ? stepLink({ of: session }) : listLink({ time: period === 'month' ? 30 : 1 });
  const facts = [liftedUntil && `Lifted until ${inSentence(liftedUntil)}.`, resets && `It starts anew ${inSentence(resets)}.`,
    period === 'run' && (session ? 'The most that a recent run has used.' : 'For each run.'), use.incomplete && 'Some calls could not be counted.'];
  return h('div', `card ${useTone(use)}`,
    h('div', 'card-title', h('strong', '', name), reached && !liftedUntil && period !== 'run' && tag('bad', 'reached'), liftedUntil && tag('warn', 'lifted'),
      isUnused ? h('span', 'end', `at most ${inUnit(use.unit, use.max)}`) : h('a', { class: 'end', href, 'data-stop': '' }, usedOfMax(use))),
    !isUnused && h('progress', { value: String(use.used), max: String(use.max), 'aria-label': name }),
    h('div', 'card-title', h('p', 'facts', facts.filter(Boolean).join(' ')), h('span', 'end', liftedUntil
      ? actionButton('End the lift', 'lift', { target: name, end: 'true' })
      : actionButton('Lift for 1 h', 'lift', { target: name, for: '1h' }, `Let Hermes go past ${name} for an hour?`))));
}

/** @param {Stopped} stop */
const stopRow = ({ at, session, profile, jobName, brake, reason }) =>
  h('a', { class: 'session-row', href: stepLink({ of: session, profile: profile ?? '', at }), 'data-stop': '' },
    h('span', 'title', h('span', 'clip', jobName || session), tag('bad', brake)), h('span', 'time', when(at)), h('span', 'facts wide', reason));

/** @param {Pick<Limits, 'today' | 'month' | 'unpriced' | 'findings'>} limits */
function summary({ today, month, unpriced, findings }) {
  const figure = (/** @type {string} */ name, /** @type {Spent} */ spent, /** @type {number} */ days) => h('div', 'figure', h('dt', '', name),
    h('dd', 'value', h('a', { href: listLink({ time: days }) }, spentInShort(spent, unpriced))),
    h('dd', 'note', `${plural(spent.calls, 'model call')}, ${unpriced && !spent.usd ? 'cost unknown' : `${compact(spent.tokens)} tokens`}`));
  return [
    ...findings.filter(({ check }) => check === 'limits').map((finding) => findingRow(finding)),
    today && month ? h('dl', 'figures two', figure('Today', today, 1), figure('This month', month, 30))
      : empty('No limits are set', h('span', '', h('code', '', 'herma setup'), ' proposes some from the record.')),
  ];
}

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function spendingView(signal) {
  const top = h('div');
  const cards = h('div', 'cards');
  const stops = h('div', 'rows');
  const stopped = h('section', { hidden: '' }, h('h2', 'label', 'Stopped runs'), stops);
  return {
    element: titled('Spending', pauseButton(), top, stopped, cards),
    async refresh() {
      const { limits, stops: all, today, month, unpriced, findings } = await getLimits(signal);
      update(top, { today, month, unpriced, findings }, summary);
      reconcile(cards, limits, (use) => use.name, limitCard);
      reconcile(stops, all, (stop) => stop.at + stop.session + stop.brake, stopRow);
      stopped.hidden = all.length === 0;
    },
  };
}
