// The routes of herma's server, and the addresses of the views.
/** @import { Hits, Overview, Safety, SessionPage, Source, State } from './types.js' */

// Views are told apart after the "#", so the token stays in the address through links and reloads.
const token = new URLSearchParams(location.search).get('token');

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

/** @typedef {Record<string, string | number>} Query */

/** @param {Query} query */
function encode(query) {
  const pairs = Object.entries(query).filter(([, value]) => value !== '');
  return pairs.length ? `?${new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * @template Answer
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
async function get(route, query, signal) {
  const response = await fetch(`api/${route}${encode(query)}`, { signal, headers: { Authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/** @type {(query: Query, signal: AbortSignal) => Promise<State>} */
export const getState = (query, signal) => get('state', query, signal);

/** @type {(signal: AbortSignal) => Promise<Safety>} */
export const getSafety = (signal) => get('safety', {}, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<Overview>} */
export const getOverview = (query, signal) => get('overview', query, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<SessionPage>} */
export const getSessions = (query, signal) => get('sessions', query, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<Hits>} */
export const getHits = (query, signal) => get('search', query, signal);

/** @type {Source['link']} */
export const sessionLink = (id, seq) => `#/session/${encodeURIComponent(id)}${seq === undefined ? '' : `/${seq}`}`;

/** @param {Query} filter */
export const listLink = (filter) => `#/sessions${encode(filter)}`;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Source}
 */
export function serverSource(id, signal) {
  const route = `sessions/${encodeURIComponent(id)}`;
  return {
    detail: () => get(route, {}, signal),
    items: (offset, limit) => get(`${route}/items`, { offset, limit }, signal),
    whole: (index) => get(`${route}/items/${index}`, {}, signal),
    locate: async (seq) => /** @type {{index: number}} */ (await get(`${route}/locate`, { seq }, signal)).index,
    search: (q, superseded) => getHits({ q, session: id }, superseded),
    link: sessionLink,
  };
}
