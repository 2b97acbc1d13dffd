package settings

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
	"herma/internal/redact"
)

// Redaction is what the user has added to the redactor.
type Redaction struct {
	Patterns []redact.Pattern
	Allow    []string
	// Err says that the patterns have a mistake and no last good ones stand in. Nothing may be published then.
	Err error
	// Stale says that the patterns have a mistake, and that the last good ones stand in.
	Stale bool
}

var redactionKeys = lazy.Regexp(`(?i)\b(redact\w*|patterns?|regexp)["']?\s*:`)

const lastGoodFile, lastGoodVersion = "patterns.json", 1

// lastGood is the copy of the patterns that stands in while config.yaml has a mistake.
type lastGood struct {
	Version  int               `json:"version"`
	Patterns []lastGoodPattern `json:"patterns"`
	Allow    []string          `json:"allow"`
}

type lastGoodPattern struct {
	Label  string `json:"label"`
	Regexp string `json:"regexp"`
}

// Remember saves faultless patterns as the last good ones. The caller holds the store's lock.
func (r Redaction) Remember(dir string) error {
	if r.Err != nil || r.Stale {
		return nil
	}
	path := filepath.Join(dir, lastGoodFile)
	if len(r.Patterns) == 0 {
		// An empty list must not stand in for a first pattern that has a mistake.
		return fsutil.IgnoreMissing(os.Remove(path))
	}
	patterns := lists.Map(r.Patterns, func(p redact.Pattern) lastGoodPattern { return lastGoodPattern(p) })
	data, err := statefile.Encode(lastGood{Version: lastGoodVersion, Patterns: patterns, Allow: r.Allow})
	if err != nil {
		return err
	}
	if before, _ := os.ReadFile(path); bytes.Equal(before, data) {
		return nil
	}
	return fsutil.Write(path, data)
}

// useLastGood puts the last good patterns before those that could still be read, if there are any.
func (r *Redaction) useLastGood(dir string) {
	var saved lastGood
	usable := statefile.Load(filepath.Join(dir, lastGoodFile), &saved, &saved.Version, lastGoodVersion) == nil &&
		saved.Version == lastGoodVersion && len(saved.Patterns) > 0
	patterns := lists.Map(saved.Patterns, func(p lastGoodPattern) redact.Pattern { return redact.Pattern(p) })
	if _, err := redact.New(redact.Rules{Patterns: patterns, Allow: saved.Allow}); err != nil || !usable {
		r.Err = fmt.Errorf("%w; nothing is published until that is mended", r.Err)
		return
	}
	for _, pattern := range r.Patterns {
		patterns = lists.AppendNew(patterns, pattern)
	}
	*r = Redaction{Patterns: patterns, Allow: saved.Allow, Stale: true}
}

func (f file) redaction(n *yaml.Node, r *Redaction) []error {
	return split(f.fields(n, []field{
		{"patterns", listOf(f, &r.Patterns, f.pattern)},
		{"allow", listOf(f, &r.Allow, f.regexp)},
	}))
}

// pattern reads a mapping with label and regexp, or a bare expression.
func (f file) pattern(n *yaml.Node) (p redact.Pattern, err error) {
	if n.Kind == yaml.ScalarNode {
		p.Regexp, err = f.regexp(n)
		return p, err
	}
	err = f.fields(n, []field{
		{"label", into(&p.Label, f.text)},
		{"regexp", into(&p.Regexp, f.regexp)},
	})
	if err == nil && p.Regexp == "" {
		err = f.errorf(n, "the pattern has no regexp")
	}
	return p, err
}

func (f file) regexp(n *yaml.Node) (string, error) {
	expr, err := f.text(n)
	if err != nil {
		return "", err
	}
	expr = strings.TrimSuffix(expr, "\n") // the end of a block scalar
	if _, err := regexp.Compile(expr); err != nil {
		// The library's message quotes the expression, which may spell out a secret.
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), ": `")
		return "", f.errorf(n, "bad regular expression: %s (the syntax is RE2's)", reason)
	}
	return expr, nil
}
