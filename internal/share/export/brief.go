package export

import (
	"herma/internal/base/words"
	"herma/internal/undo/filehistory"
)

// Brief tells whoever goes on from a fork what was asked, where it stood, and what the fork lacks.
func Brief(fork *filehistory.Fork, plain Plain) string {
	const recentPrompts, recentCommands = 5, 20
	d := &document{plain: plain}
	d.printf("# Fork of session %s at event %d\n\n", d.code(fork.Session), fork.At)
	d.printf("That event's hash is %s. The fork holds only files that the session edits, each as its nearest edit "+
		"shows it and checked against the recorded hash.\n", d.code(string(fork.EventHash)))
	if fork.Project != "" {
		d.printf("`files/` stands for %s.\n", d.code(fork.Project))
	}
	d.printf("Quoted text is from the session's record.\n")
	if len(fork.Prompts) > 0 {
		d.printf("\n## What was asked\n")
	}
	for i, prompt := range fork.Prompts {
		if left := len(fork.Prompts) - recentPrompts; i == 0 || i >= left {
			d.clipped(prompt.Text)
		} else if i == 1 {
			d.printf("\nMessages left out here: %d.\n", left-1)
		}
	}
	if fork.Reply != nil {
		d.printf("\n## What the agent last said, at event %d\n", fork.Reply.Seq)
		d.clipped(fork.Reply.Text)
	}
	if len(fork.Files) > 0 {
		d.printf("\n## Files\n\n")
	}
	for _, f := range fork.Files {
		switch {
		case f.Written != "" && f.Session == fork.Session && f.Seq > fork.At:
			d.printf("- %s, as event %d later found it\n", d.code(f.Written), f.Seq)
		case f.Written != "":
			d.printf("- %s\n", d.code(f.Written))
		case f.Deleted:
			d.printf("- Deleted: %s\n", d.code(f.Path))
		default:
			d.printf("- Missing: %s: %s\n", d.code(f.Path), d.code(f.Reason))
		}
	}
	if n := len(fork.Commands); n > 0 {
		d.printf("\n## Calls that may have changed files unseen\n\n")
		if n > recentCommands {
			d.printf("The last %d of %d:\n\n", recentCommands, n)
		}
		for _, c := range fork.Commands[max(0, n-recentCommands):] {
			d.printf("- Event %d: %s\n", c.Seq, d.code(words.Clip(c.Tool+" "+c.Text, 200)))
		}
	}
	return d.String()
}
