package debugbundle

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/words"
	"herma/internal/health/audit"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/install"
	"herma/internal/record/secrets"
	"herma/internal/record/store"
	"herma/internal/redact"
)

// Options say what goes into a bundle.
type Options struct {
	Home hermes.Home
	// Lines is how many are taken of each log.
	Lines int
	Full  bool
	// Session is the id of the one that a full bundle takes. By default it is the last that a person used.
	Session string
	Audit   audit.Report
	// Store knows the user's patterns, and the secrets that the home once had.
	Store  *store.Store
	Getenv func(string) string
	// Environ is searched for keys that the shell gives to Hermes.
	Environ []string
	Now     time.Time
}

type maker struct {
	Options
	*allowlist
	scrubber *scrubber
	install  install.Installed
	members  []Member
}

// Make gathers a bundle in memory.
func Make(ctx context.Context, o Options) (*Bundle, error) {
	if o.Full {
		if _, _, err := secrets.ForPublishing(o.Store, []hermes.Home{o.Home}); err != nil {
			return nil, fmt.Errorf("a full bundle needs all of herma's redaction rules: %w", err)
		}
	}
	m := &maker{Options: o, scrubber: newScrubber(o)}
	m.install, _ = install.Find(o.Home, o.Getenv) // system says what is missing
	m.allowlist = newAllowlist(readSource(m.install.Code))
	// The config and the sessions come first: they tell the allowlist which models are in use.
	m.addSystem(ctx)
	m.addConfig()
	sessions, problem := m.addSessions()
	m.addGateway(sessions)
	for _, name := range []string{"agent.log", "errors.log", "gateway.log"} {
		lines, err := tail(filepath.Join(o.Home.Dir, "logs", name), o.Lines)
		m.add("logs/"+name, m.log(lines), fmt.Sprintf("the last %s, without free text", count(len(lines), "line")),
			m.problem(err))
	}
	m.addAudit()
	if o.Full {
		if err := m.addFull(sessions, problem); err != nil {
			return nil, err
		}
	}
	return m.seal(), ctx.Err()
}

// count is words.Plural without separators between the thousands.
func count(n int, noun string) string { return strings.ReplaceAll(words.Plural(n, noun), ",", "") }

func (m *maker) add(name, text, about, problem string) {
	m.members = append(m.members, Member{Name: name, Text: text, About: about, Problem: problem})
}

// problem words an error of the system's, SQLite's or herma's own. None of them quotes a file's content.
func (m *maker) problem(err error) string {
	if err == nil {
		return ""
	}
	return m.withoutPlaces(fsutil.WithoutPath(err).Error())
}

// withoutPlaces takes the user's folders, and with them the user's name, out of herma's own words.
func (m *maker) withoutPlaces(text string) string {
	for _, place := range []struct{ dir, name string }{
		{m.Home.Dir, "$HERMES_HOME"}, {m.Home.Root(), "$HERMES_ROOT"},
		{m.Store.Dir(), "$HERMA_HOME"}, {hermes.UserHome(m.Getenv), "~"},
	} {
		if len(place.dir) > 1 {
			text = strings.ReplaceAll(text, place.dir, place.name)
		}
	}
	return otherPath().ReplaceAllString(text, "$1"+omitted)
}

var (
	otherPath  = lazy.Regexp(`(^|\s)(?:/|[A-Z]:\\)[^\s,:]+`)
	quotedText = lazy.Regexp("\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`")
)

func (m *maker) addConfig() {
	data, err := os.ReadFile(m.Home.ConfigPath())
	text, problem := m.config(conf.Decode(string(data)))
	m.add("config.yaml", text, "settings, without secrets, comments or free text", cmp.Or(m.problem(err), problem))
}

// seal scans the finished members once more, and writes the manifest.
func (m *maker) seal() *Bundle {
	b, caught := &Bundle{Version: Version, Created: m.Now.UTC().Truncate(time.Second), Full: m.Full}, redact.Counts{}
	for _, member := range m.members {
		member.Text = m.scrubber.Text(strings.ToValidUTF8(member.Text, "\ufffd"), caught)
		member.About, member.Problem = m.scrubber.Text(member.About, caught), m.scrubber.Text(member.Problem, caught)
		member.Size, member.SHA256 = len(member.Text), sum(member.Text)
		b.Members = append(b.Members, member)
	}
	for _, n := range caught {
		b.Caught += n
	}
	return b
}
