// The page behind a share's link: one session, kept current by the relay's stream.
import { find, h, update } from '../dom.js';
import { plural, when } from '../format.js';
import { setUpFrame } from '../frame.js';
import { Refusal, ask, encode, transcriptRoutes } from '../http.js';
import { listenForKeys } from '../keys.js';
import { whileVisible } from '../live.js';
import { banner, empty } from '../parts.js';
import { sessionView } from '../session/view.js';
import { messages } from './messages.js';
/** @import { Query } from '../http.js' */
/** @import { ShareInfo, Source } from '../types.js' */

const retryMs = 1500;
const api = `../api/shares/${location.pathname.split('/').at(-1)}`;
const gone = new AbortController();
const { signal } = gone;
const main = find('main');
const notice = h('div');

/** @type {ShareInfo | undefined} */
let info;

/** @type {<Answer>(route: string, query: Query, wanted?: AbortSignal) => Promise<Answer>} */
const get = (route, query, wanted = signal) => ask(`${api}/view${route}${encode(query)}`, { signal: wanted });
const routes = transcriptRoutes(get);
/** @type {Source} */
const source = {
  ...routes,
  detail: async () => ({ ...await routes.detail(), withheld: info?.live }),
  search: (q, wanted, page) => get('/search', { q, ...page }, wanted),
  link: (_, seq) => `#${seq ?? ''}`,
};

const seqInAddress = () => (/^#\d{1,9}$/.test(location.hash) ? Number(location.hash.slice(1)) : undefined);
const view = sessionView(source, seqInAddress(), signal);
const board = messages(`${api}/message`);
view.element.querySelector('.aside > summary')?.after(board.element);

/** @param {boolean} connected */
function showStatus(connected) {
  let words = 'Offline';
  if (connected && info) words = info.live ? `Live · ${plural(info.viewers, 'viewer')}` : 'Finished';
  update(find('#connection'), words, () => [h('span', `connection ${connected ? 'on' : 'off'}`, h('span', '', words))]);
  update(notice, [connected, info?.next], () => [
    !connected && banner('warn', 'The relay is not answering, or has no room for another viewer.', 'This is the last that the page heard. It keeps trying.'),
    info?.next && banner('info', 'The conversation goes on in another log.', h('a', { href: `./${encodeURIComponent(info.next)}` }, 'Follow it')),
  ]);
  update(find('#footer'), info?.expiresAt, (at) => [at && h('p', '', `Link expires: ${when(at)}`),
    h('p', '', 'The relay checks each hash. To check them yourself, download the log and run ', h('code', '', 'herma verify'), ' on it.')]);
}

function showGone() {
  gone.abort();
  document.title = 'herma';
  for (const part of ['#connection', '#banners', '#footer', '#download']) find(part).hidden = true;
  main.replaceChildren(empty('This link no longer works', 'It has expired, or was revoked.'));
  main.ariaBusy = 'false';
}

/** @param {unknown} error */
const failed = (error) => (error instanceof Refusal && error.status === 404 ? showGone() : showStatus(false));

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
    showStatus(true);
    main.ariaBusy = 'false';
  }).catch((error) => {
    failed(error);
    setTimeout(redraw, retryMs);
  });
}

/**
 * Follows the stream until it breaks or the tab is hidden.
 * @param {AbortSignal} visible
 * @returns {Promise<void>}
 */
function listen(visible) {
  const stream = new EventSource(`${api}/stream?events=none`);
  let first = true;
  stream.addEventListener('gone', showGone);
  stream.addEventListener('msg', ({ data }) => board.add(JSON.parse(data)));
  stream.addEventListener('info', ({ data }) => {
    const before = info;
    info = JSON.parse(data);
    if (first || info?.events !== before?.events || info?.live !== before?.live) redraw();
    first = false;
    showStatus(true);
  });
  return new Promise((resolve) => {
    const stop = () => resolve(stream.close());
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
    await routes.detail().then(() => showStatus(false), failed);
    if (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}

setUpFrame();
find('#banners').append(notice);
find('#download').setAttribute('href', `${api}/events.jsonl`);
listenForKeys({ jump: (end) => view.jump?.(end), up() {}, search() {} });
addEventListener('click', ({ target }) => {
  const link = target instanceof Element && target.closest('a');
  if (link && link.pathname === location.pathname && /^#\d+$/.test(link.hash)) view.reveal(Number(link.hash.slice(1)));
});
addEventListener('unhandledrejection', (event) => {
  if (event.reason?.name === 'AbortError') event.preventDefault();
});
history.scrollRestoration = 'manual';
follow();
