// Package settings finds herma's own folder and reads the files in which users
// configure it: config.yaml and price tables.
//
// Reading is strict, because a mistyped key would silently leave a secret
// unredacted or a price wrong. Every error names the file and the line.
package settings

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/redact"
)

// version is the newest version of config.yaml that this program reads.
const version = 1

// Settings is the content of config.yaml.
type Settings struct {
	Version int
	Redact  struct {
		Patterns []redact.Pattern
		Allow    []string
	}
	Prices Prices
	Backup Backup
}

// Dir returns the folder of herma's own data: $HERMA_HOME, else herma in the
// platform's data folder. It need not exist.
func Dir(getenv func(string) string) (string, error) { return dirOn(runtime.GOOS, getenv) }

func dirOn(goos string, getenv func(string) string) (string, error) {
	if dir := strings.TrimSpace(getenv("HERMA_HOME")); dir != "" {
		return filepath.Abs(dir)
	}
	home := getenv("HOME")
	switch {
	case goos == "windows" && getenv("LOCALAPPDATA") != "":
		return filepath.Join(getenv("LOCALAPPDATA"), "herma"), nil
	case goos == "windows" && getenv("USERPROFILE") != "":
		return filepath.Join(getenv("USERPROFILE"), "AppData", "Local", "herma"), nil
	case goos == "windows":
	case filepath.IsAbs(getenv("XDG_DATA_HOME")): // the specification has a relative one ignored
		return filepath.Join(getenv("XDG_DATA_HOME"), "herma"), nil
	case goos == "darwin" && home != "":
		return filepath.Join(home, "Library", "Application Support", "herma"), nil
	case home != "":
		return filepath.Join(home, ".local", "share", "herma"), nil
	}
	return "", errors.New("cannot tell where to keep herma's data: set HERMA_HOME")
}

// Load reads config.yaml in dir. A missing file gives the defaults.
func Load(dir string) (Settings, error) {
	s := Settings{Version: version, Backup: Backup{Daily: true, Encrypt: true, Keep: Keep{Days: 7, Weeks: 4, Months: 6}}}
	f, err := open(filepath.Join(dir, "config.yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return Settings{}, err
	}
	// A newer file's unknown keys are not the news, so its version goes first.
	if err := f.checkVersion(); err != nil {
		return Settings{}, err
	}
	err = f.fields(f.root, []field{
		{"version", func(*yaml.Node) error { return nil }},
		{"redact", func(n *yaml.Node) error { return f.redaction(n, &s) }},
		{"prices", func(n *yaml.Node) (err error) { s.Prices, err = f.prices(n); return err }},
		{"backup", func(n *yaml.Node) error { return f.backup(n, &s.Backup) }},
	})
	if err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (f file) checkVersion() error {
	return f.pairs(f.root, func(key, value *yaml.Node) error {
		if foldKey(key.Value) != "version" {
			return nil
		}
		var v int
		if value.ShortTag() != "!!int" || value.Decode(&v) != nil || v < 1 {
			return f.errorf(value, "version must be a whole number from 1 up")
		}
		if v > version {
			return f.errorf(value, "version %d is newer than this herma reads (%d): upgrade herma", v, version)
		}
		return nil
	})
}

func (f file) redaction(n *yaml.Node, s *Settings) error {
	pattern := func(item *yaml.Node) error {
		p, err := f.pattern(item)
		s.Redact.Patterns = append(s.Redact.Patterns, p)
		return err
	}
	allow := func(item *yaml.Node) error {
		expr, err := f.regexp(item)
		s.Redact.Allow = append(s.Redact.Allow, expr)
		return err
	}
	return f.fields(n, []field{
		{"patterns", func(list *yaml.Node) error { return f.items(list, pattern) }},
		{"allow", func(list *yaml.Node) error { return f.items(list, allow) }},
	})
}

// pattern reads a mapping with label and regexp, or a bare expression.
func (f file) pattern(n *yaml.Node) (p redact.Pattern, err error) {
	if n.Kind == yaml.ScalarNode {
		p.Regexp, err = f.regexp(n)
		return p, err
	}
	err = f.fields(n, []field{
		{"label", func(v *yaml.Node) (err error) { p.Label, err = f.text(v); return err }},
		{"regexp", func(v *yaml.Node) (err error) { p.Regexp, err = f.regexp(v); return err }},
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
