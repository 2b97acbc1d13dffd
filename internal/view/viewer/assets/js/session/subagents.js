// Which subagents a call of delegate_task started. No row says so, but a subagent's first message is its goal.
/** @import { Item, Session } from '../types.js' */

// A call's row may be saved a moment after the call began.
const slackMs = 5000;

/** @param {string} text */
const words = (text) => text.replace(/\\[nrt]/g, ' ').replace(/[^\p{L}\p{N}]+/gu, '');

/**
 * @param {Item} item
 * @param {Session[]} children the oldest first
 */
export function subagentsOf({ tool, ts }, children) {
  if (tool?.name !== 'delegate_task') return [];
  const asked = words(tool.input.map(({ value }) => value).join(' '));
  /** @type {Map<string, number>} */
  const taken = new Map();
  return children.filter(({ relation, startedAt, prompt }) => {
    const goal = words(prompt);
    if (relation !== 'subagent' || goal === '' || Date.parse(startedAt) < Date.parse(ts) - slackMs) return false;
    taken.set(goal, (taken.get(goal) ?? 0) + 1);
    return Number(taken.get(goal)) < asked.split(goal).length; // later calls may repeat the goal
  });
}
