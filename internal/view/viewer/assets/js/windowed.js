// A list of any length that keeps only the rows near the screen in the document. Spacers of an
// estimated height stand for the rest, so the scroll bar spans the whole list.
import { h, reconcile, stopIn } from './dom.js';

const page = 50;
const maxRows = 3 * page;
const marginPx = 1500; // how far beyond the screen rows are kept ready
const maxHeightPx = 8_000_000; // browsers cap the height of an element

/** @template Row */
export class Windowed {
  #above = h('div', 'spacer');
  #list = h('div', 'rows');
  #below = h('div', 'spacer');
  element = h('div', 'windowed', this.#above, this.#list, this.#below);

  /** @type {Row[]} */
  #rows = [];
  #offset = 0;
  #total = 0;
  #queue = Promise.resolve();
  #filling = false;
  #source;

  /**
   * @param {object} source
   * @param {(offset: number, limit: number) => Promise<{total: number, rows: Row[]}>} source.load
   * @param {(row: Row) => string} source.keyOf
   * @param {(row: Row) => HTMLElement} source.render
   * @param {number} source.rowPx a guess at a row's height
   * @param {AbortSignal} signal
   */
  constructor(source, signal) {
    this.#source = source;
    addEventListener('scroll', () => this.#fillSoon(), { signal, passive: true });
    addEventListener('resize', () => this.#fillSoon(), { signal });
  }

  /** Whether the last row is on screen. */
  get atEnd() {
    return this.#end === this.#total && this.#list.getBoundingClientRect().bottom <= innerHeight + 24;
  }

  /**
   * Loads the rows on show again.
   * @param {boolean} [follow] stay at the end, if that is on screen
   */
  refresh(follow) {
    return this.#inTurn(async () => {
      const offset = this.#offset;
      const { total, rows } = await this.#source.load(offset, this.#rows.length + (this.#end >= this.#total ? page : 0) || page);
      const following = follow && this.atEnd;
      if (offset > 0 && rows.length === 0) return this.#showEnd(total);
      const dropped = following ? Math.max(0, rows.length - maxRows) : 0;
      this.#draw(offset + dropped, rows.slice(dropped, dropped + maxRows), total);
      if (following && !this.atEnd) await this.#showEnd(total);
    });
  }

  /** Starts again from the first row, leaving the page where it is. */
  reset() {
    return this.#inTurn(async () => {
      const { total, rows } = await this.#source.load(0, page);
      this.#draw(0, rows, total);
    });
  }

  /**
   * Scrolls to a row and gives it the focus.
   * @param {number | 'first' | 'last'} where
   * @param {ScrollLogicalPosition} block
   * @returns {Promise<Element | undefined>}
   */
  async show(where, block = 'start') {
    /** @type {Element | undefined} */
    let row;
    await this.#inTurn(async () => {
      if (where === 'last') {
        await this.#showEnd(this.#total);
        row = this.#list.lastElementChild ?? undefined;
      } else {
        row = await this.#loadAround(where === 'first' ? 0 : where);
        if (where === 'first') scrollTo(0, 0);
        else row?.scrollIntoView({ block });
      }
      if (row) stopIn(row)?.focus({ preventScroll: true });
    });
    return row;
  }

  get #end() {
    return this.#offset + this.#rows.length;
  }

  get #rowPx() {
    return Math.min(this.#source.rowPx, maxHeightPx / this.#total);
  }

  /**
   * Each change starts from where the last one left the rows.
   * @param {() => Promise<void>} change
   */
  #inTurn(change) {
    const done = this.#queue.then(change);
    this.#queue = done.catch(() => {}); // the caller hears of the failure
    return done.then(() => this.#fillSoon());
  }

  #fillSoon() {
    if (this.#filling || !this.#wanted()) return;
    this.#filling = true;
    this.#inTurn(async () => {
      try {
        await this.#wanted()?.();
      } finally {
        this.#filling = false;
      }
    });
  }

  /** The load that the scroll position calls for, if any. */
  #wanted() {
    if (!this.#list.checkVisibility()) return undefined;
    const { top, bottom } = this.#list.getBoundingClientRect();
    const before = this.#offset > 0;
    const after = this.#end < this.#total;
    if ((before && top > innerHeight) || (after && bottom < 0)) return () => this.#leap();
    // Rows are added at one end only while the other can spare some, or the two would take turns for ever.
    const spare = (/** @type {number} */ index, /** @type {(box: DOMRect) => boolean} */ far) =>
      this.#rows.length + page <= maxRows || far(this.#list.children[index].getBoundingClientRect());
    if (after && bottom < innerHeight + marginPx && spare(page, (box) => box.top < 0)) return () => this.#extend(this.#end);
    if (before && top > -marginPx && spare(this.#rows.length - page, (box) => box.top > innerHeight + marginPx)) {
      return () => this.#extend(Math.max(0, this.#offset - page));
    }
    return undefined;
  }

  /** @param {number} offset of the rows to add at one end */
  async #extend(offset) {
    const forward = offset >= this.#offset;
    const { total, rows } = await this.#source.load(offset, forward ? page : this.#offset - offset);
    if (rows.length === 0) return this.#showEnd(total);
    const all = forward ? [...this.#rows, ...rows] : [...rows, ...this.#rows];
    const kept = forward ? all.slice(-maxRows) : all.slice(0, maxRows);
    this.#draw(forward ? this.#offset + all.length - kept.length : offset, kept, total);
  }

  /** The screen is wholly inside a spacer: show the rows that this part of it stands for. */
  async #leap() {
    const from = scrollY;
    const below = this.#below.getBoundingClientRect();
    const above = this.#above.getBoundingClientRect();
    const last = below.bottom <= innerHeight + 1;
    const guess = last ? this.#total : below.top < 0 ? this.#end - below.top / this.#rowPx : -above.top / this.#rowPx;
    const index = Math.max(0, Math.min(this.#total - 1, Math.floor(guess)));
    const row = await this.#loadAround(index, () => scrollY === from);
    if (row && last) scrollTo(0, document.documentElement.scrollHeight);
    else if (row && above.top < 0) row.scrollIntoView();
  }

  /**
   * @param {number} index
   * @param {() => boolean} stillWanted
   * @returns {Promise<Element | undefined>}
   */
  async #loadAround(index, stillWanted = () => true) {
    const offset = Math.max(0, index - page);
    const { total, rows } = await this.#source.load(offset, 2 * page);
    if (!stillWanted()) return undefined;
    this.#draw(offset, rows, total);
    return this.#list.children[index - offset];
  }

  /** @param {number} total */
  async #showEnd(total) {
    if (this.#end < total || this.#offset >= total) await this.#loadAround(Math.max(0, total - 1));
    scrollTo(0, document.documentElement.scrollHeight);
  }

  /**
   * Draws rows without moving those that are on screen.
   * @param {number} offset
   * @param {Row[]} rows
   * @param {number} total
   */
  #draw(offset, rows, total) {
    const scrolledInto = this.element.getBoundingClientRect().top < 0;
    const onScreen = [...this.#list.children].map((row) => ({ row, box: row.getBoundingClientRect() }))
      .filter(({ box }) => scrolledInto && box.bottom > 0 && box.top < innerHeight);
    this.#offset = offset;
    this.#rows = rows;
    this.#total = total;
    reconcile(this.#list, rows, this.#source.keyOf, this.#source.render);
    this.#above.style.height = `${Math.round(offset * this.#rowPx)}px`;
    this.#below.style.height = `${Math.round(Math.max(0, total - this.#end) * this.#rowPx)}px`;
    const anchor = onScreen.find(({ row }) => row.isConnected);
    const moved = anchor ? anchor.row.getBoundingClientRect().top - anchor.box.top : 0;
    if (Math.abs(moved) >= 1) scrollBy(0, moved);
  }
}
