// A tool call with its result and its edits.
import { h } from '../dom.js';
import { count, when } from '../format.js';
import { icon } from '../icons.js';
import { pathOf, proof, tag } from '../parts.js';
import { diff } from './diff.js';
/** @import { Child } from '../dom.js' */
/** @import { Edit, Field, Item, Tool } from '../types.js' */
/** @import { Folds } from './folds.js' */

// A diff of up to this many lines starts unfolded.
const shortDiff = 14;

/**
 * @param {string} title
 * @param {Field[]} fields
 */
function fieldList(title, fields) {
  const isBlock = (/** @type {Field} */ { name, value }) => !name || value.length > 70 || value.includes('\n');
  return h('section', 'fields', h('h3', 'label', title), fields.length === 0 && h('p', 'quiet small', 'Empty'),
    fields.map((field) => h('div', isBlock(field) ? 'field block' : 'field',
      field.name && h('span', 'field-name', field.name), h('pre', isBlock(field) ? 'output' : '', field.value))));
}

/**
 * @param {Item} item
 * @param {Tool} tool
 * @param {Folds} folds
 * @param {() => Child} more
 */
function call(item, tool, folds, more) {
  const marks = /** @type {const} */ ({ ok: 'check', failed: 'cross', unanswered: 'dots' });
  return folds.make({ key: `${item.seq} call`, kind: 'call' }, [
    h('span', 'state', icon(marks[tool.state])),
    h('span', 'tool-name', tool.name),
    h('span', 'subject clip', tool.subject),
    tool.state === 'failed' && tag('bad', tool.exitCode ? `failed · exit ${tool.exitCode}` : 'failed'),
    tool.state === 'unanswered' && tag('plain', 'no result'),
    tool.failure && h('span', 'failure clip', tool.failure),
  ], () => [
    fieldList('Call', tool.input),
    tool.state === 'unanswered' ? h('p', 'quiet small', 'No result is recorded. The call may still be running, or was interrupted.') : fieldList('Result', tool.output),
    more(),
    h('p', 'quiet small', `Event ${item.seq} · ${when(item.ts)}`),
  ]);
}

/**
 * @param {Item} item
 * @param {Edit} edit
 * @param {number} position among the item's edits
 * @param {Folds} folds
 * @param {() => Child} more
 */
function editRow(item, edit, position, folds, more) {
  const { reportedDiff, reportedContent } = item.tool ?? {};
  const lines = edit.diff?.reduce((sum, run) => sum + run.lines.length, 0) ?? 0;
  const hash = (/** @type {string} */ name, /** @type {string | undefined} */ value) => value && h('p', 'full-hash', h('span', '', name), h('code', '', value));
  return folds.make({ key: `${item.seq} edit ${position}`, kind: `edit ${edit.proven ? 'proven' : 'unproven'}`, open: lines > 0 && lines <= shortDiff }, [
    h('span', 'verb', edit.verb),
    pathOf(edit.path),
    h('span', 'size', edit.added > 0 && h('ins', '', `+${count(edit.added)}`), edit.removed > 0 && h('del', '', `−${count(edit.removed)}`)),
    proof({ ...edit, hash: edit.afterHash, unverified: item.unverified }),
  ], () => edit.proven ? [
    edit.withheld && h('p', 'quiet small', edit.withheld), edit.diff && diff(edit.diff), more(), h('div', 'hashes', hash('SHA-256 before', edit.beforeHash), hash('SHA-256 after', edit.afterHash)),
  ] : [
    h('p', 'reason', h('strong', '', 'The log cannot prove this edit: '), edit.reason,
      reportedDiff && h('span', '', 'Below is Hermes’s own diff of the call.'),
      reportedContent && h('span', '', 'Below is the content that Hermes was asked to write.')),
    reportedDiff && diff(reportedDiff),
    reportedContent && h('pre', 'output', reportedContent),
    more(),
  ]);
}

/**
 * @param {Item} item
 * @param {Folds} folds
 * @param {() => Child} more
 */
export function toolCard(item, folds, more) {
  return h('div', `card ${item.tool?.state ?? ''}`,
    item.tool && call(item, item.tool, folds, more),
    item.edits?.map((edit, position) => editRow(item, edit, position, folds, more)));
}
