// Asking a server for JSON, and reading a session through it.
/** @import { Source } from './types.js' */

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const isTimeout = (error) => error instanceof DOMException && error.name === 'TimeoutError';

/** @typedef {Record<string, string | number>} Query */

/** @param {Query} query */
export function encode(query) {
  const pairs = Object.entries(query).filter(([, value]) => value !== '');
  return pairs.length ? `?${new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * @template Answer
 * @param {string} url
 * @param {RequestInit} request
 * @returns {Promise<Answer>}
 */
export async function ask(url, request) {
  const response = await fetch(url, request);
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/**
 * The part of a Source that both servers answer alike.
 * @param {<Answer>(route: string, query: Query) => Promise<Answer>} get asks below the session's own address
 * @returns {Omit<Source, 'search' | 'link'>}
 */
export const transcriptRoutes = (get) => ({
  detail: () => get('', {}),
  items: (offset, limit) => get('/items', { offset, limit }),
  whole: (index) => get(`/items/${index}`, {}),
  locate: async (seq) => /** @type {{index: number}} */ (await get('/locate', { seq })).index,
  failure: async (seq, isBack) => /** @type {{seq: number}} */ (await get('/failure', { [isBack ? 'before' : 'after']: seq })).seq,
});
