// The cron jobs, each with its latest runs.
import { getApprovals, getJobs, sessionLink } from '../api.js';
import { h, reconcile, update } from '../dom.js';
import { cost, inSentence, plural, when } from '../format.js';
import { icon } from '../icons.js';
import { banner, empty, tag, titled } from '../parts.js';
import { actionButton, stopButton } from './act.js';
/** @import { State, View } from '../types.js' */
/** @import { Job, JobRun } from './types.js' */

/** @param {JobRun} run */
function runTone({ outcome, refusedCalls }) {
  if (!['ok', 'running', 'unknown'].includes(outcome)) return 'bad';
  if (refusedCalls > 0) return 'warn';
  return outcome === 'ok' ? 'good' : 'plain';
}

/**
 * Hermes writes every interval in minutes.
 * @param {string} schedule
 */
function inLargeUnits(schedule) {
  const minutes = Number(/^every (\d+)m$/.exec(schedule)?.[1]);
  if (!minutes) return schedule;
  const [amount, unit] = minutes % 1440 === 0 ? [minutes / 1440, 'day'] : minutes % 60 === 0 ? [minutes / 60, 'hour'] : [minutes, 'minute'];
  return `every ${amount === 1 ? unit : plural(amount, unit)}`;
}

/** @param {JobRun} run */
function runRow(run) {
  const { sessions: [session], startedAt, endedAt, error, outcome, refusedCalls } = run;
  const seconds = startedAt && endedAt && Math.round((Date.parse(endedAt) - Date.parse(startedAt)) / 1000);
  return h('a', { class: 'session-row', href: session && sessionLink(session, runTone(run) === 'bad' ? 'failure' : undefined), 'data-stop': session && '' },
    h('span', 'title', tag(runTone(run), outcome), when(startedAt ?? endedAt ?? '')),
    h('span', 'time', [typeof seconds === 'number' && `${seconds} s`, run.tokens > 0 && `${run.costUsd === null ? 'cost ' : ''}${cost(run)}`].filter(Boolean).join(' · ')),
    refusedCalls > 0 && h('span', 'facts wide', `The guard refused ${plural(refusedCalls, 'call')}, so its work may not be done.`),
    error && h('code', 'facts wide', error));
}

/**
 * @param {Job & {isHeld: boolean, waits: boolean}} job
 * @param {Set<string>} opened the jobs whose runs are shown, which outlasts a redraw
 */
function jobCard({ id, name, profile, schedule, state, script, nextAt, runs, isHeld, waits }, opened) {
  const next = state === 'scheduled' && nextAt && `next ${inSentence(nextAt)}`;
  const running = runs.find((run) => run.outcome === 'running')?.sessions[0];
  const earlier = h('details', { open: opened.has(id) ? '' : undefined },
    h('summary', 'quiet small', icon('chevron'), plural(runs.length - 1, 'earlier run'),
      h('span', { class: 'marks', 'aria-hidden': 'true' }, runs.slice(1, 15).reverse().map((run) => h('i', runTone(run))))),
    runs.slice(1).map(runRow));
  earlier.addEventListener('toggle', () => (earlier.open ? opened.add(id) : opened.delete(id)));
  return h('div', 'card',
    h('div', 'card-title', h('strong', '', name || id), state !== 'scheduled' && tag(['overdue', 'error'].includes(state) ? 'bad' : 'plain', state),
      isHeld && tag('warn', 'paused by herma'),
      h('span', 'end buttons', running && stopButton(running),
        !script && !isHeld && ['scheduled', 'overdue'].includes(state) && actionButton('Pause', 'pause', { job: id }, `Refuse the calls of ${name || id} until you resume it?`))),
    h('p', 'facts', [profile !== 'default' && `Profile ${profile}`, inLargeUnits(schedule), script && 'a script', next].filter(Boolean).join(' · ')),
    waits && h('a', { class: 'waits warn', href: '#/approvals', 'data-stop': '' }, 'A call was refused, and waits for your approval'),
    runs.length > 0 ? runRow(runs[0]) : h('p', 'facts', 'It has not run yet.'),
    runs.length > 1 && earlier);
}

/**
 * @param {string} only the id of one job, or empty
 * @param {AbortSignal} signal
 * @param {() => State | undefined} state
 * @returns {View}
 */
export function jobsView(only, signal, state) {
  const note = h('div');
  const cards = h('div', 'cards');
  const opened = new Set([only]);
  return {
    element: titled('Jobs', false, note, cards),
    async refresh() {
      const [{ jobs, problem }, requests] = await Promise.all([getJobs(signal), getApprovals(signal).catch(() => undefined)]);
      const waits = (/** @type {Job} */ job) => requests?.some((r) => r.state === 'waiting' && r.job === job.id && r.profile === job.profile) ?? false;
      const rank = (/** @type {Job} */ job) => (job.id === only ? 0 : job.runs[0] && runTone(job.runs[0]) === 'bad' ? 1 : waits(job) ? 2 : 3);
      const rows = jobs.map((job) => ({ ...job, waits: waits(job), isHeld: state()?.pauses.some(({ name }) => name === `jobs.${job.id}`) ?? false }));
      update(note, [problem, jobs.length, !requests], () => [
        !requests && banner('warn', 'The approvals cannot be read,', 'so a job may wait for one.'),
        problem ? banner('warn', 'Some jobs cannot be read.', problem) : jobs.length === 0 && empty('Hermes has no cron jobs')]);
      reconcile(cards, rows.sort((a, b) => rank(a) - rank(b)), (job) => job.profile + job.id, (job) => jobCard(job, opened));
    },
  };
}
