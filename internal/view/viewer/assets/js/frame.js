// What surrounds every view: the theme, the help, the banners and the footer.
import { find, h, update } from './dom.js';
import { plural, setFollowing, when } from './format.js';
import { icon } from './icons.js';
import { banner } from './parts.js';
/** @import { State } from './types.js' */

const problemsShown = 5;
const stateBanners = h('div');

export function setUpFrame() {
  const root = document.documentElement;
  const help = /** @type {HTMLDialogElement} */ (find('#help'));
  root.dataset.theme = localStorage.getItem('theme') ?? '';
  find('#theme').append(icon('contrast'));
  find('#theme').addEventListener('click', () => {
    const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    const other = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
    root.dataset.theme = other === system ? '' : other;
    localStorage.setItem('theme', root.dataset.theme);
  });
  find('#help-button').addEventListener('click', () => help.showModal());
  find('#help-close').addEventListener('click', () => help.close());
  find('#banners').append(stateBanners);
}

/** @param {'live' | 'lost' | 'refused'} connection */
export function showConnection(connection) {
  setFollowing(connection === 'live');
  update(find('#connection'), connection === 'live', (live) => [h('span', `connection ${live ? 'on' : 'off'}`, h('span', '', live ? 'Live' : 'Offline'))]);
  update(find('#notice'), connection, () => [
    connection === 'lost' && banner('warn', 'herma is not answering.', 'This is the last that the page heard. It keeps trying.'),
    connection === 'refused' && banner('warn', 'This address no longer opens the page.', 'herma has restarted: open the address that it printed.'),
  ]);
}

/** @param {State} state */
export function showState({ sample, problems, homes, store, backup }) {
  update(stateBanners, { sample, problems, backup }, () => [
    backup?.failure && banner('warn', 'The last backup failed.', `${when(backup.failure.at)}: ${backup.failure.message}`),
    backup?.damaged && banner('warn', 'A backup cannot be used.', backup.damaged),
    backup?.warning && banner('warn', backup.emptied ? 'The home may have been emptied:' : 'About the last backup:', backup.warning),
    sample && banner('info', 'This is a sample,', 'recorded from real Hermes with a scripted model. Run ', h('code', '', 'herma up'), ' to see your own.'),
    problems.length > 0 && banner('warn', 'Some of the record cannot be read just now.',
      h('ul', '', problems.slice(0, problemsShown).map((problem) => h('li', '', problem))),
      problems.length > problemsShown && `And ${plural(problems.length - problemsShown, 'more problem')}.`),
  ]);
  update(find('#footer'), { sample, homes, store, backup }, () => sample ? [h('p', '', 'The sample is discarded when herma stops.')] : [
    homes.length > 0 && h('p', '', 'Following ', h('code', '', homes.join(', '))),
    h('p', '', 'Recorded in ', h('code', '', store)),
    backup?.last && h('p', '', 'Backed up to ', h('code', '', backup.last.path)),
  ]);
}
