// Package restore brings a backup into a Hermes home, and takes it out again.
//
// A restore has four phases. It unpacks and verifies the whole archive in a private folder. It
// plans, and only reads the home. It copies whatever it will replace, and writes a journal. Only
// then does it write to the home.
//
// Invariants:
//   - Nothing in the home is replaced before a copy of it and the journal are on the disk.
//   - A file changes by one rename and a session by one transaction, so each is old or new after a
//     crash. Running the restore again finishes it, and Undo takes both runs back.
//   - All new files are written beside their places before the first is renamed, so a full disk
//     stops a restore that has replaced nothing.
//   - A link that leads out of the home is followed only for Hermes's own settings and sessions,
//     for a profile, and where a rollback names it.
//   - An entry that cannot be restored costs only itself, and is named.
//   - herma's own folder is only added to.
//   - Restoring twice changes nothing.
//
// # Merging
//
//   - config.yaml: Missing settings are added with their comments. Your values win, and a list counts as one value.
//     Where the two sides name different providers, one's key or URL is not added to the other.
//   - .env: Missing variables are added as whole lines. Your values win.
//   - MEMORY.md, USER.md: Missing entries are appended. herma says so if the result is over Hermes's limit.
//   - cron/jobs.json: Missing jobs are added, by id. They also run on the old machine until you pause them there.
//   - state.db, sessions.db: By session. One whose title is taken gets " (restored)".
//   - Any other file or database, and a text file above that is over 16 MiB in the backup: The newer one wins whole,
//     and the report says so: pairings and kanban boards are not merged. An empty file or database gives way, and so do
//     an unedited bundled skill and Hermes 0.19's stock SOUL.md.
//
// A damaged config.yaml, jobs.json or state.db in the home stops a merge. In a profile, only that file is left out of
// the merge. "--only state.db --strategy replace" sets it aside for the backup's. A state.db with no table of sessions
// or messages, which a gateway leaves when its home is wiped, gives way by itself.
//
// The two databases may come from different releases, from Hermes 0.9 on. The home's schema stays as it is, and the
// report names the columns that it has no place for. A schema from before /undo shows rewound messages again.
//
// # Blanked secrets
//
// A blanked secret takes the value that the home has for it, under any strategy, in comments too. The exception is a
// key for another server: where replace changes a provider, a URL or an X_BASE_URL, your key is not sent there. It is
// listed as missing, and --undo brings it back. Where a value with a secret inside differs in more than the secret,
// such as a database's address, yours stays and the report says so.
//
// If the home has no value, a secret in .env arrives commented out, because an empty variable would override your
// shell's. In config.yaml it arrives empty, or as [REDACTED:NAME] inside a longer value. Any other file with blanked
// secrets goes in only if the home lacks it. The report lists the secrets that are still missing. Merging a backup that
// has them fills them in, except inside cron jobs and in lists that you have changed.
//
// # Paths and profiles
//
// A zip does not record the old home. herma takes the /home/NAME, /Users/NAME or /root that the settings put .hermes
// in, or else the only one that they name and that is missing here.
//
// No entry lands outside the home. Where a link in the home leads out of it, only config.yaml, .env, SOUL.md, the two
// memory files, jobs.json and state.db are written through it, and the link stays. So is all of a profile that is a
// link; if the link is gone, the profile comes back as a folder. Other files behind such a link are named and left out,
// as is a zip's _external folder.
//
// With --profile work, the backup of a root gives its profiles/work alone; or, if it has no profiles, the root's files
// go into work.
//
// # The search index
//
// A database of up to 2 MiB, or from Hermes 0.9, gets its search index before it is put in place, and any other gets it
// afterwards. A backup made with --keep-index needs no new index.
package restore
