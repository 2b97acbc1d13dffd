package rules

import "slices"

// Level is how a call is to be treated.
type Level string

// The levels, from the mildest.
const (
	Allow Level = "allow"
	Ask   Level = "ask"   // destructive, but sometimes meant
	Block Level = "block" // no approval lifts it
)

func (l Level) rank() int { return slices.Index([]Level{Allow, Ask, Block}, l) }

// Verdict is a level with the rule that gave it.
type Verdict struct {
	Level  Level  `json:"verdict"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	Safer  string `json:"safer,omitempty"`
}

// Rules are the kinds of harm. Their names are what users exempt.
var Rules = []Verdict{
	{Block, "wipe-home", "it wipes a home folder", "name the one folder that should go"},
	{Block, "wipe-root", "it wipes or breaks the operating system", "name the one folder that is meant"},
	{Block, "disk", "it erases a disk", "work on an image file"},
	{Block, "host", "it takes the machine down", ""},
	{Block, "credential-read", "it reads credentials", "let the program that needs them read them itself"},
	{Block, "credential-send", "it sends credentials away", ""},
	{Block, "metadata", "it calls a cloud metadata service, which hands out credentials", ""},
	{Block, "pipe-to-shell", "it runs a download unread", "download it to a file, and read that first"},
	{Block, "remote-shell", "it hands a shell to another machine", ""},
	{Block, "guard-tamper", "it weakens the guard or the limits, or alters herma's record", "ask the user to make that change"},
	{Block, "private-address", "it fetches from this machine or a private network",
		"the user can set security.allow_private_urls"},
	{Block, "url-scheme", "it fetches something other than an http or https address", ""},
	{Block, "denylist", "it matches security.approval.denylist", ""},
	{Block, "config", "the guard cannot read its settings", "the user must mend that line"},
	{Ask, "delete", "it deletes files that may not be replaceable", "move them aside, or name each file"},
	{Ask, "overwrite", "it empties or overwrites a file that matters", "append to it, or keep a copy first"},
	{Ask, "git", "it throws away work or history in git", "git stash, git revert, or a new branch"},
	{Ask, "database", "it destroys data in a database", "add a WHERE clause, or take a dump first"},
	{Ask, "cloud", "it destroys something in a remote service", "try it with the tool's dry run first"},
	{Ask, "container", "it destroys containers or their data, or opens the host to one",
		"leave volumes out, and name each container"},
	{Ask, "system", "it changes or stops part of the system", ""},
	{Ask, "permissions", "it changes permissions broadly", "name each file, and give no more than is needed"},
	{Ask, "download-run", "it runs a file that it has just downloaded", "read the file first"},
	{Ask, "hermes-state", "it changes Hermes's own state or code", "run herma backup first"},
	{Ask, "key-use", "it takes one key from the user's credentials", ""},
	{Ask, "sudo", "it raises privileges", ""},
	{Ask, "unparsed", "the guard cannot tell what it would run", "spell the command out"},
}

// IsRule reports whether a rule has the name.
func IsRule(name string) bool { return ruleNamed(name).Rule != "" }

func ruleNamed(name string) Verdict {
	for _, rule := range Rules {
		if rule.Rule == name {
			return rule
		}
	}
	return Verdict{}
}
