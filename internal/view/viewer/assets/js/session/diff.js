// A coloured diff. A run of lines is one element, so that a long diff stays light.
import { h } from '../dom.js';
/** @import { Run } from '../types.js' */

const signs = { added: '+', removed: '−', kept: ' ', note: ' ' };

/** @param {Run[]} runs */
export function diff(runs) {
  return h('div', 'diff scrolls', h('div', 'runs', runs.map(({ kind, lines, start }) => h('div', `run ${kind}`,
    h('pre', { class: 'gutter', 'aria-hidden': 'true' }, lines.map((_, i) => `${start ? start + i : ''} ${signs[kind]}`).join('\n')),
    h(kind === 'added' ? 'ins' : kind === 'removed' ? 'del' : 'span', 'lines', `${lines.join('\n')}\n`)))));
}
