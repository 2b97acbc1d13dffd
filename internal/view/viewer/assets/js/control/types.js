// The shapes of the JSON behind the views that act. docs/api.md describes the routes.
/** @import { Finding, Spend } from '../types.js' */

/** @typedef {{name: string, since: string, until?: string}} Mark */
/** @typedef {Spend & {outcome: string, error?: string, startedAt?: string, endedAt?: string, sessions: string[], refusedCalls: number}} JobRun */
/** @typedef {{id: string, name: string, profile: string, schedule: string, state: string, script: boolean, nextAt?: string, runs: JobRun[]}} Job */
/**
 * @typedef {{name: string, period: string, unit: string, max: number, used: number, reached: boolean, incomplete: boolean,
 *   liftedUntil?: string, resets?: string, session?: string}} Use
 */
/** @typedef {{calls: number, tokens: number, usd: number}} Spent */
/** @typedef {{at: string, session: string, profile?: string, jobName?: string, brake: string, reason: string}} Stopped */
/** @typedef {{ok: boolean, limits: Use[], today: Spent | null, month: Spent | null, unpriced: boolean, stops: Stopped[], findings: Finding[]}} Limits */
/**
 * @typedef {{id: string, state: string, profile: string, job: string, jobName: string, mayRun: boolean, tool: string, command: string,
 *   clipped: boolean, folder: string, scripts: {path: string, sha256: string}[], reasons: string[], attempts: number, lastAt: string, until?: string}} Approval
 */
/** @typedef {{path: string, change: string, at: string, point: string, before?: string, writers: {session: string, tool: string}[]}} Version */
/** @typedef {{points: number, damaged: string[], changes: number, versions: Version[]}} History */
/** @typedef {{at: string, action: string, fields: Record<string, string>, from: string, forwarded?: string, browser: string, ok: boolean, output: string}} Done */

export {};
