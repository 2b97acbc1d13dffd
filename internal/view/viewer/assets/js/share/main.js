// The page behind a share's link: one session, kept current by the relay's stream.
import { find, h, update } from '../dom.js';
import { plural, setFollowing, when } from '../format.js';
import { setUpFrame } from '../frame.js';
import { Refusal, ask, encode, isTimeout, transcriptRoutes } from '../http.js';
import { listenForKeys } from '../keys.js';
import { whileVisible } from '../live.js';
import { banner, empty } from '../parts.js';
import { sessionView } from '../session/view.js';
import { messages } from './messages.js';
/** @import { Query } from '../http.js' */
/** @import { ShareInfo, Source, Target } from '../types.js' */

const retryMs = 1500;
/** The relay beats every five seconds. */
const silentMs = 15000;
const api = `../api/shares/${location.pathname.split('/').at(-1)}`;
const gone = new AbortController();
const { signal } = gone;
const main = find('main');
const onward = h('div');

/** @type {ShareInfo | undefined} */
let info;
let isStreaming = false;

/** @type {<Answer>(route: string, query: Query, wanted?: AbortSignal) => Promise<Answer>} */
const get = (route, query, wanted = signal) => ask(`${api}/view${route}${encode(query)}`, { signal: wanted });
const routes = transcriptRoutes(get);
/** @type {Source} */
const source = {
  ...routes,
  detail: async () => ({ ...await routes.detail(), withheld: info?.live, shared: true }),
  search: (q, wanted, page) => get('/search', { q, ...page }, wanted),
  link: (_, seq, mark = '') => `#${seq ?? ''}${encode({ mark })}`,
};

/**
 * @param {string} hash
 * @returns {Target | undefined}
 */
function targetOf(hash) {
  const [, at, query] = /^#(\d{1,9}|failure)(?:\?(.*))?$/.exec(hash) ?? [];
  return at ? { seq: at === 'failure' ? at : Number(at), mark: new URLSearchParams(query).get('mark') ?? '' } : undefined;
}

const view = sessionView(source, targetOf(location.hash), signal);
const board = messages(`${api}/message`);
const wide = matchMedia('(min-width: 62rem)');
// On a phone the facts beside a session are folded away, and the messages must not be.
const placeBoard = () => (wide.matches ? view.element.querySelector('.aside > summary')?.after(board.element) : view.element.querySelector('.transcript')?.prepend(board.element));
placeBoard();
wide.addEventListener('change', placeBoard);

/** @param {boolean} connected */
function showStatus(connected) {
  const isAway = Boolean(connected && info?.live && info.away);
  const isLive = Boolean(connected && info?.live && !info.away);
  let words = connected && info ? 'Finished' : 'Offline';
  if (isAway) words = 'The sharer is away';
  if (isLive && info) words = `Live · ${plural(info.viewers, 'viewer')}`;
  setFollowing(isLive);
  view.redraw();
  update(find('#connection'), words, () => [h('span', `connection ${isLive ? 'on' : words === 'Finished' ? 'ended' : 'off'}`, h('span', '', words))]);
  update(find('#notice'), [connected, isAway], () => [
    !connected && banner('warn', 'The relay is not answering, or has no room for another viewer.', 'This is the last that the page heard. It keeps trying.'),
    isAway && banner('warn', 'The sharer is away.', 'The session may have gone on. This is all that they sent.'),
  ]);
  update(onward, [info?.next], () => [
    info?.next && banner('info', 'The conversation goes on in another log.', h('a', { href: `./${encodeURIComponent(info.next)}` }, 'Follow it')),
  ]);
  update(find('#footer'), [info?.expiresAt, info?.live], () => [info && h('p', '', `Link expires: ${when(info.expiresAt)}`),
    h('p', '', 'The relay checks each hash. To check them yourself, download the log and run ',
      h('code', '', info?.live ? 'herma verify --unfinished' : 'herma verify'), ' on it.')]);
}

const hasExpired = () => info !== undefined && Date.now() >= Date.parse(info.expiresAt);

/** @param {string} why */
function showGone(why) {
  gone.abort();
  document.title = 'herma';
  for (const part of ['#connection', '#notice', '#banners', '#footer', '#download']) find(part).hidden = true;
  main.replaceChildren(empty('This link no longer works', why));
  main.ariaBusy = 'false';
}

const showRevoked = () => showGone('It has expired, or was revoked.');

/** A sharer that serves its own link may start again, and a phone may have lost its network. */
async function awaitSharer() {
  showGone('It was revoked, or its sharer has stopped. If it comes back, this page opens it again.');
  while (!hasExpired()) {
    await new Promise((resolve) => setTimeout(resolve, 2 * retryMs));
    const answer = await fetch(location.pathname).catch(() => undefined);
    if (answer?.ok) return location.reload();
    if (answer?.status === 404) break;
  }
  showRevoked();
}

/** @param {unknown} error */
function failed(error) {
  if (signal.aborted) return;
  const isServerThere = isTimeout(error) || (error instanceof Refusal && error.status < 502);
  if ((error instanceof Refusal && error.status === 404) || hasExpired()) showRevoked();
  else if (info?.fromSharer && !isServerThere) awaitSharer();
  else showStatus(false);
}

let drawing = Promise.resolve();
let queued = false;

/** Draws the latest state, one drawing at a time. */
function redraw() {
  if (queued) return;
  queued = true;
  drawing = drawing.then(async () => {
    queued = false;
    if (signal.aborted) return;
    if (info?.events === 0) {
      main.replaceChildren(empty('Nothing has been sent yet'));
    } else {
      if (!view.element.isConnected) main.replaceChildren(view.element);
      await view.refresh();
    }
    showStatus(isStreaming);
    main.ariaBusy = 'false';
  }).catch((error) => {
    failed(error);
    setTimeout(redraw, retryMs);
  });
}

/**
 * Follows the stream until it breaks, falls silent, or the tab is hidden.
 * @param {AbortSignal} visible
 * @returns {Promise<void>}
 */
function listen(visible) {
  const stream = new EventSource(`${api}/stream?events=none&messages=kept&beats`);
  let first = true;
  stream.addEventListener('gone', showRevoked);
  stream.addEventListener('open', board.clear);
  stream.addEventListener('msg', ({ data }) => board.add(JSON.parse(data)));
  stream.addEventListener('info', ({ data }) => {
    const before = info;
    info = JSON.parse(data);
    isStreaming = true;
    if (first || info?.events !== before?.events || info?.live !== before?.live) redraw();
    first = false;
    if (info) board.follow(info);
    showStatus(true);
  });
  return new Promise((resolve) => {
    let timer = 0;
    const stop = () => {
      clearTimeout(timer);
      isStreaming = false;
      resolve(stream.close());
    };
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(stop, silentMs);
    };
    heard();
    for (const name of ['beat', 'info']) stream.addEventListener(name, heard);
    stream.addEventListener('error', stop);
    visible.addEventListener('abort', stop);
  });
}

async function follow() {
  while (!signal.aborted) {
    const visible = await whileVisible(signal);
    await listen(visible);
    if (visible.aborted) continue;
    // A stream does not say why it broke.
    await get('', {}, AbortSignal.timeout(2 * retryMs)).then(() => showStatus(false), failed);
    if (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}

setUpFrame();
find('#banners').append(onward);
find('#download').setAttribute('href', `${api}/events.jsonl`);
listenForKeys({ view: () => view, up() {}, search() {} });
addEventListener('click', ({ target }) => {
  const link = target instanceof Element && target.closest('a');
  const wanted = link && link.pathname === location.pathname && targetOf(link.hash);
  if (wanted) view.reveal(wanted);
});
addEventListener('unhandledrejection', (event) => {
  if (event.reason?.name === 'AbortError') event.preventDefault();
});
history.scrollRestoration = 'manual';
follow();
