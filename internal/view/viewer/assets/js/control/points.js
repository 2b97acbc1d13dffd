// What the page says of the restore points.
import { ago, inSentence, plural } from '../format.js';
/** @import { State } from '../types.js' */

/**
 * How far back a restore would go, and whether that is as it should be.
 * @param {State} state
 */
export function lastRestorable({ backup, backupCurrentAt, pointTrouble, pointsAreLate }) {
  const points = backup?.points;
  if (points?.every && points.last) {
    const currentAt = points.currentAt ?? points.last.created;
    const fault = (points.failure && 'the last one failed') || pointTrouble || (points.proof.failure && 'its trial restore failed');
    if (fault) return { value: ago(points.last.created), note: fault, tone: 'bad' };
    return { value: ago(points.last.created), note: pointsAreLate ? 'a newer one is overdue' : `the home was the same ${ago(currentAt)}`, tone: pointsAreLate ? 'warn' : 'good' };
  }
  if (points?.every) return { value: 'None yet', note: points.failure ? 'saving one failed' : 'the first is being saved', tone: points.failure ? 'bad' : 'warn' };
  return { value: 'Off', note: backup?.last ? `the last backup is as of ${ago(backupCurrentAt ?? backup.last.created)}` : 'and there is no backup', tone: 'warn' };
}

/** @param {State | undefined} state */
export function pointsLine(state) {
  const points = state?.backup?.points;
  if (!points?.last) return '';
  const { at, failure } = points.proof;
  const proof = failure ? 'The last trial restore failed.' : at ? `A trial restore worked ${inSentence(at)}.` : 'None has been tried yet.';
  return `${plural(points.count, 'restore point')}, the last from ${inSentence(points.last.created)}. ${proof}`;
}
