// Builds the tree that the server made of Markdown. It checks tags and links again, because
// a Source need not be herma's own server.
import { h } from '../dom.js';
/** @import { Child } from '../dom.js' */
/** @import { MarkdownNode } from '../types.js' */

/** @type {(keyof HTMLElementTagNameMap)[]} */
const plainTags = ['p', 'pre', 'code', 'em', 'strong', 'del', 'blockquote', 'ul', 'ol', 'li', 'hr', 'tr', 'th', 'td'];

/**
 * @param {MarkdownNode} node
 * @returns {Child}
 */
function build({ tag, text, href = '', start, align, children = [] }) {
  if (!tag) return text;
  const content = [text, ...children.map(build)];
  if (tag === 'a' && /^(https?:\/\/|mailto:)/.test(href)) return h('a', { href, title: href, rel: 'noreferrer', target: '_blank' }, content);
  if (tag === 'table') return h('div', 'scrolls', h('table', '', content));
  // The page has its own h1 and h2, so a message's headings start below them.
  if (/^h[1-6]$/.test(tag)) return h(tag === 'h1' ? 'h3' : tag === 'h2' ? 'h4' : 'h5', '', content);
  return h(plainTags.find((plain) => plain === tag) ?? 'span', { start: start?.toString(), 'data-align': align }, content);
}

/** @param {MarkdownNode[]} nodes */
export const markdown = (nodes) => h('div', 'prose', nodes.map(build));
