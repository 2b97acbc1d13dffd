package restore

import (
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/hermes/conf"
)

// unblank sees to it that a blanked secret neither blanks nor shadows a real one, and lists the
// secrets that the file will lack.
func (c *pair) unblank(p *plan) {
	var missing, kept []string
	c.theirs = c.text
	switch {
	case len(c.Blanked) == 0:
	case c.format == dotenv:
		c.theirs, missing = conf.UnblankEnv(c.text, c.ours, c.Blanked)
	case c.format == config:
		if text, names, err := conf.UnblankConfig(c.text, c.ours); err == nil {
			c.theirs, kept = text, names
		} else {
			missing = c.Blanked
		}
	}
	if c.staysOut() {
		return
	}
	merging := c.strategy != Replace && strings.TrimSpace(c.ours) != ""
	// A merge that fails is reported when the conflict is settled.
	switch after := (conf.Union{Text: c.theirs}); {
	case c.format == config:
		if merging {
			after, _ = conf.MergeConfig(c.ours, c.theirs)
		}
		missing = append(missing, conf.BlankSettings(after.Text, c.text)...)
	case c.format == jobs && merging:
		after, _ = conf.MergeJobs(c.ours, c.theirs)
		missing = conf.Markers(after.Text)
	case c.format == dotenv && merging:
		have := conf.EnvValues(c.ours)
		missing = slices.DeleteFunc(missing, func(name string) bool { return have[name] != "" })
	}
	p.noteMissingSecrets(c.Path, missing)
	if !merging && len(kept) > 0 {
		p.notef("%s keeps your %s: the backup's differs, but has a blanked secret in it", c.Path, strings.Join(kept, ", "))
	}
}

func (p *plan) noteMissingSecrets(file string, secrets []string) {
	for _, secret := range secrets {
		p.Missing = lists.AppendNew(p.Missing, Missing{File: file, Name: secret})
	}
}
