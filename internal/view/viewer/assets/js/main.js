// Chooses the view from the address and keeps it current.
import { getGuardStep, serverSource, sessionLink } from './api.js';
import { find, h } from './dom.js';
import { setNow } from './format.js';
import { setUpFrame, showConnection, showState } from './frame.js';
import { Refusal } from './http.js';
import { listenForKeys } from './keys.js';
import { follow } from './live.js';
import { overviewView } from './overview.js';
import { empty } from './parts.js';
import { Places } from './places.js';
import { sessionView } from './session/view.js';
import { sessionsView } from './sessions.js';
/** @import { Place } from './places.js' */
/** @import { State, Target, View } from './types.js' */

const main = find('main');
const places = new Places();
/** @type {Place} */
let current;
let following = new AbortController();
/** @type {State | undefined} */
let state;
let lastList = '#/sessions';
let goingUp = false;

function route() {
  const [path, search] = location.hash.split(/\?(.*)/);
  const [, name, id = '', at] = path.split('/');
  const query = new URLSearchParams(search);
  /** @type {Target | undefined} */
  let target;
  if (at === 'failure') target = { seq: 'failure' };
  else if (/^\d{1,9}$/.test(at)) target = { seq: Number(at), mark: query.get('mark') ?? '' };
  return {
    name: name === 'sessions' || (['session', 'guard'].includes(name) && id) ? name : 'overview',
    id: id.replaceAll('%40', '@'), // the only character of an id that needs escaping
    target,
    query,
  };
}

/** @param {Refusal} refusal */
function refusalPage(refusal) {
  document.title = 'herma';
  return empty(refusal.status === 404 ? 'This session is not in the record' : 'This cannot be shown',
    refusal.status === 404 ? 'It may have been removed, or the link may be from another store.' : refusal.message,
    h('a', { class: 'button', href: '#/sessions' }, 'All sessions'));
}

/**
 * A view that only leads on to the call behind an entry of the guard's log.
 * @param {string} entry
 * @param {AbortSignal} signal
 * @returns {View}
 */
function guardStepView(entry, signal) {
  return {
    element: h('div'),
    async refresh() {
      const { session, seq } = await getGuardStep(entry, signal);
      location.replace(sessionLink(session, seq || undefined));
    },
  };
}

/**
 * @param {ReturnType<typeof route>} address
 * @param {AbortSignal} signal
 * @returns {View}
 */
function makeView({ name, id, target, query }, signal) {
  if (name === 'session') return sessionView(serverSource(id, signal), target, signal);
  if (name === 'guard') return guardStepView(id, signal);
  return name === 'sessions' ? sessionsView(query, signal, () => state) : overviewView(signal, () => state);
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
function keepCurrent({ id, name, view }, signal) {
  follow(name === 'session' ? id : '', signal, {
    async changed(latest) {
      state = latest;
      setNow(latest.now);
      showState(latest);
      showConnection('live');
      if (!view.element.isConnected) main.replaceChildren(view.element);
      try {
        await view.refresh();
      } catch (error) {
        if (!(error instanceof Refusal) || error.status === 401 || signal.aborted) throw error;
        main.replaceChildren(refusalPage(error));
      }
      if (!signal.aborted) main.ariaBusy = 'false';
    },
    lost(tokenRefused) {
      showConnection(tokenRefused ? 'refused' : 'lost');
      view.redraw?.();
      main.ariaBusy = 'false';
    },
  });
}

/**
 * @param {string} from the address that is being left
 * @param {boolean} [toSearch]
 */
function navigate(from, toSearch) {
  const address = route();
  const { name, id, target } = address;
  if (name === 'session' && id === current?.id && target) {
    places.mark(current);
    return current.view.reveal?.(target);
  }
  following.abort();
  following = new AbortController();
  if (current) places.leave(current, from);
  const earlier = places.take(goingUp);
  goingUp = false;
  const end = new AbortController();
  current = earlier ?? places.mark({ name, id, end, view: makeView(address, end.signal) });
  main.replaceChildren(current.view.element);
  main.ariaBusy = 'true';
  if (!earlier) {
    scrollTo(0, 0);
    find(toSearch ? 'main input[type=search]' : 'main').focus({ preventScroll: true });
  }
  earlier?.restore?.();
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.getAttribute('data-view')?.startsWith(name) ? 'page' : null;
  }
  keepCurrent(current, following.signal);
}

setUpFrame();
listenForKeys({
  view: () => current.view,
  up() {
    goingUp = current.name !== 'overview';
    if (goingUp) location.hash = current.name === 'session' ? lastList : '#/';
  },
  search() {
    const from = location.hash;
    history.pushState(null, '', '#/sessions');
    navigate(from, true);
  },
});
addEventListener('hashchange', ({ oldURL }) => {
  const from = new URL(oldURL).hash || '#/';
  if (!['session', 'guard'].includes(current.name)) lastList = from;
  navigate(from);
});
// Following a link to the address already shown fires no event, yet should lead to its event again.
addEventListener('click', ({ target }) => {
  const isHere = target instanceof Element && target.closest('a')?.href === location.href;
  if (current.name === 'session' && isHere && route().target) navigate(location.hash);
});
// Leaving a view cancels its requests, which is no error.
addEventListener('unhandledrejection', (event) => {
  if (event.reason?.name === 'AbortError') event.preventDefault();
});
history.scrollRestoration = 'manual';
navigate('');
