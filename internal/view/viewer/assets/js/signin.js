// Which tokens the page has. That of a run only reads, and stays in the address. The sign-in token is kept in the browser.
/** @import { State } from './types.js' */

let inAddress = new URLSearchParams(location.search).get('token');

const signInToken = () => (inAddress?.startsWith('signin-') ? inAddress : localStorage.getItem('sign-in')) ?? '';

export const tokenHeaders = () => ({ Authorization: `Bearer ${inAddress ?? ''}`, 'Herma-Sign-In': signInToken() });

/**
 * Moves a token that has proved good out of the address. That of the sample must not displace a real one.
 * @param {State} state
 */
export function keepSignIn({ signedIn, sample }) {
  if (!signedIn || sample || !inAddress) return;
  localStorage.setItem('sign-in', signInToken());
  inAddress = null;
  history.replaceState(history.state, '', location.pathname + location.hash);
}
