// Chooses the view from the address and keeps it current.
import { getGuardStep, getStep, serverSource, sessionLink } from './api.js';
import { showConnection, showState } from './banners.js';
import { approvalsView } from './control/approvals.js';
import { healthView } from './control/checks.js';
import { historyView } from './control/history.js';
import { jobsView } from './control/jobs.js';
import { spendingView } from './control/spending.js';
import { stoppableSession } from './control/stoppable.js';
import { find, h } from './dom.js';
import { setNow } from './format.js';
import { setUpFrame } from './frame.js';
import { Refusal } from './http.js';
import { listenForKeys } from './keys.js';
import { follow } from './live.js';
import { overviewView } from './overview.js';
import { empty } from './parts.js';
import { Places } from './places.js';
import { sessionsView } from './sessions.js';
import { keepSignIn } from './signin.js';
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
    name: ['sessions', 'health', 'jobs', 'spending', 'approvals', 'history', 'step'].includes(name) || (['session', 'guard'].includes(name) && id) ? name : 'overview',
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
 * A view that only leads on to a call.
 * @param {() => Promise<{session: string, seq: number}>} findStep
 * @returns {View}
 */
function stepView(findStep) {
  return {
    element: h('div'),
    async refresh() {
      const { session, seq } = await findStep();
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
  const latest = () => state;
  switch (name) {
    case 'session': return stoppableSession(id, serverSource(id, signal), target, signal);
    case 'guard': return stepView(() => getGuardStep(id, signal));
    case 'step': return stepView(() => getStep(Object.fromEntries(query), signal));
    case 'sessions': return sessionsView(query, signal, latest);
    case 'health': return healthView(signal, latest);
    case 'jobs': return jobsView(id, signal, latest);
    case 'spending': return spendingView(signal);
    case 'approvals': return approvalsView(signal);
    case 'history': return historyView(query.get('path') ?? 'memories', signal, latest);
    default: return overviewView(signal, latest);
  }
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
function keepCurrent({ id, name, view }, signal) {
  follow(name === 'session' ? id : '', signal, {
    async changed(latest) {
      state = latest;
      keepSignIn(latest);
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
  if (!['session', 'guard', 'step'].includes(current.name)) lastList = from;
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
