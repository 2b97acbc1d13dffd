// Folded parts of a transcript.
import { h } from '../dom.js';
import { icon } from '../icons.js';
/** @import { Child } from '../dom.js' */

/** Remembers what the reader opened, since an item is drawn anew when it changes or scrolls back in. */
export class Folds {
  /** @type {Map<string, boolean>} */
  #chosen = new Map();

  /**
   * @param {{key: string, kind: string, open?: boolean}} fold
   * @param {Child[]} label
   * @param {() => Child[]} content built when it is first shown
   */
  make({ key, kind, open = false }, label, content) {
    const element = h('details', kind, h('summary', { 'data-stop': '' }, icon('chevron'), label));
    const fill = () => {
      if (element.open && element.children.length === 1) element.append(h('div', 'fold-body', content()));
    };
    element.open = this.#chosen.get(key) ?? open;
    element.addEventListener('toggle', () => {
      if (element.open === open) this.#chosen.delete(key);
      else this.#chosen.set(key, element.open);
      fill();
    });
    fill();
    return element;
  }
}
