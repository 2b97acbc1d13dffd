// The routes of herma's server, and the addresses of the views.
import { isActive } from './format.js';
import { ask, encode, transcriptRoutes } from './http.js';
import { tokenHeaders } from './signin.js';
/** @import { Approval, Done, History, Job, Limits } from './control/types.js' */
/** @import { Query } from './http.js' */
/** @import { Hits, Overview, Run, Safety, SessionPage, Source, State } from './types.js' */

/** @type {<Answer>(route: string, query: Query, signal: AbortSignal) => Promise<Answer>} */
const get = (route, query, signal) => ask(`api/${route}${encode(query)}`, { signal, headers: tokenHeaders() });

/**
 * The page's own policy is to name no origin, which an action must.
 * @type {(action: string, fields: Record<string, string>) => Promise<Done>}
 */
export const postAction = (action, fields) =>
  ask(`api/actions/${action}`, { method: 'POST', headers: tokenHeaders(), body: JSON.stringify(fields), referrerPolicy: 'strict-origin' });

/** @type {(signal: AbortSignal) => Promise<Done[]>} */
export const getActions = (signal) => get('actions', {}, signal);

/** @type {(signal: AbortSignal) => Promise<{jobs: Job[], problem?: string}>} */
export const getJobs = (signal) => get('jobs', {}, signal);

/** @type {(signal: AbortSignal) => Promise<Limits>} */
export const getLimits = (signal) => get('limits', {}, signal);

/** @type {(signal: AbortSignal) => Promise<Approval[]>} */
export const getApprovals = (signal) => get('approvals', {}, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<History>} */
export const getHistory = (query, signal) => get('history', query, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<Run[]>} */
export const getHistoryDiff = (query, signal) => get('history/diff', query, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<{session: string, seq: number}>} */
export const getStep = (query, signal) => get('step', query, signal);

/** @param {Query} query names Hermes's session or job as "of", and may give a profile, a time and a tool */
export const stepLink = (query) => `#/step${encode(query)}`;

/** @type {(query: Query, signal: AbortSignal) => Promise<State>} */
export const getState = (query, signal) => get('state', query, signal);

/** @type {(signal: AbortSignal) => Promise<Safety>} */
export const getSafety = (signal) => get('safety', {}, signal);

/** @type {(entry: string, signal: AbortSignal) => Promise<{session: string, seq: number}>} */
export const getGuardStep = (entry, signal) => get(`safety/${encodeURIComponent(entry)}`, {}, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<Overview>} */
export const getOverview = (query, signal) => get('overview', query, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<SessionPage>} */
export const getSessions = (query, signal) => get('sessions', query, signal);

/** @type {(query: Query, signal: AbortSignal) => Promise<Hits>} */
export const getHits = (query, signal) => get('search', query, signal);

/** @type {Source['link']} */
export const sessionLink = (id, seq, mark = '') => `#/session/${encodeURIComponent(id)}${seq === undefined ? '' : `/${seq}`}${encode({ mark })}`;

/** @param {Query} filter */
export const listLink = (filter) => `#/sessions${encode(filter)}`;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Source}
 */
export function serverSource(id, signal) {
  // Of a long log the server gives this part first. An event can be located only in the whole.
  let peek = 'start';
  const routes = transcriptRoutes((route, query) => get(`sessions/${encodeURIComponent(id)}${route}`, { ...query, peek }, signal));
  const { locate, failure } = transcriptRoutes((route, query) => get(`sessions/${encodeURIComponent(id)}${route}`, query, signal));
  return {
    ...routes,
    async detail() {
      const detail = await routes.detail();
      if (detail.part !== 'start' || !isActive(detail)) return detail;
      peek = 'end';
      return routes.detail();
    },
    locate,
    failure,
    search: (q, superseded, page) => getHits({ q, session: id, ...page }, superseded),
    link: sessionLink,
  };
}
