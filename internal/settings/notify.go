package settings

import (
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// Notify says where alerts go. Its addresses may hold secrets, and may name variables as ${NAME}.
type Notify struct {
	To []string
	// Command is a program and its arguments.
	Command   []string
	Heartbeat string
	// Digest is a local time such as 08:00, or empty.
	Digest string
	// Err is a mistake that may have cost a route.
	Err error
}

var (
	notifyKeys = lazy.Regexp(`(?i)\b(notif\w*|to|heartbeat|digest)["']?\s*:`)
	variable   = lazy.Regexp(`\$\{\w+\}|^\$\w+$`)
)

// Expand fills in the variables of an address. It is an error if one is not set.
func Expand(address string, getenv func(string) string) (expanded string, err error) {
	expanded = variable().ReplaceAllStringFunc(address, func(reference string) string {
		name := strings.Trim(reference, "${}")
		value := strings.TrimSpace(getenv(name))
		if value == "" {
			err = fmt.Errorf("the variable %s is not set", name)
		}
		return value
	})
	return expanded, err
}

func (f file) notify(n *yaml.Node, notify *Notify) []error {
	return split(f.fields(n, []field{
		{"to", oneOrListOf(f, &notify.To, f.trimmed)},
		{"command", oneOrListOf(f, &notify.Command, f.trimmed)},
		{"heartbeat", into(&notify.Heartbeat, f.trimmed)},
		{"digest", into(&notify.Digest, f.timeOfDay)},
	}))
}

// oneOrListOf is listOf that also takes a single item without the list.
func oneOrListOf(f file, to *[]string, read func(*yaml.Node) (string, error)) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if n.Kind == yaml.ScalarNode && !isEmpty(n) {
			n = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{n}}
		}
		return listOf(f, to, read)(n)
	}
}

func (f file) trimmed(n *yaml.Node) (string, error) {
	text, err := f.text(n)
	return strings.TrimSpace(text), err
}

func (f file) timeOfDay(n *yaml.Node) (string, error) {
	at, err := time.Parse("15:04", strings.TrimSpace(n.Value))
	if err != nil {
		return "", f.errorf(n, "expected a time of day, such as '08:00'")
	}
	return at.Format("15:04"), nil
}
