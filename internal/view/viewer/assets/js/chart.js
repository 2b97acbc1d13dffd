// Daily use, as bars stacked by model.
import { button, h, update } from './dom.js';
import { compact, cost, dayName, dollars } from './format.js';
/** @import { ModelSpend, Overview, Spend } from './types.js' */

const colours = 6; // the last is shared by all further models

/**
 * @template {string | number} Value
 * @param {string} label
 * @param {[Value, string][]} choices the first is chosen
 * @param {() => void} changed
 */
function switcher(label, choices, changed) {
  let chosen = choices[0][0];
  const buttons = choices.map(([value, text]) => button({ 'aria-pressed': String(value === chosen) }, () => {
    chosen = value;
    buttons.forEach((b, i) => b.setAttribute('aria-pressed', String(choices[i][0] === value)));
    changed();
  }, text));
  return { element: h('div', { class: 'switcher', role: 'group', 'aria-label': label }, buttons), value: () => chosen };
}

/**
 * The first round number that is at least the value, and has a round half.
 * @param {number} value
 */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 1.2, 1.5, 2, 3, 4, 5, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {Pick<Overview, 'days' | 'daily'>} overview
 * @param {boolean} money
 */
function plot({ days, daily }, money) {
  const amount = (/** @type {Spend} */ spend) => (money ? spend.costUsd ?? 0 : spend.tokens);
  const most = Math.max(0, ...daily.groups.map(amount));
  if (most === 0) {
    return [h('p', 'plot-empty quiet', daily.total.tokens === 0 ? `No use is recorded in these ${days.length} days.` : `The cost of these days is ${cost(daily.total)}.`)];
  }
  const top = ceiling(most);
  const rank = (/** @type {ModelSpend} */ m) => daily.total.models.findIndex(({ model }) => model === m.model);
  const colour = (/** @type {ModelSpend} */ m) => `series-${Math.min(rank(m) + 1, colours)}`;
  const entry = (/** @type {ModelSpend} */ m, /** @type {boolean} */ apportioned) =>
    h('li', '', h('i', `swatch ${colour(m)}`), h('span', 'clip', m.model), h('span', 'amount', `${apportioned ? '≈ ' : ''}${money ? cost(m) : compact(m.tokens)}`));
  const labelEvery = Math.ceil(days.length / 7);

  const columns = days.map((day, i) => {
    const group = daily.groups.find(({ key }) => key === day);
    const models = group?.models.toSorted((a, b) => rank(a) - rank(b)) ?? [];
    const stack = h('div', 'stack', models.filter(amount).map((m) => {
      const piece = h('i', colour(m));
      piece.style.flexGrow = String(1000 * amount(m) / amount(group ?? m));
      return piece;
    }));
    stack.style.height = `${group ? 100 * amount(group) / top : 0}%`;
    const words = models.map((m) => `${m.model} ${money ? cost(m) : `${compact(m.tokens)} tokens`}`).join(', ');
    return h('div', { class: `day ${i < days.length / 2 ? 'early' : 'late'}`, role: 'img', tabindex: group && '0', 'aria-label': `${dayName(day)}: ${words || 'no use'}` },
      stack,
      (days.length - 1 - i) % labelEvery === 0 && h('span', 'date', dayName(day)),
      group && h('div', 'tip', h('strong', '', dayName(day)), h('ul', 'legend', models.map((m) => entry(m, group.apportioned)))));
  });
  return [
    h('div', 'plot',
      h('div', { class: 'scale', 'aria-hidden': 'true' }, [top, top / 2, 0].map((n) => h('div', '', h('span', '', n === 0 ? '' : (money ? dollars : compact)(n))))),
      h('div', 'days', columns)),
    h('ul', 'legend', daily.total.models.map((m) => entry(m, daily.total.apportioned))),
  ];
}

/** @param {() => void} periodChanged */
export function chart(periodChanged) {
  const body = h('div');
  const zoneNote = h('span', 'quiet small');
  const period = switcher('Period', [[7, '7 days'], [30, '30'], [90, '90']], periodChanged);
  const measure = switcher('Measure', [['tokens', 'Tokens'], ['cost', 'Cost']], draw);
  /** @type {Pick<Overview, 'days' | 'daily'>} */
  let data;
  function draw() {
    update(body, [data, measure.value()], () => plot(data, measure.value() === 'cost'));
  }
  return {
    element: h('section', 'chart', h('header', '', h('h2', 'label', 'Daily use by model'), zoneNote, measure.element, period.element), body),
    days: period.value,
    /** @param {Overview} overview */
    set({ days, daily, zone }) {
      data = { days, daily };
      zoneNote.textContent = zone.replaceAll('_', ' ');
      draw();
    },
  };
}
