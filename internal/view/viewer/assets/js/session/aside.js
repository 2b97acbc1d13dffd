// The facts beside a transcript.
import { h, reconcile } from '../dom.js';
import { compact, cost, costNote, count, nameOf, plural, pulledFrom } from '../format.js';
import { fileRow, pathOf, tag } from '../parts.js';
/** @import { Child } from '../dom.js' */
/** @import { Detail, ModelSpend, Source } from '../types.js' */

/** @param {[string, Child][]} pairs */
const definitions = (pairs) => h('dl', 'pairs', pairs.flatMap(([name, value]) => (value ? [h('dt', '', name), h('dd', '', value)] : [])));

/** @param {Record<string, number>} counts */
const tally = (counts) => Object.entries(counts).map(([name, n]) => `${count(n)} ${name}`).join(', ');

/**
 * @param {number} shown
 * @param {number} all
 */
const rest = (shown, all) => all > shown && h('p', 'quiet small', `And ${count(all - shown)} more, which `, h('code', '', 'herma show'), ' lists.');

/** @param {ModelSpend} spend */
function modelUse(spend) {
  const { inputTokens, outputTokens, cacheReadInputTokens, cacheCreationInputTokens } = spend.usage;
  const kinds = Object.entries({ in: inputTokens, out: outputTokens, 'from cache': cacheReadInputTokens, 'to cache': cacheCreationInputTokens });
  return h('div', 'model-use',
    h('span', { class: 'clip', title: spend.model }, spend.model), h('span', 'amount', cost(spend)),
    h('span', 'facts', kinds.filter(([, n]) => n > 0).map(([kind, n]) => `${compact(n)} ${kind}`).join(' · ')),
    spend.costUsd !== null && spend.unpricedTokens > 0 && h('span', 'facts', costNote(spend)));
}

/**
 * @param {HTMLElement} parent
 * @param {Detail} detail
 * @param {Source} source
 */
export function drawAside(parent, detail, source) {
  const { id, project, children, models, revisions, verification, skipped, redactions } = detail;
  const files = detail.files.map((file) => ({
    ...file,
    path: project && file.path.startsWith(`${project}/`) ? file.path.slice(project.length + 1) : file.path,
    unverified: !verification.ok && file.seq >= (verification.badSeq ?? 0),
  }));
  const sections = [
    { title: 'Files changed', data: files, body: () => [
      ...files.map((file) => fileRow(file, source.link(id, file.seq))), rest(files.length, detail.filesChanged)] },
    { title: 'Subagents and branches', data: children, body: () => [
      ...children.map((child) => h('a', { class: 'file-row', href: source.link(child.id) },
        h('span', 'clip', nameOf(child)), tag('plain', child.relation || 'child'))),
      rest(children.length, detail.childCount)] },
    { title: 'Use by model', data: models, body: () => models.map(modelUse) },
    { title: 'Earlier revisions', data: revisions, body: () =>
      revisions.map((revision, i) => h('a', { class: 'file-row', href: source.link(revision) }, `Revision ${i + 1}`)) },
    { title: 'Record', data: [verification, skipped, redactions, project], body: () => [definitions([
      ['Host', pulledFrom(detail)],
      ['Cost', (detail.shared || Boolean(pulledFrom(detail))) && detail.costUsd !== null && 'as its owner priced it when it was sent'],
      ['Source', detail.source],
      ['Profile', detail.profile],
      ['Project', project && pathOf(project)],
      ['Id', h('code', '', id)],
      ['Chain', verification.ok ? `${plural(verification.events, 'event')}, all verified` : h('span', 'failed', 'does not verify')],
      ['Head', verification.ok && h('code', '', verification.headHash)],
      ['Redacted', tally(redactions)],
      ['Skipped', tally(skipped)],
    ])] },
  ];
  reconcile(parent, sections.filter(({ data }) => data.length > 0), ({ title }) => title,
    ({ title, body }) => h('section', '', h('h2', 'label', title), body()));
}
