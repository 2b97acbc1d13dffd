// What the owner's page says around every view: the connection, the banners and the footer.
import { pauseBanner } from './control/pauses.js';
import { find, h, update } from './dom.js';
import { plural, setFollowing, when } from './format.js';
import { banner } from './parts.js';
/** @import { State } from './types.js' */

const problemsShown = 5;

/** @param {'live' | 'lost' | 'refused'} connection */
export function showConnection(connection) {
  setFollowing(connection === 'live');
  update(find('#connection'), connection === 'live', (live) => [h('span', `connection ${live ? 'on' : 'off'}`, h('span', '', live ? 'Live' : 'Offline'))]);
  update(find('#notice'), connection, () => [
    connection === 'lost' && banner('warn', 'herma is not answering.', 'This is the last that the page heard. It keeps trying.'),
    connection === 'refused' && banner('warn', 'This browser is not signed in.', 'Run ', h('code', '', 'herma open'), ' on the machine, and open the address that it prints.'),
  ]);
}

/** @param {State} state */
export function showState({ sample, problems, homes, store, backup, pauses }) {
  update(find('#banners'), { sample, problems, backup: { ...backup, points: null }, pauses }, () => [
    ...pauses.map(pauseBanner),
    backup?.failure && banner('warn', 'The last backup failed.', `${when(backup.failure.at)}: ${backup.failure.message}`),
    backup?.damaged && banner('warn', 'A backup cannot be used.', backup.damaged),
    backup?.warning && banner('warn', backup.emptied ? 'The home may have been emptied:' : 'About the last backup:', backup.warning),
    sample && banner('info', 'This is a sample,', 'recorded from real Hermes with a scripted model. Run ', h('code', '', 'herma setup'), ' for your own.'),
    problems.length > 0 && banner('warn', 'Some of the record cannot be read just now.',
      h('ul', '', problems.slice(0, problemsShown).map((problem) => h('li', '', problem))),
      problems.length > problemsShown && `And ${plural(problems.length - problemsShown, 'more problem')}.`),
  ]);
  update(find('#footer'), { sample, homes, store, last: backup?.last }, () => sample ? [h('p', '', 'The sample is discarded when herma stops.')] : [
    homes.length > 0 && h('p', '', 'Following ', h('code', '', homes.join(', '))),
    h('p', '', 'Recorded in ', h('code', '', store)),
    backup?.last && h('p', '', 'Backed up to ', h('code', '', backup.last.path)),
  ]);
}
