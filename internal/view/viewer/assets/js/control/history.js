// How the memories and the skills have changed from one restore point to the next.
import { getHistory, getHistoryDiff, stepLink } from '../api.js';
import { h, reconcile, update } from '../dom.js';
import { count, plural, when } from '../format.js';
import { icon } from '../icons.js';
import { banner, empty, pathOf, tag, titled } from '../parts.js';
import { diff } from '../session/diff.js';
import { pointsLine } from './points.js';
/** @import { Run, State, View } from '../types.js' */
/** @import { History, Version } from './types.js' */

/** @param {string} word */
const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * Memories and skills are prose, so their lines wrap. Each then needs a sign of its own.
 * @param {Run} run
 */
const lineByLine = (run) => run.lines.map((line, i) => ({ ...run, lines: [line], start: run.start && run.start + i }));

/**
 * @param {Version} version
 * @param {AbortSignal} signal
 */
function versionCard({ path, change, at, point, before, writers }, signal) {
  const changes = h('div');
  const card = h('details', 'card version',
    h('summary', { class: 'card-title', 'data-stop': '' }, icon('chevron'), pathOf(path), tag(change === 'deleted' ? 'bad' : 'plain', change), h('span', 'end facts', when(at))),
    changes,
    h('div', 'buttons', writers.map(({ session, tool }) => h('a', { class: 'button', href: stepLink({ of: session, at, tool }) }, `See the ${tool} call`))),
    writers.length === 0 && h('p', 'facts', 'No tool call accounts for this change. It may be an edit by hand, an undo or a restore.'),
    before && change !== 'added' && h('p', 'facts', 'To go back: ', h('code', '', `herma restore ${before} --only ${quoted(path)} --strategy replace`)));
  card.addEventListener('toggle', async () => {
    if (!card.open || changes.querySelector('.diff')) return;
    try {
      changes.replaceChildren(diff((await getHistoryDiff({ path, point }, signal)).flatMap(lineByLine)));
    } catch (error) {
      changes.replaceChildren(banner('warn', 'The diff cannot be shown.', error instanceof Error && error.message));
    }
  });
  return card;
}

/** @param {Omit<History, 'versions'> & {shown: number}} history */
const notes = ({ points, damaged, changes, shown }) => [
  damaged.length > 0 && banner('warn', `Left out as damaged: ${plural(damaged.length, 'restore point')}.`),
  points === 0 && empty('There are no restore points', h('span', '', h('code', '', 'herma setup'), ' turns them on. Each change then shows here.')),
  points > 0 && changes === 0 && empty('No change yet', 'These files are as in the oldest restore point.'),
  changes > shown && h('p', 'facts', `The latest ${count(shown)} of ${count(changes)} changes are listed.`),
];

/**
 * @param {string} path a folder of memories or of skills
 * @param {AbortSignal} signal
 * @param {() => State | undefined} state
 * @returns {View}
 */
export function historyView(path, signal, state) {
  const folders = h('div', 'buttons');
  const points = h('div');
  const note = h('div');
  const cards = h('div', 'cards');
  /** @type {string | undefined} */
  let readAt;
  return {
    element: titled('History', false, points, folders, note, cards),
    async refresh() {
      const status = state()?.backup?.points;
      update(points, pointsLine(state()), (line) => [h('p', 'facts', line)]);
      update(folders, state()?.health?.profiles ?? ['default'], (profiles) => profiles.flatMap((profile) => ['memories', 'skills'].map((name) => {
        const folder = profile === 'default' ? name : `profiles/${profile}/${name}`;
        return h('a', { class: 'button', href: `#/history?path=${encodeURIComponent(folder)}`, 'aria-current': folder === path ? 'page' : undefined },
          profile === 'default' ? name : `${profile}: ${name}`);
      })));
      // Reading takes a look at every point, so it waits for a new one.
      const latest = `${status?.count} ${status?.last?.name}`;
      if (readAt === latest) return;
      const { versions, ...rest } = await getHistory({ path }, signal);
      readAt = latest;
      update(note, { ...rest, shown: versions.length }, notes);
      reconcile(cards, versions, (version) => version.point + version.path, (version) => versionCard(version, signal));
    },
  };
}
