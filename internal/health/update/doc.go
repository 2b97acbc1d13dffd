// Package update checks that a Hermes can be updated, runs Hermes's own updater behind a backup,
// says what that lost, and rolls the home back.
//
// An update serves all the profiles of a root, so this package always works on a root.
//
// Invariants:
//   - The preflight only reads, runs none of Hermes's code and uses no network.
//   - The updater starts only once a verified backup and the record of it are on the disk, in
//     herma's own folder. So a rollback works even if herma was killed and the home is gone.
//   - A rollback is a restore: it keeps what it replaces, and can be undone.
//   - No report quotes a secret or a memory.
//
// # The preflight
//
// Each item starts with the name of a check.
//
//   - hermes and target warn of Docker, Nix or Homebrew, and of a target older than the installed release.
//   - python blocks if it does not start, or the target does not run on it.
//   - sqlite warns of a version with the WAL-reset bug.
//   - disk blocks with less free than half the home's size for the backup, 10 MB in the home, or 200 MB for the code.
//     It warns below twice the home, twice its largest file, or 1 GB.
//   - database blocks if it fails SQLite's quick check.
//   - config blocks if it does not parse, or its version does not suit the target. It warns if there is no version, or
//     a migration.
//   - local-edits blocks an edited file of a pip install, and in git commits that are nowhere else or a config that
//     discards edits. It warns of edits that will be stashed, and of another branch.
//   - plugins blocks if an enabled one imports a module that the target lacks, or the guard's hook is gone. It warns of
//     any other hook that is gone.
//   - cron blocks if jobs.json does not parse. It warns of a job that has no model of its own, works inside Hermes's
//     code, lacks its script, or is due within 15 minutes.
//   - gateway warns if it runs, or a chat has the database open.
//   - backup blocks if a folder cannot be read, or $HERMA_HOME lies in the home. It warns if the last one failed, is
//     over two days old, or does not exist.
//   - links warns of one that leads out of the home to something that the backup does not hold.
//   - last-update blocks if that lost data or did not finish, and was not rolled back.
//
// By number, herma knows 0.9.0, 0.13.0, 0.16.0, 0.19.0 and 0.20.0. Without --to it checks against 0.20.0 or a newer
// installed release, and a Python or a config that does not suit that guess is only a warning. Plugins are checked
// against a folder only, by module and not by function.
//
// # The update
//
// The backup leaves out backups/, checkpoints/, state-snapshots/, debug/, caches and Hermes's code. If one of the first
// three is gone or empty afterwards, that is reported as a loss that a rollback cannot bring back.
//
// It holds what lies behind a linked folder at or under skills, plugins, memories, cron, scripts, hooks, pairing,
// platforms or sessions, and a linked profile. Behind any other link out of the home, herma notes the names of the
// first 10,000 files and reports those that are gone, but cannot bring them back.
//
// Afterwards herma compares each session's messages, each memory, job, key and setting, and every other file, and tries
// the guard's plugin again. Anything lost or damaged fails the update, even a setting that a migration dropped on
// purpose. So does a changed session, job, key, skill, plugin, script or SOUL.md. Changed settings and other files are
// only listed, and the last line then counts them in place of "Nothing was lost". Additions, renewed tokens, a job's
// progress and unedited bundled skills do not count.
//
// A lost pairing or webhook subscription, a file reduced to {}, [] or under half its size, and keys, settings,
// sessions, memories or jobs that were opened to other users also fail it. In state.db so do hidden messages, lost
// usage rows, gaps in the search index, and cleared values such as titles, reasoning and token counts. A value other
// than a message's text or calls that was overwritten rather than cleared is not noticed. Compaction, an undo, a moved
// system prompt, a rebuilt index and Hermes's own pruning of old sessions do not count.
//
// Every other table of every database is compared by its count of rows, by each column's count of values, and by a
// sample of about 5,000 rows from all over it. A row that is gone fails the update. So does a cleared value, a dropped
// column, and a sampled row of which most values differ. While Hermes runs, its own queues, routing and kanban claims
// are left out of that. So are the rows of pruned sessions, and system prompts that no session points to.
//
// herma does not start the new Hermes, so the comparison misses what that does on its first start. The first --rollback
// still brings back whatever is gone by then.
//
// # Rolling back
//
//   - Sessions: Lost ones and lost messages come back, and those made since stay. Cleared values, hidden messages,
//     usage, other tables and the search index are mended in place. If one was both changed and continued, both sides
//     are kept.
//   - Memories, cron jobs, .env: Lost entries come back, and those added since stay. Where the update changed the file,
//     the earlier values win. A job keeps its progress.
//   - config.yaml: Returns byte for byte if the update changed it or it was migrated since. Otherwise only missing
//     settings come back.
//   - A linked folder in the backup: The link returns, and its files return to where it led.
//   - Any other file or database: Returns if the update changed it, or if it is missing or empty. One that changed only
//     later stays, and is listed.
//
// A damaged state.db is set aside whole, with any session made since.
//
// A second --rollback tries only what the first could not bring back, so your later edits stay. It names what has gone
// since the first, which "herma restore BACKUP" brings back, and exits 1 if that includes sessions.
//
// After --force over an update that lost data, --rollback takes back the forced one, names the earlier backup and exits
// 1. Run it again to take back the earlier update. A later update without --force accepts the loss.
package update
