// Buttons that act on Hermes. Each shows what the command of that name printed, and whether it worked.
import { postAction } from '../api.js';
import { button, find, h } from '../dom.js';
import { Refusal } from '../http.js';
import { banner } from '../parts.js';
/** @import { Child } from '../dom.js' */

/** @param {...Child} content */
function show(...content) {
  const dialog = /** @type {HTMLDialogElement} */ (find('#action'));
  dialog.replaceChildren(h('div', '', content));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector('button')?.focus();
}

const closer = (/** @type {string} */ label) => button('button', () => /** @type {HTMLDialogElement} */ (find('#action')).close(), label);

/**
 * @param {string} label
 * @param {string} action
 * @param {Record<string, string>} fields
 */
async function run(label, action, fields) {
  show(h('h2', '', `${label}…`), h('p', 'quiet', 'Waiting for herma.'));
  let result;
  try {
    const { ok, output } = await postAction(action, fields);
    result = [h('h2', ok ? 'result good' : 'result bad', ok ? `${label}: done` : `${label}: not as you wanted`), h('pre', 'printed', output)];
  } catch (error) {
    result = [h('h2', 'result bad', label), error instanceof Refusal
      ? banner('bad', error.message)
      : banner('warn', 'herma did not answer, so this may or may not be done.', 'Health lists what was done.')];
  }
  show(...result, h('div', 'buttons', closer('Close')));
}

/**
 * @param {string} label
 * @param {string} action
 * @param {Record<string, string>} fields
 * @param {string} [question] is asked first
 * @param {string} [subject] is shown with the question, since the dialog may hide it
 */
export function actionButton(label, action, fields, question, subject) {
  const act = () => run(label, action, fields);
  const askFirst = () => show(h('h2', '', question), subject && h('pre', 'printed', subject),
    h('div', 'buttons', closer('Cancel'), button('button primary', act, label)));
  return button({ class: 'button', 'data-action': action }, question ? askFirst : act, label);
}

/** @param {string} session */
export const stopButton = (session) => actionButton('Stop', 'stop', { target: session }, 'End the run in this session, and its subagents, at their next call?');

export const pauseButton = () => actionButton('Pause Hermes', 'pause', {}, 'Refuse every model and tool call until you resume?');
