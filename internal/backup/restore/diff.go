package restore

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"herma/internal/backup/archive"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/homefiles"
	"herma/internal/redact"
)

// diff describes a section's conflicts from the home's side to the backup's, without secrets.
func (s *restorer) diff(p *plan, section string) string {
	rules := redact.Rules{Salt: []byte("diff")}
	var secretFiles []string
	for _, dir := range []string{s.home, s.unpacked()} {
		homes, _ := hermes.FindAll(hermes.Selection{Dir: dir}, func(string) string { return "" })
		for _, home := range homes {
			secrets, _ := home.Secrets() // shapes still apply to a file that cannot be read
			for _, secret := range secrets {
				rules.Known = append(rules.Known, redact.Fingerprints(rules.Salt, secret.Secret)...)
			}
			secretFiles = append(secretFiles, home.SecretFiles()...)
		}
	}
	for _, it := range s.items {
		if it.format == config { // on the disk, its addresses are still placeholders
			for _, secret := range conf.ConfigSecrets(it.text) {
				rules.Known = append(rules.Known, redact.Fingerprints(rules.Salt, secret)...)
			}
		}
	}
	redactor, err := redact.New(rules)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	for _, c := range p.conflicts {
		if c.section != section {
			continue
		}
		ours, theirs, shown := c.sides()
		switch class := homefiles.Classify(c.Path); {
		case c.format == dotenv:
			out.WriteString(diffEnv(c))
		case c.format == sessions:
			out.WriteString(diffSessions(c))
		case !shown, class == homefiles.SignIn, class == homefiles.Credential, strings.HasPrefix(path.Base(c.Path), ".env"),
			c.format != config && (slices.Contains(secretFiles, c.staged) || strings.HasPrefix(path.Base(c.Path), "config.yaml.")):
			fmt.Fprintf(&out, "%s differs: changed %s here, and %s in the backup\n", c.Path,
				c.local.ModTime.Local().Format("2006-01-02 15:04"), c.ModTime.Local().Format("2006-01-02 15:04"))
		default:
			text := udiff.Unified(c.Path+" (here)", c.Path+" (backup)", redactor.Text(ours, nil), redactor.Text(theirs, nil))
			out.WriteString(text)
			if text == "" {
				fmt.Fprintf(&out, "%s differs only in secrets or its mode\n", c.Path)
			}
		}
	}
	return out.String()
}

// sides returns the two texts, if they are fit to be shown.
func (c *pair) sides() (ours, theirs string, shown bool) {
	switch {
	case c.Type != archive.File || c.local.Type != archive.File:
		return "", "", false
	case c.format == config:
		ours, oursErr := hideSecrets(c.ours)
		theirs, theirsErr := hideSecrets(c.text)
		return ours, theirs, oursErr == nil && theirsErr == nil
	case c.isText():
		return c.ours + "\n", c.text + "\n", true
	}
	const most = 256 << 10
	if info, err := os.Stat(c.dest); err != nil || max(info.Size(), c.Size) > most {
		return "", "", false
	}
	local, _ := os.ReadFile(c.dest)
	staged, _ := os.ReadFile(c.staged)
	both := string(local) + string(staged)
	return string(local), string(staged), utf8.ValidString(both) && !strings.Contains(both, "\x00")
}

// hideSecrets goes by the place of a value, so it also hides those too short or plain to be known.
func hideSecrets(text string) (string, error) {
	text, err := conf.ReplaceScalars(conf.Decode(text), func(s conf.Scalar) string {
		if redact.SecretName(s.Name()) || strings.Contains(s.Key, ".env.") || strings.Contains(s.Key, "headers.") {
			return "(hidden)"
		}
		if value := conf.BlankSetting(s.Name(), s.Value); value != s.Value {
			return strconv.Quote(value)
		}
		return ""
	})
	return conf.BlankComments(text, redact.Counts{}), err
}

func diffEnv(c *pair) string {
	ours, theirs := conf.EnvValues(c.ours), conf.EnvValues(c.text)
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	text := fmt.Sprintf("--- %s (here)\n+++ %[1]s (backup)\n", c.Path)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		local, here := ours[name]
		incoming, there := theirs[name]
		switch {
		case !here && incoming == "": // a line without a value may be a pasted key
			if slices.Contains(c.Blanked, name) {
				text += "+" + name + "=(blanked)\n"
			}
		case !here:
			text += "+" + name + "=(hidden)\n"
		case !there && local != "":
			text += "-" + name + "=(hidden)\n"
		case there && local != incoming && !slices.Contains(c.Blanked, name):
			text += "-" + name + "=(hidden)\n+" + name + "=(hidden, and different)\n"
		}
	}
	return text
}

func diffSessions(c *pair) string {
	m := c.change.Sessions
	if m == nil {
		return c.Path + " differs, but a merge would add nothing\n"
	}
	text := c.Path + "\n"
	for _, id := range m.Added {
		text += "+" + id + "  only in the backup\n"
	}
	for _, id := range m.Extended {
		text += "+" + id + "  longer in the backup\n"
	}
	for _, id := range slices.Sorted(maps.Keys(m.Forked)) {
		text += "+" + id + "  grew on both sides: a merge keeps both\n"
	}
	return text
}
