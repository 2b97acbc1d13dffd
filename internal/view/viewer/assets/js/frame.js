// What surrounds every view, on a shared page too: the theme and the help.
import { find } from './dom.js';
import { icon } from './icons.js';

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
}
