package health

import (
	"path/filepath"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/record/secrets"
	"herma/internal/redact"
	"herma/internal/settings"
)

const longestProblem, longestDetail = 300, 300

type redactor struct {
	*redact.Redactor
	// isIncomplete says that a pattern or a file of secrets could not be read.
	isIncomplete bool
}

func (c *Checker) redactor(homes []hermes.Home) redactor {
	dir := c.Store.Dir()
	files := []string{filepath.Join(dir, "config.yaml"), filepath.Join(dir, "secrets.json"), settings.EnvFile(dir)}
	for _, home := range homes {
		files = append(files, home.SecretFiles()...)
	}
	r, _ := c.redactors.Get("", fsutil.Stamp(files...), func() (redactor, error) {
		values, problems := secrets.Of(secrets.Homes(homes, nil)...)
		whole, err := secrets.NewRedactor(c.Store, secrets.Options{Values: values})
		if err != nil {
			return redactor{values.Redactor(c.Store), true}, nil
		}
		return redactor{whole, secrets.Unreadable(problems) != nil}, nil
	})
	return r
}

// finding redacts before it clips, since a secret that is cut in two is no longer found.
func (r redactor) finding(f finding.Finding) finding.Finding {
	f.Problem = words.Clip(r.Text(f.Problem, nil), longestProblem)
	f.Detail = words.Clip(r.Text(f.Detail, nil), longestDetail)
	f.ID, f.Anonymous, f.Fix = r.Text(f.ID, nil), r.Text(f.Anonymous, nil), r.Text(f.Fix, nil)
	return f
}
