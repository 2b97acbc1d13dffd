// The views that the reader has lately left. They stay as they were, so that Back returns to the same place.
/** @import { View } from './types.js' */

/**
 * @typedef {object} Place
 * @property {string} name
 * @property {string} id
 * @property {View} view
 * @property {AbortController} end ends the view for good
 * @property {string} [key] marks its entries in the browser's history
 * @property {string} [address]
 * @property {() => void} [restore] scrolls and focuses as when it was left
 */

const kept = 5;

export class Places {
  /** @type {Place[]} the latest last */
  #left = [];

  /**
   * Makes the browser's present entry one of this place.
   * @param {Place} place
   */
  mark(place) {
    place.key ??= String(Math.random());
    history.replaceState({ key: place.key }, '');
    return place;
  }

  /**
   * @param {Place} place
   * @param {string} address
   */
  leave(place, address) {
    const { title, activeElement } = document;
    const top = scrollY;
    place.address = address;
    place.restore = () => {
      document.title = title;
      scrollTo(0, top);
      if (activeElement instanceof HTMLElement) activeElement.focus({ preventScroll: true });
    };
    this.#left.push(place);
    if (this.#left.length > kept) this.#left.shift()?.end.abort();
  }

  /**
   * Returns the place that the browser has gone back to, if it is still kept.
   * @param {boolean} byAddress also one that had the present address
   */
  take(byAddress) {
    const index = this.#left.findLastIndex(({ key, address }) => key === history.state?.key || (byAddress && address === location.hash));
    return index < 0 ? undefined : this.mark(this.#left.splice(index, 1)[0]);
  }
}
