// Chooses the view from the address and keeps it current.
import { serverSource } from './api.js';
import { find, h } from './dom.js';
import { setNow } from './format.js';
import { setUpFrame, showConnection, showState } from './frame.js';
import { Refusal } from './http.js';
import { listenForKeys } from './keys.js';
import { follow } from './live.js';
import { overviewView } from './overview.js';
import { empty } from './parts.js';
import { sessionView } from './session/view.js';
import { sessionsView } from './sessions.js';
/** @import { State, View } from './types.js' */

/** @type {{name: string, id: string, view: View & {reveal?: (seq: number) => void}, leave: AbortController}} */
let current;
/** @type {State | undefined} */
let state;
let lastList = '#/sessions';

function route() {
  const [path, query] = location.hash.split(/\?(.*)/);
  const [, name, id = '', seq] = path.split('/');
  return {
    name: name === 'sessions' || (name === 'session' && id) ? name : 'overview',
    id: id.replaceAll('%40', '@'), // the only character of an id that needs escaping
    seq: /^\d{1,9}$/.test(seq) ? Number(seq) : undefined,
    query: new URLSearchParams(query),
  };
}

/** @param {Refusal} refusal */
function refusalPage(refusal) {
  document.title = 'herma';
  return empty(refusal.status === 404 ? 'This session is not in the record' : 'This cannot be shown',
    refusal.status === 404 ? 'It may have been removed, or the link may be from another store.' : refusal.message,
    h('a', { class: 'button', href: '#/sessions' }, 'All sessions'));
}

/** @param {boolean} [toSearch] */
function navigate(toSearch) {
  const { name, id, seq, query } = route();
  if (name === 'session' && id === current?.id && seq !== undefined) return current.view.reveal?.(seq);
  current?.leave.abort();
  const leave = new AbortController();
  const { signal } = leave;
  let view;
  if (name === 'session') view = sessionView(serverSource(id, signal), seq, signal);
  else if (name === 'sessions') view = sessionsView(query, signal, () => state);
  else view = overviewView(signal, () => state);
  current = { name, id, view, leave };

  const main = find('main');
  main.replaceChildren(view.element);
  main.ariaBusy = 'true';
  scrollTo(0, 0);
  find(toSearch ? 'main input[type=search]' : 'main').focus({ preventScroll: true });
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.getAttribute('data-view')?.startsWith(name) ? 'page' : null;
  }
  follow(id, signal, {
    async changed(latest) {
      state = latest;
      setNow(latest.now);
      showState(latest);
      showConnection('live');
      if (!view.element.isConnected) main.replaceChildren(view.element);
      try {
        await view.refresh();
      } catch (error) {
        if (!(error instanceof Refusal) || signal.aborted) throw error;
        main.replaceChildren(refusalPage(error));
      }
      if (!signal.aborted) main.ariaBusy = 'false';
    },
    lost: (tokenRefused) => showConnection(tokenRefused ? 'refused' : 'lost'),
  });
}

setUpFrame();
listenForKeys({
  jump: (end) => current.view.jump?.(end),
  up() {
    if (current.name !== 'overview') location.hash = current.name === 'session' ? lastList : '#/';
  },
  search() {
    history.pushState(null, '', '#/sessions');
    navigate(true);
  },
});
addEventListener('hashchange', ({ oldURL }) => {
  if (current.name !== 'session') lastList = new URL(oldURL).hash || '#/';
  navigate();
});
// Following a link to the address already shown fires no event, yet should lead to its event again.
addEventListener('click', ({ target }) => {
  if (current.name === 'session' && target instanceof Element && target.closest('a')?.href === location.href) navigate();
});
// Leaving a view cancels its requests, which is no error.
addEventListener('unhandledrejection', (event) => {
  if (event.reason?.name === 'AbortError') event.preventDefault();
});
history.scrollRestoration = 'manual';
navigate();
