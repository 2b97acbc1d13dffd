// What viewers write to the sharer. Everyone who is watching sees it.
import { h } from '../dom.js';
import { Refusal, ask, isTimeout } from '../http.js';
/** @import { ShareInfo } from '../types.js' */

const kept = 50;
const answerMs = 10000;
const hints = {
  listening: 'The sharer and other viewers see this. The agent never does.',
  away: 'The sharer is away, and gets messages only if they come back.',
  finished: 'The share is finished, and nobody reads messages any more.',
};

/** @param {string} url where a message is posted */
export function messages(url) {
  const name = h('input', { name: 'name', placeholder: 'Name', 'aria-label': 'Your name', maxlength: '40', autocomplete: 'nickname' });
  const text = h('input', { name: 'text', placeholder: 'Write to the sharer', 'aria-label': 'Your message', maxlength: '4000', autocomplete: 'off', required: '' });
  const send = h('button', { class: 'button', type: 'submit' }, 'Send');
  const status = h('p', { class: 'quiet', role: 'status' }, hints.listening);
  const list = h('div', { class: 'said', role: 'log' });
  const form = h('form', '', text, name, send);
  let hint = hints.listening;

  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      /** @type {{delivered: boolean, waiting: boolean}} */
      const { delivered, waiting } = await ask(url, {
        method: 'POST', body: JSON.stringify({ name: name.value, text: text.value }), signal: AbortSignal.timeout(answerMs),
      });
      if (delivered || waiting) text.value = '';
      if (delivered) status.textContent = "Sent to the sharer's terminal.";
      else status.textContent = `Not delivered. ${waiting ? hints.away : hints.finished}`;
    } catch (error) {
      if (isTimeout(error)) status.textContent = 'The relay is not answering. The message may not have arrived.';
      else status.textContent = error instanceof Refusal && error.status === 429 ? 'Too many messages. Wait a minute.' : 'The message was not sent.';
    }
    send.disabled = false;
  });

  return {
    element: h('section', 'messages', h('h2', 'label', 'Messages'), list, form, status),
    clear: () => list.replaceChildren(),
    /** @param {{name: string, text: string}} message */
    add(message) {
      list.append(h('p', '', h('strong', '', h('bdi', '', message.name)), ' ', message.text));
      if (list.childElementCount > kept) list.firstElementChild?.remove();
      list.scrollTop = list.scrollHeight;
    },
    /** @param {ShareInfo} info */
    follow({ live, away }) {
      const before = hint;
      hint = !away ? hints.listening : live ? hints.away : hints.finished;
      form.hidden = hint === hints.finished;
      if (hint !== before) status.textContent = hint;
    },
  };
}
