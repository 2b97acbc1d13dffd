// Package share publishes a session on a relay, as it grows or once it is finished.
//
// What is sent is the store's own log, so it is redacted as the record is, and never before it
// verifies. A live share holds back the closing costs and end, which are all that a growing session
// replaces. Each share has a ticket on disk, which is all that resuming or revoking it takes.
//
// # When the session changes on the way
//
//   - A rename, a compression in place, an undone turn and rows that are saved anew let the share go on.
//   - A compression into a new session ends it. The new session gets a new link, and revoking the old one revokes both.
//   - If Hermes rewrites rows that were sent, it ends as the earlier revision, and the new log gets a new link.
//   - While the relay cannot be reached, the session is gone or the sharer hangs, viewers see the sharer as away.
//
// A signed log that still holds a secret is refused. One that was recorded elsewhere is refused if it holds one of the
// user's own secrets, and otherwise shared as it is, with a warning if herma would have redacted it.
package share
