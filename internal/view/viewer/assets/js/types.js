// The shapes of the JSON that the page reads. docs/api.md describes the routes.

/**
 * @typedef {object} Spend
 * @property {{inputTokens: number, outputTokens: number, cacheReadInputTokens: number, cacheCreationInputTokens: number}} usage
 * @property {number} tokens
 * @property {number | null} costUsd
 * @property {number} unpricedTokens
 */
/** @typedef {Spend & {model: string}} ModelSpend */
/** @typedef {{messages: number, toolCalls: number, commands: number, failures: number, edits: number, unprovenEdits: number, refusedCommands: number}} Counts */
/** @typedef {Counts & Spend & {sessions: number, models: ModelSpend[], apportioned: boolean}} Totals */

/**
 * @typedef {Counts & Spend & {
 *   id: string, title: string, prompt: string, source: string, profile: string, host: string, project: string,
 *   parent: string, relation: string, startedAt: string, lastActiveAt: string, endReason: string,
 *   outcome?: 'replied' | 'pending' | 'interrupted' | 'stopped' | 'failed' | 'no-reply', error?: string,
 *   lost?: boolean, tags?: string[], events: number, filesChanged: number, models: ModelSpend[]}} Session
 */
/** @typedef {{path: string, hash: string, proven: boolean, deleted: boolean, reason?: string, edits: number, seq: number, at: string}} ChangedFile */
/** @typedef {{ok: boolean, events: number, headHash: string, badSeq: number | null, problem?: string}} Verdict */
/**
 * @typedef {Session & {
 *   files: ChangedFile[], children: Session[], childCount: number, parentName: string, revisions: string[],
 *   notes: {at: string, text: string, damaged?: string}[], skipped: Record<string, number>, redactions: Record<string, number>,
 *   verification: Verdict, items: number, digest: string, withheld?: boolean, shared?: boolean, part?: 'start' | 'end'}} Detail
 *   part says that only so much of a long log has been read, and that nothing is verified yet
 *   withheld says that a live share has not sent its totals yet
 */

/** @typedef {{tag?: string, text?: string, href?: string, start?: number, align?: string, children?: MarkdownNode[]}} MarkdownNode */
/** @typedef {{kind: 'added' | 'removed' | 'kept' | 'note', lines: string[], start?: number}} Run */
/** @typedef {{name: string, value: string}} Field */
/**
 * @typedef {{name: string, subject: string, state: 'ok' | 'failed' | 'unanswered', failure?: string, exitCode?: number,
 *   input: Field[], output: Field[], reportedDiff?: Run[], reportedContent?: string}} Tool
 */
/**
 * @typedef {{path: string, verb: string, proven: boolean, reason?: string, withheld?: string, beforeHash?: string, afterHash?: string,
 *   added: number, removed: number, diff?: Run[]}} Edit
 */
/**
 * @typedef {{index: number, seq: number, ts: string, kind: 'user' | 'assistant' | 'summary' | 'tool' | 'edit' | 'damaged',
 *   undone?: boolean, unverified?: boolean, clipped?: boolean, text?: string, body?: MarkdownNode[],
 *   reasoning?: MarkdownNode[], tool?: Tool, edits?: Edit[], subagents?: {id: string, name: string}[]}} Item
 */

/** @typedef {{session: string, name: string, seq: number, ts: string, type: string, parts: [string, string, string]}} Hit */
/** @typedef {{matches: number, atLeast?: boolean}} MatchCount */
/** @typedef {{hits: Hit[], counts: Record<string, MatchCount>, more: boolean, next: number, problems: string[]}} Hits */
/** @typedef {{session?: string, offset?: number}} Page where a search goes on, and in which one session */
/** @typedef {{last: {path: string, created: string, size: number} | null, failure: {at: string, message: string} | null, warning?: string, emptied?: boolean, damaged?: string, points?: Points}} Backup */
/** @typedef {{every: number, count: number, last: {name: string, created: string} | null, currentAt?: string, failure: object | null, proof: {at?: string, failure: object | null}}} Points */
/** @typedef {{stamp: string, now: string, sample: boolean, store: string, homes: string[], problems: string[], backup: Backup | null, backupCurrentAt?: string, health: Health | null, pointTrouble?: string, pointsAreLate?: boolean, signedIn: boolean, pauses: import('./control/types.js').Mark[]}} State */
/** @typedef {{id?: string, check: string, profile: string, severity: string, problem: string, detail?: string, fix: string, since?: string}} Finding */
/** @typedef {{checkedAt: string, profiles: string[], findings: Finding[], muted?: Record<string, string>}} Health */
/** @typedef {{total: number, sessions: Session[], recorded: number, sources: string[], models: string[], profiles: string[], hosts: string[], jobs: Record<string, string>}} SessionPage */
/** @typedef {Totals & {host: string, recorded: number, latest: Session}} Host */
/** @typedef {{live: boolean, viewers: number, events: number, expiresAt: string, next?: string, away?: boolean, fromSharer?: boolean}} ShareInfo */
/**
 * @typedef {object} Overview
 * @property {number} recorded
 * @property {Totals & {since: string, filesChanged: number, files: (ChangedFile & {session: string, host: string})[], active: Session[]}} status
 * @property {Session[]} latest
 * @property {Host[]} hosts
 * @property {Record<string, boolean | undefined>} verified
 * @property {Record<string, number | undefined>} unsent
 * @property {string} zone
 * @property {string[]} days
 * @property {{groups: (Totals & {key: string})[], total: Totals}} daily
 */

/**
 * Where a session view gets everything that it shows.
 * @typedef {object} Source
 * @property {() => Promise<Detail>} detail
 * @property {(offset: number, limit: number) => Promise<{total: number, items: Item[]}>} items
 * @property {(index: number) => Promise<Item>} whole an item without clipping
 * @property {(seq: number) => Promise<number>} locate the index of the item that shows an event
 * @property {(seq: number, isBack: boolean) => Promise<number>} failure the event of the next call that failed, or -1
 * @property {(text: string, signal: AbortSignal, page: Page) => Promise<Hits>} search
 * @property {(id: string, seq?: Target['seq'], mark?: string) => string} link the address of a session, or of a Target in it
 */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => Promise<void>} refresh shows the latest data, leaving alone what has not changed
 * @property {() => void} [redraw] shows the last data again, after the page has lost its connection
 * @property {(end: 'first' | 'last') => void} [jump]
 * @property {(target: Target) => Promise<void>} [reveal]
 * @property {(isBack: boolean) => Promise<void>} [nextFailure]
 */
/** @typedef {{seq: number | 'failure', mark?: string}} Target an event or the first failure, and a text to highlight there */

/**
 * @typedef {object} Safety
 * @property {{stopped: number, flagged: number, entries: {id: string, at: string, session: string, subject: string, part?: string, rule: string, reason: string, outcome: string}[]}} guard
 * @property {{ok: boolean, findings: Finding[]} | null} audit
 */

export {};
