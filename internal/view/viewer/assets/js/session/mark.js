// Showing a search's match within an opened step.
import { h } from '../dom.js';

const mostMarks = 200;

/**
 * Highlights a text wherever it occurs in an element, and returns the marks.
 * @param {Element} element
 * @param {string} text
 */
function highlight(element, text) {
  const pattern = new RegExp(text.trim().replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replace(/\s+/g, '\\s+'), 'i');
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const marks = [];
  while (marks.length < mostMarks && walker.nextNode()) {
    const node = /** @type {Text} */ (walker.currentNode);
    const match = pattern.exec(node.data);
    if (!match?.[0]) continue;
    const found = node.splitText(match.index);
    found.splitText(match[0].length);
    const mark = h('mark', 'found');
    found.replaceWith(mark);
    mark.append(found);
    marks.push(mark);
    walker.currentNode = found;
  }
  return marks;
}

/**
 * Highlights a match and scrolls to it.
 * @param {Element} row
 * @param {string} text
 * @param {boolean} isInResult whether the match is in what follows the call
 */
export function showMatch(row, text, isInResult) {
  for (const earlier of document.querySelectorAll('mark.found')) earlier.replaceWith(...earlier.childNodes);
  row.normalize();
  const marks = highlight(row, text).filter((mark) => !mark.closest('summary'));
  const call = row.querySelector('.fields');
  (marks.find((mark) => !isInResult || !call?.contains(mark)) ?? marks[0])?.scrollIntoView({ block: 'center' });
}
