// Numbers, money and times in words.
/** @import { Session, Spend } from './types.js' */

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const cents = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const fractions = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', maximumSignificantDigits: 2 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const calendar = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const calendarWithYear = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

let skew = 0;

/**
 * Makes "today" and "active" follow the record's clock rather than the browser's.
 * @param {string} time
 */
export function setNow(time) {
  skew = Date.parse(time) - Date.now();
}

// While the page hears nothing, it calls nothing active.
let following = true;

/** @param {boolean} isSo */
export function setFollowing(isSo) {
  following = isSo;
  document.documentElement.toggleAttribute('data-stale', !isSo);
}

export const isFollowing = () => following;

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/**
 * A small sum keeps its digits, so that it never reads as nothing.
 * @param {number} usd
 */
export const dollars = (usd) => (usd > 0 && usd < 0.01 ? fractions : cents).format(usd);

/**
 * A sum that leaves out unpriced tokens ends in a plus.
 * @param {Spend} spend
 */
export function cost({ costUsd, unpricedTokens }) {
  if (costUsd === null) return 'unknown';
  return dollars(costUsd) + (unpricedTokens > 0 ? '+' : '');
}

/**
 * What a cost leaves out, if anything.
 * @param {Spend} spend
 */
export function costNote({ costUsd, tokens, unpricedTokens }) {
  if (costUsd === null) return tokens > 0 ? 'no price is known' : 'no use is recorded';
  return unpricedTokens > 0 ? `partly priced: ${compact(unpricedTokens)} tokens have no price` : '';
}

/** @param {string} time */
export function when(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime()) || date.getFullYear() <= 1) return '';
  const today = new Date(Date.now() + skew);
  const yesterday = new Date(today.getFullYear(), today.getMonth(), today.getDate() - 1);
  let day = (date.getFullYear() === today.getFullYear() ? calendar : calendarWithYear).format(date);
  if (date.toDateString() === today.toDateString()) day = 'Today';
  if (date.toDateString() === yesterday.toDateString()) day = 'Yesterday';
  return `${day}, ${clock.format(date)}`;
}

/** @param {string} day as 2026-01-31 */
export const dayName = (day) => calendar.format(new Date(`${day}T12:00`));

/** @param {Session} session */
export function duration({ startedAt, lastActiveAt }) {
  const seconds = Math.round((Date.parse(lastActiveAt) - Date.parse(startedAt)) / 1000);
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${seconds} s`;
  if (minutes < 90) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : plural(Math.round(minutes / 1440), 'day');
}

/** @param {Session} session */
export const nameOf = (session) => session.title || session.prompt || '(no messages)';

/**
 * Hermes leaves many sessions open for good, so only a recent row makes one active.
 * @param {Session} session
 */
export const isActive = (session) => following && !session.endReason && !hasDied(session) && Date.now() + skew - Date.parse(session.lastActiveAt) < 120_000;

/**
 * A path's folder, with its last separator, and its name.
 * @param {string} path
 */
export function splitPath(path) {
  const cut = Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1;
  return { folder: path.slice(0, cut), name: path.slice(cut) };
}

/**
 * The machine that a session came from, unless it is this one.
 * @param {{host: string}} session
 */
export const pulledFrom = ({ host }) => host !== 'local' && host;

/** What to call whoever talked to Hermes, who is not the reader of a share. */
export const userName = () => document.documentElement.dataset.user ?? 'You';

/** @param {Session} session */
const hasDied = ({ outcome }) => outcome === 'failed' || outcome === 'no-reply';

/** @param {string} time */
export const inSentence = (time) => when(time).replace('Yesterday', 'yesterday').replace('Today', 'today');

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() + skew - Date.parse(time)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 120) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}
