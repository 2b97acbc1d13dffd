package restore

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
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
	absolutePath = lazy.Regexp(`^(?:/[\w.@-]+/|[A-Za-z]:[\\/])[^\n:*?"<>|=+$]*$`)
	userFolder   = lazy.Regexp(`(?:^|[\s"'=:])(/(?:home|Users)/[\w.-]+|/root)/(\.hermes\b)?`)
)

// pathMayFollow reports whether an absolute path can start after a text, rather than go on from a name, "~" or "${X}".
func pathMayFollow(text string) bool {
	if text == "" || strings.HasSuffix(text, "file://") {
		return true
	}
	last := text[len(text)-1]
	return !inName(last) && last != '~' && last != '}' && last != '/'
}

// inName reports whether a byte can be part of a file's name, as paths are usually written.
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
		if pathMayFollow(text[:at]) {
			i = slices.IndexFunc(maps, func(m Mapping) bool {
				rest, ok := strings.CutPrefix(text[at:], m.Old)
				return ok && m.Old != "" && (rest == "" || !inName(rest[0])) // an account may have no home folder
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
	at := 0
	start := len(text) - len(strings.TrimPrefix(text, "\ufeff"))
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
			if !fsutil.Reachable(m[1]) {
				gone = lists.AppendNew(gone, m[1])
			}
		}
	}
	if len(gone) == 1 {
		return gone[0]
	}
	return ""
}

// movePaths rewrites the paths in settings, jobs, links and sessions, and lists the stale ones.
func (s *restorer) movePaths() error {
	m := &mover{restorer: s, oldUser: s.manifest.UserHome, newUser: hermes.UserHome(s.Getenv), asked: map[string]bool{}}
	oldHome := s.oldHome
	if isZip := s.manifest.Home == ""; isZip {
		m.oldUser = s.guessUserHome()
		if m.oldUser != "" && hermes.At(s.home).Profile == "default" {
			oldHome = m.oldUser + "/.hermes"
		}
	}
	own := []Mapping{{Old: oldHome, New: s.home}, {Old: m.oldUser, New: m.newUser}}
	m.mappings = append(tidyMappings(s.Maps), tidyMappings(own)...)
	for _, it := range s.items {
		it.mapValues(func(key, value string) string { return m.moveSetting(it, key, value) })
	}
	// The user's answers about the settings apply to the rest too.
	for _, it := range s.items {
		if m.err == nil {
			m.err = m.moveContent(it)
		}
	}
	return m.err
}

// A mover moves the paths of one restore.
type mover struct {
	*restorer
	oldUser, newUser string
	mappings         []Mapping
	// asked has the paths that need no further question.
	asked map[string]bool
	err   error
}

func (m *mover) noteUsed(mapping Mapping) { m.report.Moved = lists.AppendNew(m.report.Moved, mapping) }

func (m *mover) moveSetting(it *item, key, value string) string {
	isInOldUserHome := m.oldUser != "" && strings.HasPrefix(value, m.oldUser)
	if redact.SecretName(key[strings.LastIndex(key, ".")+1:]) && !isInOldUserHome {
		return value
	}
	moved := move(value, m.mappings, m.noteUsed)
	if !absolutePath().MatchString(moved) || m.willExist(moved) || key == "prompt" {
		return moved
	}
	stale := Stale{File: it.Path, Key: key, Path: moved}
	if m.AskPath != nil && !m.asked[moved] && m.err == nil {
		var answer string
		answer, m.err = m.AskPath(stale)
		m.asked[cmp.Or(answer, moved)] = true
		if answer != "" {
			m.mappings = append(tidyMappings([]Mapping{{Old: value, New: answer}}), m.mappings...)
			return move(value, m.mappings, m.noteUsed)
		}
	}
	m.report.Stale = lists.AppendNew(m.report.Stale, stale)
	return moved
}

// moveContent moves a link's target and the folders of sessions. Scripts and memories are the user's own words, so
// it only lists those that name the old user's folder.
func (m *mover) moveContent(it *item) error {
	switch {
	case it.Type == archive.Symlink:
		it.Link = move(it.Link, m.mappings, m.noteUsed)
		if filepath.IsAbs(it.Link) && !m.willExist(it.Link) {
			m.report.Stale = append(m.report.Stale, Stale{File: it.Path, Path: it.Link})
		}
	case it.format == sessions:
		return moveFolders(it, m.mappings, m.noteUsed)
	case it.isUsersText() && m.namesOldUser(it):
		if !slices.ContainsFunc(m.report.Stale, func(st Stale) bool { return st.File == it.Path }) {
			m.report.Stale = append(m.report.Stale, Stale{File: it.Path, Path: m.oldUser})
		}
	}
	return nil
}

// isUsersText reports whether an item is a small file that the user may have written.
func (it *item) isUsersText() bool {
	isSmallFile := it.Type == archive.File && it.Size < 1<<20 && !it.isDatabase()
	return isSmallFile && homefiles.Classify(it.Path) == homefiles.UserData && !strings.Contains(it.Path, "/.git/")
}

func (m *mover) namesOldUser(it *item) bool {
	if len(m.oldUser) <= 1 || m.oldUser == m.newUser {
		return false
	}
	text := it.text
	if !it.isText() {
		text = fsutil.Head(it.staged, it.Size)
	}
	// The first mapping keeps the new folder from being taken for the old, should it start with that.
	withoutOld := []Mapping{{Old: m.newUser, New: m.newUser}, {Old: m.oldUser}}
	return move(text, withoutOld, func(Mapping) {}) != text
}

func moveFolders(it *item, maps []Mapping, used func(Mapping)) error {
	changed := false
	err := dbcopy.MoveFolders(it.staged, func(folder string) string {
		return move(folder, maps, func(m Mapping) {
			changed = true
			used(m)
		})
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
			tidy = append(tidy, Mapping{Old: old, New: strings.TrimRight(m.New, `/\`)})
		}
	}
	slices.SortStableFunc(tidy, func(a, b Mapping) int { return len(b.Old) - len(a.Old) })
	return tidy
}

// willExist reports whether a path is there already, or comes with the restore.
func (s *restorer) willExist(name string) bool {
	rest, inHome := fsutil.Within(s.home, name)
	return fsutil.Reachable(name) || inHome && (rest == "." || slices.ContainsFunc(s.items, func(it *item) bool {
		return strings.HasPrefix(it.Path+"/", rest+"/")
	}))
}
