// What the overview says of the backups.
import { h } from './dom.js';
import { inSentence } from './format.js';
/** @import { State } from './types.js' */

const dayMs = 86_400_000;

/** @param {State | undefined} state */
export function backupFacts(state) {
  if (!state || state.sample) return { text: '', tone: '' };
  if (!state.backup) return { text: 'This herma makes no daily backup.', tone: 'warn' };
  const { last } = state.backup;
  if (!last) return { text: 'There is no good backup yet.', tone: 'warn' };
  const made = inSentence(last.created);
  const currentAt = state.backupCurrentAt ?? last.created;
  const days = Math.floor((Date.parse(state.now) - Date.parse(currentAt)) / dayMs);
  if (days >= 2) return { text: `The last good backup was made ${made}. It may lack the last ${days} days.`, tone: 'warn' };
  if (Date.parse(currentAt) - Date.parse(last.created) > dayMs / 2) {
    return { text: `Backed up ${made}. Nothing had changed when herma last looked, ${inSentence(currentAt)}.`, tone: '' };
  }
  return { text: `Last good backup: ${made}.`, tone: '' };
}

/** @param {ReturnType<typeof backupFacts>} facts */
export const backupLine = ({ text, tone }) => [text && h('p', `backup-line ${tone || 'quiet'}`, text)];
