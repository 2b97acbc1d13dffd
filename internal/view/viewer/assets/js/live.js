// Following the store: one request waits at the server until something changes.
import { getState } from './api.js';
import { Refusal } from './http.js';
/** @import { State } from './types.js' */

const retryMs = 1500;
// The server answers within 20 seconds even without news, so a longer silence means that it hangs.
const silenceMs = 30_000;

/**
 * Browsers allow few connections to one server, so a hidden tab holds none.
 * @param {AbortSignal} signal
 * @returns {Promise<AbortSignal>} ends when the tab is hidden again
 */
export async function whileVisible(signal) {
  if (document.hidden) {
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true, signal }));
  }
  const hidden = new AbortController();
  const visible = AbortSignal.any([signal, hidden.signal]);
  document.addEventListener('visibilitychange', () => hidden.abort(), { signal: visible });
  return visible;
}

/**
 * Calls changed at once and after every change, one call at a time, until the signal ends.
 * @param {string} session the one on screen, if any
 * @param {AbortSignal} signal
 * @param {{changed: (state: State) => Promise<void>, lost: (tokenRefused: boolean) => void}} on
 */
export async function follow(session, signal, on) {
  let after = '';
  let visible = signal;
  while (!signal.aborted) {
    try {
      // The first answer comes at once, so a tab opened in the background is ready when it is shown.
      if (after && (visible === signal || visible.aborted)) visible = await whileVisible(signal);
      const state = await getState({ after, session }, AbortSignal.any([after ? visible : signal, AbortSignal.timeout(silenceMs)]));
      await on.changed(state);
      after = state.stamp;
    } catch (error) {
      if (error instanceof DOMException && error.name === 'AbortError') continue;
      console.error(error);
      after = '';
      on.lost(error instanceof Refusal && error.status === 401);
      await new Promise((resolve) => setTimeout(resolve, retryMs));
    }
  }
}
