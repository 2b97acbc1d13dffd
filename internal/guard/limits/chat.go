package limits

import (
	"fmt"
	"slices"
	"strings"
)

// A Message is what followed /herma in a chat. Platform and User are empty if Hermes did not say who sent it.
type Message struct {
	Text     string `json:"text"`
	Platform string `json:"platform"`
	User     string `json:"user"`
}

// An Order tells the plugin to run herma with the Arguments, or else to answer with the Reply.
type Order struct {
	Arguments []string `json:"arguments"`
	Reply     string   `json:"reply"`
	// Owner says that the sender is one of the owners.
	Owner bool `json:"owner"`
}

// A chatCommand is what /herma may run.
type chatCommand struct {
	name, usage string
	// runs are herma's arguments. flags are those that may follow, each with a value unless it is one of chatSwitches.
	runs, flags  []string
	takesOperand bool
	forOwners    bool
}

// inChat tells a command that its output goes to a chat.
const inChat = "--chat"

var (
	chatCommands = []chatCommand{
		{name: "status", runs: []string{"status"}},
		{name: "backup", runs: []string{"backup"}},
		{name: "debug", usage: "[--full]", runs: []string{"debug"}, flags: []string{"--full"}},
		{name: "limits", runs: []string{"limits"}},
		{
			name: "pause", usage: "[--for 1h] [--job NAME]", runs: []string{"pause"}, flags: []string{"--for", "--job"},
			forOwners: true,
		},
		{name: "resume", usage: "[--job NAME]", runs: []string{"resume"}, flags: []string{"--job"}, forOwners: true},
		{name: "stop", usage: "ID", runs: []string{"stop"}, takesOperand: true, forOwners: true},
		{
			name: "lift", usage: "[NAME] [--for 2h]", runs: []string{"limits", "lift"}, flags: []string{"--for", "--end"},
			takesOperand: true, forOwners: true,
		},
		{name: "approvals", usage: "[ID]", runs: []string{"approvals", inChat}, takesOperand: true, forOwners: true},
		{
			name:         "approve",
			usage:        "ID [--always] [--run]",
			runs:         []string{"approve", inChat},
			flags:        []string{"--always", "--run"},
			takesOperand: true,
			forOwners:    true,
		},
		{name: "deny", usage: "ID", runs: []string{"deny"}, takesOperand: true, forOwners: true},
	}
	chatSwitches = []string{"--full", "--end", "--always", "--run"}
)

// Chat decides what becomes of a /herma command.
func (b *Brakes) Chat(m Message) Order {
	order := Order{Owner: b.current().owners.Include(m.Platform, m.User)}
	command, arguments, ok := parseChat(m.Text)
	switch {
	case !ok:
		var usages []string
		for _, c := range chatCommands {
			usages = append(usages, strings.TrimSpace(c.name+" "+c.usage))
		}
		order.Reply = "Nothing was done. Usage: /herma " + strings.Join(usages, " | ")
	case !command.forOwners || order.Owner:
		order.Arguments = arguments
	case m.User == "":
		order.Reply = fmt.Sprintf("Nothing was changed, because herma cannot tell who sent this. Run 'herma %s' in a terminal.",
			strings.TrimSuffix(strings.Join(command.runs, " "), " "+inChat))
	default:
		order.Reply = fmt.Sprintf("Nothing was changed: only an owner may do that. If you are one, add \"%s:%s\" to the list "+
			"under owners in herma's config.yaml.", strings.ToLower(m.Platform), m.User)
	}
	return order
}

// parseChat turns a message into herma's arguments. No text can become a flag that its command does not list.
// A value may have several words, and needs no quotes.
func parseChat(text string) (command chatCommand, arguments []string, ok bool) {
	// Phones turn two hyphens into a dash, and curl quotes.
	plain := strings.NewReplacer("\u2014", "--", "\u2013", "--", `"`, "", "\u201c", "", "\u201d", "")
	words := strings.Fields(plain.Replace(text))
	if len(words) > 1 && strings.EqualFold(words[0]+" "+words[1], "limits lift") {
		words = words[1:]
	}
	i := slices.IndexFunc(chatCommands, func(c chatCommand) bool { return len(words) > 0 && strings.EqualFold(c.name, words[0]) })
	if i < 0 {
		return command, nil, false
	}
	command = chatCommands[i]
	operand, words := untilFlag(words[1:])
	if slices.Contains(command.flags, "--for") && !command.takesOperand && operand != "" { // as in "pause 1h"
		operand, words = "", append([]string{"--for", operand}, words...)
	}
	arguments = slices.Clone(command.runs)
	for len(words) > 0 {
		flag, joined, _ := strings.Cut(words[0], "=")
		flag = strings.ToLower(flag)
		var value string
		value, words = untilFlag(words[1:])
		value = strings.TrimSpace(joined + " " + value)
		if !slices.Contains(command.flags, flag) || slices.Contains(chatSwitches, flag) != (value == "") {
			return command, nil, false
		}
		arguments = append(arguments, strings.TrimSuffix(flag+"="+value, "="))
	}
	if operand != "" {
		arguments = append(arguments, operand)
	}
	return command, arguments, operand == "" || command.takesOperand
}

// untilFlag joins the words before the first that starts with a hyphen, and returns the rest.
func untilFlag(words []string) (joined string, rest []string) {
	end := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") })
	if end < 0 {
		end = len(words)
	}
	return strings.Join(words[:end], " "), words[end:]
}
