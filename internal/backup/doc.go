// Package backup makes archives and restore points of a Hermes home, lists them, thins them, and checks them.
//
// It changes nothing in a home outside backups/, and opens databases read-only. An archive gets its
// name only once it is whole and on the disk. One that lacks something which could not be read is kept,
// is marked partial, and never counts as good. One backup of a home runs at a time, and clears what a
// killed one left behind.
//
// Under herma's own folder each home has backups/PROFILE-HASH/, with state.json, the second link to
// each backup in the home, the daily backups in daily/, those made before updates in updates/, and
// the restore points in points/.
//
// # What stays out
//
// Package homefiles says what each file is. Beyond its table:
//
//   - A file named herma-manifest.json stays out, as does one named like a side file of a database that is not there.
//   - A link out of the home is followed to a profile, and to the settings, the memories, the jobs and the sessions.
//     What lies behind another, such as a linked skills folder, stays out, and "herma status" warns of it.
//   - Hermes's CJK index stays in, since herma cannot build it.
//
// # Databases
//
// A database is copied as it stood at one moment, and the copy is checked.
//
//   - One in WAL mode is read while Hermes goes on writing.
//   - One with the rollback journal, as new ones have from Hermes 0.20, is copied without a lock. The read lock is then
//     taken for at most 0.8 s to copy what changed. If that takes longer, it needs a pass during which nothing is
//     written. After 30 s and at least four tries, the backup is partial.
//   - One with its own function or collation, or in UTF-16, is copied page by page, deleted rows included. It cannot be
//     checked if its indexes need that function or collation.
//   - A damaged index is built anew, with a warning. If it lists more rows than its table holds, the backup is partial.
//   - A database with damaged rows is kept as NAME.damaged, and a WAL that cannot be applied as NAME.damaged.wal. The
//     backup is partial.
//   - One that Hermes has set aside, such as state.db.malformed-backup-…, is copied as a plain file.
//
// # Partial backups
//
// A backup is partial if a file or a folder could not be read, a database was damaged or stayed locked (30 s for
// sessions, 5 s for others), a link to a profile, memories or sessions led nowhere, or the home was being wiped. A few
// files that are deleted while the backup runs are only named. Ten or more count as a wipe, and so does one of the
// settings, memories, jobs or sessions.
//
// The commands backup, verify and restore name what a partial backup lacks, and verify exits with code 1 for it. If
// --output names a file or an S3 key, a partial backup goes beside it, as NAME.partial.tar.zst.
//
// # Thinning
//
// --keep and the daily schedule remove a backup only for a newer one that can stand in for it:
//
//   - Both are of the same home, with the same choice of secrets, sessions, exclusions and public keys. In a folder
//     given with --output they are also from the same machine.
//   - One that has a passphrase is removed only if the new passphrase opens it. Each try takes about a second.
//   - Partial backups are thinned only among themselves.
//   - Every backup that is to stay is read back first. A damaged one does not count.
//   - If the home lost something between two backups, herma warns, and the backups from before stay until you delete
//     them. The warning comes without --keep too. Later backups and "herma status" repeat it until a backup holds what
//     was lost, or is made more than a week after the loss.
//   - The last backup of an earlier herma, which measured less, stays until you delete it. herma says so once.
//
// A loss is:
//
//   - over 3% of the messages, or of the bytes of their text;
//   - over half of the memories, skills, config, .env, SOUL.md, the other files or one folder of them, the recurring
//     jobs, another database or one of its tables;
//   - in state.db, over half of the sessions, their titles, the tool calls, the reasoning, or a table other than
//     Hermes's queues, locks and hosted_room_*;
//   - all of cron/jobs.json, a memory file or a database.
//
// Links and files of 0 bytes count as absent. What goes with the old sessions that Hermes prunes is no loss, and
// neither is a job that runs a set number of times, or the only recurring one. A table or a folder of fewer than ten
// rows or files counts only when it is emptied, and not if it had just one. Each backup is compared with the one before
// it, so a loss in steps below these limits goes unnoticed.
//
// herma cannot read an encrypted backup again, so it notes its last 500 in $HERMA_HOME. It never removes one that is
// not noted there.
//
// # The last good backup
//
// "herma up" tries again half an hour after a failure, or four hours after a partial backup. It reads the last daily
// backup again when its size or time changes, and every hour. One made with --no-sessions, or with an --exclude that
// backup.exclude does not list, is never the last good backup.
//
// # Restore points
//
// In state.db, each point has all new and deleted rows. It also has the flags of every session that changed, so a
// compression or an undo is in it whole or not at all. A session counts as changed if it has new rows, or if it is one
// of the 1,000 newest or was recently used and its own row shows the change. Any other edit of an old row is found by a
// rolling pass, which comes round within an hour, or with each point if those are further apart. Until then the point
// has that row as it was.
//
// The first point after "herma up" starts reads the whole home. None is saved while a restore runs. A large record of
// herma's own goes into a point at most every ten minutes. If objects of the current generation vanish from the bucket,
// a new one starts within an hour. A new passphrase applies from the next generation.
//
// # Other accounts
//
// Run as root, herma gives what it writes into a home to the home's owner. Run as a member of the home's group, it
// gives the group the owner's permissions. Where neither would let the owner use a file, it refuses.
package backup
