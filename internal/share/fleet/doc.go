// Package fleet moves sessions between stores, through a bucket or a relay.
//
// A log is verified before it is sent and again before it is stored, and only what the other side
// lacks crosses the network. Each machine writes under its own host name alone, so any number can
// push at once. Whatever a remote says is untrusted: no name of its choosing becomes a path.
//
// # Pulling
//
// The status of a pulled log is:
//
//   - pulled, if it is new or differs from another host's copy. If another session has its id, it becomes ID-2;
//   - extended, if it goes on from the stored one, or brings a signature;
//   - revised, if it does so but comes from another host or would drop a signature, if its host rewrote it, or if the
//     stored one is damaged. The stored one is kept as a revision;
//   - kept, if it holds less than the stored one or is recorded on this machine. An earlier version that a push kept
//     becomes a revision;
//   - removed, if it was removed here. It is left out.
//
// # Pushing
//
// A push compares the log with the remote's version, secrets aside.
//
//   - A version that is the beginning of the log is replaced.
//   - One that has all of the log and more, as after a restore of this machine, stays, and nothing is pushed.
//   - One with other events is kept beside the log. Later pushes take new secrets out of both.
//   - If one cannot be read and may have other events, the push fails and changes nothing.
//
// A puller lists the remote in each round. A pusher connects when something is new, and every ten minutes to replace
// what the remote has lost. A host is silent when four reports in a row are missing, or after 26 hours if it pushes by
// single commands. That goes by the puller's clock, and only while its pulls work.
//
// # The bucket
//
//   - heads/HOST/ID.START.SERIAL.STAMP.json: version (1), label, bodyEvents, notes (a count), and parts, each with
//     sha256 and bytes.
//   - parts/HOST/ID.START/SHA256.jsonl: Up to 8 MB of the log. The parts, in order, are events.jsonl.
//   - health/HOST.json: The host's pulse. Keys that are limited to a host's own objects need this one too.
//
// START is a hash of Hermes's id and the start time, STAMP is a hash of the label, and the highest SERIAL counts. A
// label has version (1), meta (the text of meta.json), profile, money (usd, tokens, byOwner) and, after a rename, host.
// A push writes parts, then the head, and then deletes what they replace, so it needs to list, get, put and delete.
// After 64 small parts in a row it sends them once more as one. A push also keeps a signed version if the log that
// replaces it lacks that signature. If a manifest is missing or damaged and the parts hold events that the local log
// lacks, the push of that session fails and deletes nothing.
//
// A version that a push keeps is stored like a session of its own. Its START begins with 000000, and its label has the
// field "earlier".
package fleet
