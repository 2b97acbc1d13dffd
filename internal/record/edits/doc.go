// Package edits works out, from Hermes's tool calls and their results alone, what each edit did to
// a file's bytes.
//
// Its one rule is that it never gives wrong bytes. Where the rows cannot tell, or give any sign
// that the file changed unseen, the edit is reported as unproven. It touches no file.
//
// # When an edit is proven
//
//   - write_file: Hermes's bytes_written fits exactly one form of the content: as given, or with the CRLF or BOM that
//     Hermes keeps.
//   - patch, in both modes: The session, or one that it continues, wrote the file or read all of it, and Hermes's diff
//     fits that content.
//
// Any other edit is counted and shown as unproven, with the reason. herma stops trusting what it knows of a file when:
//
//   - Hermes warns that it changed, or a later read differs;
//   - a command plainly writes it ("sed -i", >, mv, rm);
//   - a script, a formatter or git may have written it, unless Hermes watched the file through that turn and saw
//     nothing;
//   - the conversation rests for more than five minutes.
//
// Hermes 0.13 and older save no working directory, so their paths are as the model wrote them.
//
// # When a hash can be wrong
//
// These leave no sign in Hermes's rows:
//
//   - A file changes outside the patched lines while Hermes is not watching it: between two runs less than five minutes
//     apart, in a remote terminal back end, or under Hermes 0.9.
//   - A V4A patch "adds" a file that exists, was never read, and has CRLF or a BOM.
//   - A file holds exactly three bytes that read_file hides, such as three BELs. They pass for a BOM.
//
// Likewise, if someone makes a file after Hermes found it missing, and Hermes then writes over it, it counts as new.
//
// # Limits
//
// It keeps 32 MB of contents for a session, and reads 16 ancestors of a branch or a continuation. Edits that need more
// are unproven.
package edits
