// The banner of each pause, which every view has.
import { inSentence } from '../format.js';
import { banner } from '../parts.js';
import { actionButton } from './act.js';
/** @import { Mark } from './types.js' */

/** @param {Mark} pause */
export function pauseBanner({ name, since, until }) {
  const [kind, id] = name.split(/\.(.*)/);
  const scope = kind === 'jobs' ? 'job' : 'profile';
  const element = banner('warn', name ? `A pause is set for the ${scope} ${id}.` : 'A pause is set for Hermes.',
    `Since ${inSentence(since)}${until ? `, until ${inSentence(until)}` : ''}.`);
  element.append(actionButton('Resume', 'resume', name ? { [scope]: id } : {}));
  return element;
}
