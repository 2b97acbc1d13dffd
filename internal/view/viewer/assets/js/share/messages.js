// What viewers write to the sharer. Everyone who is watching sees it.
import { h } from '../dom.js';
import { Refusal, ask } from '../http.js';

const kept = 50;

/** @param {string} url where a message is posted */
export function messages(url) {
  const name = h('input', { name: 'name', placeholder: 'Name', 'aria-label': 'Your name', maxlength: '40', autocomplete: 'nickname' });
  const text = h('input', { name: 'text', placeholder: 'Write to the sharer', 'aria-label': 'Your message', maxlength: '4000', autocomplete: 'off', required: '' });
  const send = h('button', { class: 'button', type: 'submit' }, 'Send');
  const status = h('p', { class: 'quiet', role: 'status' }, 'The sharer and other viewers see this. The agent never does.');
  const list = h('div', { class: 'said', role: 'log' });
  const form = h('form', '', text, name, send);

  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      /** @type {{delivered: boolean}} */
      const { delivered } = await ask(url, { method: 'POST', body: JSON.stringify({ name: name.value, text: text.value }) });
      status.textContent = delivered ? "Sent to the sharer's terminal." : 'Sent, but the sharer is not connected just now.';
      text.value = '';
    } catch (error) {
      status.textContent = error instanceof Refusal && error.status === 429 ? 'Too many messages. Wait a minute.' : 'The message was not sent.';
    }
    send.disabled = false;
  });

  return {
    element: h('section', 'messages', h('h2', 'label', 'Messages'), list, form, status),
    /** @param {{name: string, text: string}} message */
    add(message) {
      list.append(h('p', '', h('strong', '', h('bdi', '', message.name)), ' ', message.text));
      if (list.childElementCount > kept) list.firstElementChild?.remove();
      list.scrollTop = list.scrollHeight;
    },
  };
}
