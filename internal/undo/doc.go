// Package undo puts back what sessions did to files, and can take that back in turn.
//
// It knows what they did from tracking, and for other calls from the proven edits of the log. It changes a path only if
// the disk holds exactly what the sessions left there, and only to bytes whose hash was recorded. What it replaces is
// kept first, so a killed undo can be finished or taken back.
//
// # What is uncertain
//
// Somebody else may write while a call runs. So a change is uncertain if the call did not name the path, and either ran
// for over 30 seconds or ran beside a call of a session that is not being undone. So is every change of a call during
// which herma was killed, a file that was moved in from a place that is not watched, and a new file too large to keep.
// undo asks about each in a terminal. --only with the path itself confirms one; a folder above it does not.
//
// When a file without a copy is deleted or cut short, its content may live on in an archive or in parts. So the new
// files of that call and of earlier ones are uncertain, as is a file that the call grew by 1 KB or more. The same holds
// for the new files of a call that may have taken files from a place that is not watched. A new folder that holds such
// a file stays whole.
//
// undo also exits 1 if it knows of a write that tracking missed: to an excluded path or into .git, to a path that could
// not be resolved, in a folder that the call closed or that a scan did not get to, or by a call that was not tracked.
// The plan lists these as not reverted.
//
// A read-only folder of the user's is opened for the moment of each change in it. .git is not touched, unless it was
// renamed with its folder, and the plan warns if HEAD has moved. Cron jobs are reverted one by one, and keep their last
// runs. Memories and jobs are written under Hermes's locks.
//
// # Without tracking
//
// Undo reverts the proven edits of one session, each file wholly or not at all. A restored file keeps its present mode,
// a deleted one comes back with mode 0600, and folders stay. A file is left when:
//
//   - an edit of it is unproven, such as a patch of a file that Hermes never saw in full, or saw with a key masked;
//   - the session wrote it without looking first. Hermes does not say whether a file existed, so most new files are
//     left;
//   - an edit removed a line with a secret, which the log holds only redacted. One that only herma redacted, on an
//     untouched line, is no obstacle;
//   - its earlier content would add a redaction marker;
//   - it is a link, is over 64 MB, or its folder is gone.
//
// The plan lists the calls that it cannot revert: shell commands that do more than read or run tests, calls of
// execute_code, memory and skill_manage, and edits with no result. Other tools, such as those of MCP servers, are not
// listed. Subagents, branches and continuations are sessions of their own: the plan names them, and the latest should
// be undone first.
//
// # Paths
//
// A log from a database of the Hermes home gives its absolute paths. Any other needs --dir, and reaches no hidden file
// or folder in it, such as .git or .envrc.
//
// The log does not say whether Hermes worked in a container or over SSH. A file with the same path here is restored
// only if its hash fits, but a deleted one is recreated wherever its folder exists.
//
// # Blame and fork
//
//   - A line has a dash if it was there before, or came from a person, an untracked command or an unproven edit.
//     Unproven edits are listed with their prompts, and "herma why" exits 1.
//   - When a session writes a whole file whose earlier content is unknown, it is the author of every line.
//   - A relative path counts only where a hash ties it to the file. So does a path in an adopted log, if a session
//     recorded here edited the file too.
//   - If a file with a redacted secret changes outside Hermes, its earlier lines can lose their authors.
//
// In a fork, a file is as its last edit up to the event left it, or else as its first later edit found it. It is listed
// as missing if that edit is unproven, an untracked command in between plainly wrote it, it holds a secret, the log has
// only the hashes of a private file, or it lies in a .git folder. A change by a person, or by an untracked script, in
// between cannot be seen. The fork is not the whole project, and has no modes.
//
// # How this is checked
//
// "go test -v ./internal/undo" wrecks projects with random operations, and compares the trees after an undo, a redo and
// a kill. It also runs every session of the test databases, from Hermes 0.9 to 0.20, against the hashes that were
// measured on disk while Hermes ran. None may differ.
package undo
