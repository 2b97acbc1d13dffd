package restore

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/unidiff"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/homefiles"
	"herma/internal/record/secrets"
	"herma/internal/redact"
)

// diff describes a section's conflicts from the home's side to the backup's, without secrets.
func (s *restorer) diff(p *plan, section string) string {
	rules, secretFiles := s.secretsOfBothSides()
	redactor, err := redact.New(rules)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	for _, c := range p.conflicts {
		if c.section == section {
			out.WriteString(c.diff(redactor, secretFiles))
		}
	}
	return out.String()
}

// secretsOfBothSides returns rules that know the secrets of the home and of the backup, and the files that hold them.
func (s *restorer) secretsOfBothSides() (rules redact.Rules, files []string) {
	rules.Salt = []byte("diff")
	for _, dir := range []string{s.home, s.unpacked()} {
		homes, _ := hermes.Under(dir)
		known, _ := secrets.Of(homes...) // shapes still apply to a file that cannot be read
		rules = rules.Knowing(known...)
		for _, home := range homes {
			files = append(files, home.SecretFiles()...)
		}
	}
	for _, it := range s.items {
		if it.format == config { // on the disk, its addresses are still placeholders
			rules = rules.Knowing(conf.ConfigSecrets(it.text)...)
		}
	}
	return rules, files
}

func (c *pair) diff(redactor *redact.Redactor, secretFiles []string) string {
	const minute = "2006-01-02 15:04"
	ours, theirs, shown := c.sides()
	switch {
	case c.format == dotenv:
		return fmt.Sprintf("--- %s (here)\n+++ %[1]s (backup)\n", c.Path) + diffEnv(c.ours, c.text, c.Blanked)
	case c.format == sessions:
		return diffSessions(c)
	case !shown || c.isTooSecretToShow(secretFiles):
		return fmt.Sprintf("%s differs: changed %s here, and %s in the backup\n", c.Path,
			c.local.ModTime.Local().Format(minute), c.ModTime.Local().Format(minute))
	}
	text := udiff.Unified(c.Path+" (here)", c.Path+" (backup)", redactor.Text(ours, nil), redactor.Text(theirs, nil))
	return cmp.Or(text, c.Path+" differs only in secrets or its mode\n")
}

// isTooSecretToShow reports whether a file holds keys in a form that sides cannot hide.
func (c *pair) isTooSecretToShow(secretFiles []string) bool {
	base := path.Base(c.Path)
	if homefiles.Classify(c.Path).IsSecret() || strings.HasPrefix(base, ".env") {
		return true
	}
	return c.format != config && (slices.Contains(secretFiles, c.staged) || strings.HasPrefix(base, "config.yaml."))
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
	ours, theirs = fsutil.Head(c.dest, most+1), fsutil.Head(c.staged, most+1)
	return ours, theirs, isShowable(ours+theirs) && max(len(ours), len(theirs)) <= most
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

// DiffVersions describes the change from one version of a file in a home to the next, without secrets.
func DiffVersions(name, before, after string, redactor *redact.Redactor) string {
	kind, _ := classify(name)
	base := path.Base(name)
	before, after = conf.FromUTF16(before), conf.FromUTF16(after)
	var beforeErr, afterErr error
	switch {
	case !isShowable(before + after):
		return "not shown: it is not text\n"
	case strings.HasPrefix(base, ".env") || strings.HasSuffix(base, ".env"):
		return cmp.Or(diffEnv(before, after, nil), "it differs only in comments or layout\n")
	case homefiles.HoldsKeys(name):
		return "not shown: it holds keys\n"
	case kind == config || strings.HasPrefix(base, "config.yaml"):
		before, beforeErr = hideSecrets(before)
		after, afterErr = hideSecrets(after)
	}
	if beforeErr != nil || afterErr != nil {
		return "not shown: it does not parse, so its secrets cannot be hidden\n"
	}
	shown := func(text string) string {
		if text != "" && !strings.HasSuffix(text, "\n") { // as memories are
			text += "\n"
		}
		return redactor.Text(text, nil)
	}
	return cmp.Or(
		unidiff.Hunks(udiff.Unified(name, name, shown(before), shown(after))),
		"it differs only in secrets or its last line break\n",
	)
}

func isShowable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// diffEnv names the variables that differ. blanked are those whose values the second text has lost.
func diffEnv(first, second string, blanked []string) (text string) {
	ours, theirs := conf.EnvValues(first), conf.EnvValues(second)
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		local, here := ours[name]
		incoming, there := theirs[name]
		switch {
		case !here && incoming == "": // a line without a value may be a pasted key
			if slices.Contains(blanked, name) {
				text += "+" + name + "=(blanked)\n"
			}
		case !here:
			text += "+" + name + "=(hidden)\n"
		case !there && local != "":
			text += "-" + name + "=(hidden)\n"
		case there && local != incoming && !slices.Contains(blanked, name):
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
