package notify

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"time"
	"unicode"

	"herma/internal/base/finding"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/record/summary"
)

const (
	alertVersion = 1
	// longestText is a little less than the 4,096 bytes that ntfy and Telegram take.
	longestText = 3500
	// mostListed bounds each list of an alert.
	mostListed = 50
)

// A Kind is why an alert is sent.
type Kind string

// The kinds.
const (
	News    Kind = "alert"
	Summary Kind = "summary" // of the open problems, to a route that is new
	Digest  Kind = "digest"
	Test    Kind = "test"
)

// An Alert is one message. Its JSON is a contract: web hooks and commands get it.
type Alert struct {
	Version int       `json:"version"`
	ID      string    `json:"id"` // the same in each retry
	Kind    Kind      `json:"kind"`
	At      time.Time `json:"at"`
	Host    string    `json:"host"`
	// Severity is that of its gravest problem, or note.
	Severity finding.Severity `json:"severity"`
	Title    string           `json:"title"`
	// Text is the whole message, title included. It is filled in for each route.
	Text string `json:"text,omitempty"`
	// Lines are herma's own words.
	Lines    []string          `json:"lines,omitempty"`
	Problems []finding.Finding `json:"problems"`
	Resolved []finding.Finding `json:"resolved"`
	// Link is the address of the page, without a token.
	Link string `json:"link,omitempty"`
}

func (n *Notifier) newAlert(kind Kind, problems, resolved []finding.Finding, lines ...string) Alert {
	finding.Sort(problems, finding.Serious, finding.Warning)
	a := Alert{
		Version: alertVersion, ID: strings.ToLower(rand.Text()[:12]), Kind: kind, At: n.Now().UTC().Truncate(time.Second),
		Host: n.Host, Severity: finding.Note, Lines: lines,
		Problems: lists.Map(problems[:min(mostListed, len(problems))], inertFinding),
		Resolved: lists.Map(resolved[:min(mostListed, len(resolved))], inertFinding),
	}
	if n.Link != nil {
		a.Link = n.Link()
	}
	var parts []string
	switch kind {
	case Digest:
		parts = append(parts, "the last 24 hours")
	case Test:
		parts = append(parts, "a test")
	}
	if len(problems) > 0 {
		a.Severity = problems[0].Severity
		parts = append(parts, words.Plural(len(problems), "problem"))
	}
	if len(resolved) > 0 {
		parts = append(parts, words.Plural(len(resolved), "problem")+" over")
	}
	a.Title = summary.AlertPrefix + a.Host + ": " + strings.Join(parts, ", ")
	return a
}

// withoutAgentsText leaves of a finding only herma's own words.
func withoutAgentsText(f finding.Finding) finding.Finding {
	f.Problem, f.Detail = f.Anonymous, ""
	return f
}

func inertFinding(f finding.Finding) finding.Finding {
	if f.Problem != f.Anonymous {
		f.Problem = inert(f.Problem)
	}
	f.Detail = inert(f.Detail)
	return f
}

var looseUnderscores = lazy.Regexp(`\b_+|_+\b`)

// inert keeps text from mentioning anyone, and from becoming markup, a link or a command in a chat.
func inert(text string) string {
	text = strings.NewReplacer("@", "＠", "<", "‹", ">", "›", "[", "(", "]", ")", "`", "'", "*", "∗", "~", "∼", "|", "¦",
		"#", "＃", "&", "＆", "://", ": //", "www.", "www․").Replace(text)
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, looseUnderscores().ReplaceAllString(text, "‗"))
}

// text writes the alert for a person.
func (a Alert) text() string {
	text := strings.Join(append([]string{a.Title}, a.Lines...), "\n")
	var entries []string
	var link string
	if a.Link != "" {
		link = "\n\n" + a.Link
	}
	for _, f := range a.Problems {
		entry := fmt.Sprintf("\n\n%s: %s%s (since %s)", strings.ToUpper(string(f.Severity)), inProfile(f), f.Problem,
			cmp.Or(f.Since, a.At).Local().Format("Jan 2 15:04"))
		if f.Detail != "" {
			entry += "\nDetail: " + f.Detail
		}
		entries = append(entries, entry+"\nTo do: "+f.Fix+"\nId: "+f.ID)
	}
	for _, f := range a.Resolved {
		entries = append(entries, "\n\nOVER: "+inProfile(f)+f.Problem)
	}
	for i, entry := range entries {
		if len(text)+len(entry)+len(link) > longestText {
			return fmt.Sprintf("%s\n\nThere are more than these %d: run 'herma health'.%s", text, i, link)
		}
		text += entry
	}
	return text + link
}

// textForHermes holds nothing that the agent wrote. Hermes acts on directives in it, and shows it to the agent.
func (a Alert) textForHermes() string {
	a.Problems, a.Resolved = lists.Map(a.Problems, withoutAgentsText), lists.Map(a.Resolved, withoutAgentsText)
	// An id or a folder's name could still spell a directive.
	return strings.NewReplacer("MEDIA:", "MEDIA :", "[[", "[ [").Replace(a.text())
}

func inProfile(f finding.Finding) string {
	if f.Profile == "" || f.Profile == "default" {
		return ""
	}
	return "profile " + f.Profile + ": "
}
