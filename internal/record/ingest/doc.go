// Package ingest brings Hermes databases and agit logs into the store.
//
// It never loses what was recorded: a session that grew extends its log, one that Hermes rewrote
// leaves an earlier revision, and one that Hermes shortened or deleted stays as it is. When nothing
// is new it writes nothing.
//
// Each job has its own type, and they share only the lockedStore:
//   - run imports Hermes's databases, or catches up with them. A sessionImport handles one session of it, and a
//     version is the log that it drafts.
//   - receiver takes in logs that were made elsewhere.
//   - sweeper takes newly learnt secrets out of stored logs.
//   - signer gives logs their rolling signatures.
//
// # What gets no event
//
//   - copy:ROLE: Hermes saved the row again when it compressed or branched. The original is recorded.
//   - role:NAME, part:NAME: A row or a part of a message that the format has no place for, such as session_meta.
//   - field:NAME: A column that is left out (api_content, encrypted reasoning) or unreadable. An absurd timestamp takes
//     the one before it.
//   - empty:assistant: A reply with no text and no call.
//   - missing:tool_call: The call of a result is not in the database. The result is recorded.
//   - invalid-utf8: Such bytes became U+FFFD.
//   - damaged-row: SQLite cannot read the row. The import goes on, reports it and exits 1.
//
// # When Hermes changes a session
//
//   - If it grows, or its title, flags, usage or end change, only the closing cost and session.end events are replaced.
//   - If its rows are saved again unchanged, its parent is pruned, or its directory is filled in later, recorded events
//     stay. So they can differ from those of a fresh import.
//   - If its profile is cloned, it stays one log. If both copies go on, the second becomes ID-2, and totals count what
//     they have in common once.
//   - After /new or a timed reset, the next chat is its successor. Views say so even where the stored log says
//     subagent.
//
// A new row is appended to its log. "herma up" reads only the rows that are new, and keeps the conversions of the eight
// latest sessions in memory; the first row of any other session converts that session once. It also looks at all
// sessions, at least hourly while Hermes writes, and otherwise for at most a three-hundredth of its time. That finds
// rows that were edited in place, and a new title or end of a session that had long been idle. An edit to the same
// length is noticed only by "herma import --recheck".
//
// # Catching up
//
// A command that reads, signs, sends or removes sessions first records what Hermes has added. It says "not caught up
// with Hermes" on stderr where it leaves something as it is:
//
//   - everything, if another herma has been writing for three seconds, or the store is read-only;
//   - everything under verify, since a check must not change what it checks;
//   - a log that is damaged, or was pulled or adopted;
//   - a signed log, unless the command is sign; with rolling signatures, all logs. A new secret is still taken out;
//   - the unrecorded sessions of a database that was never imported whole, or only with --since or --thread.
//
// In a database of over 256 MB a catch-up does not look for rows that were edited in place. From 5,000 sessions on,
// that of a list or a search looks only at the sessions with new rows and the latest ones. import and up look at all.
//
// # Lost turns
//
// After a restore from an older backup, Hermes no longer has the later turns, nor their tokens. The log stays as it is
// until the chat goes on, and then becomes a revision. Lists show those turns as ID@N, marked "LOST TURNS", and totals
// count them once. If they come back in place, the entry goes. If a merge brings them back as ID_restored_…, the entry
// stays, and totals count only what that session adds.
//
// The amount is exact if herma saw the restored database before Hermes used it, as "herma restore" and a running up do.
// Otherwise it is too low by what the chat has spent since. The lost turns of a pulled session are counted only on its
// own machine.
//
// # Signed sessions
//
// A log that "herma sign" has signed is kept as a revision at any change. A rolling signature is renewed when the log
// grows or is redacted under "herma up" with the same key. Otherwise that log is kept as a revision too, which replaces
// the last one if that was rolling and says nothing more.
//
// With rolling signatures, "herma up" signs each log that it writes. It extends only a log that it has signed, and makes
// any other anew if Hermes still has the session, so that it does not sign an edit made to the store. If the SSH agent
// that holds the key fails, recording goes on unsigned, with a warning.
package ingest
