// The banner of each pause, which every view has.
import { getJobs } from '../api.js';
import { h } from '../dom.js';
import { inSentence } from '../format.js';
import { banner } from '../parts.js';
import { actionButton } from './act.js';
/** @import { Mark } from './types.js' */

/**
 * A pause knows its job by the id, which stays in the banner if the name cannot be had.
 * @param {HTMLElement} element
 * @param {string} id
 */
async function nameJob(element, id) {
  const answer = await getJobs(AbortSignal.timeout(30_000)).catch(() => undefined);
  const name = answer?.jobs.find((job) => job.id === id)?.name;
  if (name) element.querySelector('strong')?.replaceWith(h('strong', '', `A pause is set for the job ${name}.`));
}

/** @param {Mark} pause */
export function pauseBanner({ name, since, until }) {
  const [kind, id] = name.split(/\.(.*)/);
  const scope = kind === 'jobs' ? 'job' : 'profile';
  const element = banner('warn', name ? `A pause is set for the ${scope} ${id}.` : 'A pause is set for Hermes.',
    `Since ${inSentence(since)}${until ? `, until ${inSentence(until)}` : ''}.`);
  if (scope === 'job') nameJob(element, id);
  element.append(actionButton('Resume', 'resume', name ? { [scope]: id } : {}));
  return element;
}
