package restore

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/backup/archive"
	"herma/internal/base/jsonobj"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/statedb"
	"herma/internal/redact"
)

// A Mapping moves a folder, or a server's address.
type Mapping struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// Stale is a path that a restored file names, and that does not exist here.
type Stale struct {
	File string `json:"file"`
	Key  string `json:"key,omitempty"`
	Path string `json:"path"`
}

var (
	absolutePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:/[\w.@-]+/|[A-Za-z]:[\\/])[^\n:*?"<>|=+$]*$`) })
	userFolder   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|[\s"'=:])(/(?:home|Users)/[\w.-]+|/root)/(\.hermes\b)?`)
	})
)

func inName(b byte) bool {
	return b >= 0x80 || b == '_' || b == '-' || b == '.' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// move applies to each path in a text the first mapping that fits its whole first parts.
func move(text string, maps []Mapping, used func(Mapping)) string {
	if !slices.ContainsFunc(maps, func(m Mapping) bool { return strings.Contains(text, m.Old) }) {
		return text
	}
	var out strings.Builder
	for at := 0; at < len(text); {
		i := -1
		if at == 0 || !inName(text[at-1]) && text[at-1] != '~' && text[at-1] != '}' && (text[at-1] != '/' || strings.HasSuffix(text[:at], "file://")) {
			i = slices.IndexFunc(maps, func(m Mapping) bool {
				rest, ok := strings.CutPrefix(text[at:], m.Old)
				return ok && (rest == "" || !inName(rest[0]))
			})
		}
		if i < 0 {
			out.WriteByte(text[at])
			at++
			continue
		}
		if m := maps[i]; m.Old != m.New {
			used(m)
		}
		out.WriteString(maps[i].New)
		at += len(maps[i].Old)
	}
	return out.String()
}

// mapValues passes the values of a file that may hold paths through change.
func (it *item) mapValues(change func(key, value string) string) {
	switch it.format {
	case config:
		text, err := conf.ReplaceScalars(it.text, func(s conf.Scalar) string {
			value := change(s.Key, s.Value)
			if value == s.Value {
				return ""
			}
			if it.text[s.Start:s.End] == s.Value && !strings.ContainsAny(value, " #,[]{}\\'\"") {
				return value
			}
			return strconv.Quote(value)
		})
		if err == nil { // a file that does not parse is restored as it is
			it.text = text
		}
	case dotenv:
		it.text = conf.ReplaceEnvValues(it.text, func(v conf.EnvValue) string {
			if value := strings.Trim(v.Source, `"'`); !v.Commented && value != "" {
				return strings.Replace(v.Source, value, change(v.Name, value), 1)
			}
			return v.Source
		})
	case jobs:
		it.text = mapJSONStrings(it.text, change)
	}
}

func mapJSONStrings(text string, change func(key, value string) string) string {
	var out strings.Builder
	at := len(text) - len(strings.TrimPrefix(text, "\ufeff"))
	start := at
	out.WriteString(text[:at])
	d := jsontext.NewDecoder(strings.NewReader(text[start:]), jsonobj.Loose)
	for {
		before := start + int(d.InputOffset())
		token, err := d.ReadToken()
		if err != nil {
			return out.String() + text[at:]
		}
		if kind, n := d.StackIndex(d.StackDepth()); token.Kind() != '"' || kind == '{' && n%2 == 1 {
			continue
		}
		old := token.String()
		if value := change(d.StackPointer().LastToken(), old); value != old {
			quoted, _ := jsontext.AppendQuote(nil, value) // it replaces what is not UTF-8
			out.WriteString(text[at:before+strings.IndexByte(text[before:], '"')] + string(quoted))
			at = start + int(d.InputOffset())
		}
	}
}

// guessUserHome finds the old user's folder for a zip, which does not say: the one that holds
// .hermes, or else the only one that is named and does not exist here.
func (s *restorer) guessUserHome() string {
	var gone []string
	for _, it := range s.items {
		if it.format == memory {
			continue
		}
		for _, m := range userFolder().FindAllStringSubmatch(it.text, -1) {
			if m[2] != "" {
				return m[1]
			}
			if !exists(m[1]) && !slices.Contains(gone, m[1]) {
				gone = append(gone, m[1])
			}
		}
	}
	if len(gone) == 1 {
		return gone[0]
	}
	return ""
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// movePaths rewrites the paths in settings, jobs, links and sessions, and lists the stale ones.
func (s *restorer) movePaths() error {
	oldUser, newUser := s.manifest.UserHome, hermes.UserHome(s.Getenv)
	own := []Mapping{{s.oldHome, s.home}, {oldUser, newUser}}
	if s.manifest.Home == "" {
		oldUser = s.guessUserHome()
		if oldUser != "" && hermes.At(s.home).Profile == "default" {
			own[0].Old = oldUser + "/.hermes"
		}
		own[1].Old = oldUser
	}
	maps := tidyMappings(s.Maps)
	maps = append(maps, tidyMappings(own)...)
	used := func(m Mapping) {
		if !slices.Contains(s.report.Moved, m) {
			s.report.Moved = append(s.report.Moved, m)
		}
	}
	var err error
	answered := map[string]bool{}
	for _, it := range s.items {
		it.mapValues(func(key, value string) string {
			if redact.SecretName(key[strings.LastIndex(key, ".")+1:]) && !strings.HasPrefix(value, cmp.Or(oldUser, "\x00")) {
				return value
			}
			moved := move(value, maps, used)
			if !absolutePath().MatchString(moved) || s.willExist(moved) || key == "prompt" {
				return moved
			}
			stale := Stale{it.Path, key, moved}
			if s.AskPath != nil && !answered[moved] && err == nil {
				var answer string
				answer, err = s.AskPath(stale)
				if answer != "" {
					maps = append(tidyMappings([]Mapping{{value, answer}}), maps...)
					answered[answer] = true
					return move(value, maps, used)
				}
				answered[moved] = true
			}
			if !slices.Contains(s.report.Stale, stale) {
				s.report.Stale = append(s.report.Stale, stale)
			}
			return moved
		})
	}
	if err != nil {
		return err
	}
	for _, it := range s.items {
		switch {
		case it.Type == archive.Symlink:
			it.Link = move(it.Link, maps, used)
			if filepath.IsAbs(it.Link) && !s.willExist(it.Link) {
				s.report.Stale = append(s.report.Stale, Stale{File: it.Path, Path: it.Link})
			}
		case it.format == sessions:
			if err := moveFolders(it, maps, used); err != nil {
				return err
			}
		case it.Type == archive.File && len(oldUser) > 1 && oldUser != newUser && it.Size < 1<<20 && it.format < database &&
			homefiles.Classify(it.Path) == homefiles.UserData && !strings.Contains(it.Path, "/.git/"):
			// Scripts and memories are the user's own words, and are not rewritten.
			text := it.text
			if !it.isText() {
				data, _ := os.ReadFile(it.staged)
				text = string(data)
			}
			if move(text, []Mapping{{newUser, newUser}, {oldUser, ""}}, func(Mapping) {}) != text &&
				!slices.ContainsFunc(s.report.Stale, func(st Stale) bool { return st.File == it.Path }) {
				s.report.Stale = append(s.report.Stale, Stale{File: it.Path, Path: oldUser})
			}
		}
	}
	return nil
}

func moveFolders(it *item, maps []Mapping, used func(Mapping)) error {
	changed := false
	err := dbcopy.MoveFolders(it.staged, func(folder string) string {
		return move(folder, maps, func(m Mapping) { changed = true; used(m) })
	})
	if err == nil && changed {
		it.contents, err = statedb.Survey(it.staged)
	}
	return err
}

// tidyMappings drops the mappings that say nothing, and puts the most specific first.
func tidyMappings(maps []Mapping) (tidy []Mapping) {
	for _, m := range maps {
		if old := strings.TrimRight(m.Old, `/\`); old != "" && m.New != "" {
			tidy = append(tidy, Mapping{old, strings.TrimRight(m.New, `/\`)})
		}
	}
	slices.SortStableFunc(tidy, func(a, b Mapping) int { return len(b.Old) - len(a.Old) })
	return tidy
}

func (s *restorer) willExist(name string) bool {
	rel, err := filepath.Rel(s.home, name)
	return exists(name) || err == nil && (rel == "." || slices.ContainsFunc(s.items, func(it *item) bool {
		return strings.HasPrefix(it.Path+"/", filepath.ToSlash(rel)+"/")
	}))
}
