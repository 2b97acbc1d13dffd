package ingest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/secrets"
	"herma/internal/redact"
	"herma/internal/settings"
)

// secretHomes returns every home whose secrets the databases may hold.
func secretHomes(homes []hermes.Home, databases []Database) []hermes.Home {
	homes = slices.Clone(homes)
	for _, database := range databases {
		homes = append(homes, database.Home)
	}
	return secrets.Homes(homes, nil)
}

// learnt is what learnSecrets found when it left nothing to do.
type learnt struct {
	redactor *redact.Redactor
	warnings []string
}

// errMoreToLearn keeps a result of learnAnew out of the cache.
var errMoreToLearn = errors.New("the sweep is not done")

// learnSecrets is learnAnew, unless none of the files that it reads has changed.
func (r *run) learnSecrets(ctx context.Context, homes []hermes.Home, report *Report) error {
	dir := r.store.Dir()
	files := []string{filepath.Join(dir, "config.yaml"), filepath.Join(dir, "secrets.json"), settings.EnvFile(dir)}
	for _, home := range homes {
		files = append(files, home.SecretFiles()...)
	}
	warningsBefore := len(report.Warnings)
	known, err := r.importer.redactors.Get(fmt.Sprint(files), fsutil.Stamp(files...), func() (learnt, error) {
		err := r.learnAnew(ctx, homes, report)
		// A file may become readable with no change to its stamp.
		if err == nil && (report.Unswept || r.reach == LookOnly || r.lacksSecrets) {
			err = errMoreToLearn
		}
		return learnt{r.redactor, slices.Clone(report.Warnings[warningsBefore:])}, err
	})
	r.redactor, report.Warnings = known.redactor, append(report.Warnings[:warningsBefore], known.warnings...)
	if errors.Is(err, errMoreToLearn) {
		return nil
	}
	return err
}

// learnAnew adds the homes' secrets to those that the store knows, readies the redactor, and
// takes whatever is new out of the logs that were written before it was known.
func (r *run) learnAnew(ctx context.Context, homes []hermes.Home, report *Report) error {
	// The record goes on without a pattern that has a mistake. Once that is mended, a sweep applies it.
	config := settings.Load(r.store.Dir())
	report.Warnings = append(report.Warnings, config.Warnings()...)
	r.lacksSecrets = config.Redact.Err != nil
	if err := config.Redact.Remember(r.store.Dir()); err != nil {
		return err
	}
	stored, err := r.store.Secrets()
	if err != nil {
		return err
	}
	places, before := map[string]int{}, len(stored.Known) // in Known, by sum
	for i, fingerprint := range stored.Known {
		places[fingerprint.Sum] = i
	}
	for _, home := range homes {
		found, problems := home.Secrets()
		r.lacksSecrets = r.lacksSecrets || secrets.Unreadable(problems) != nil
		for _, problem := range problems {
			report.Warnings = append(report.Warnings,
				fmt.Sprintf("%v; a key there may go unredacted until that is mended", problem))
		}
		for _, secret := range found {
			for _, fingerprint := range redact.Fingerprints([]byte(stored.Salt), secret.Secret) {
				if _, known := places[fingerprint.Sum]; !known {
					places[fingerprint.Sum] = len(stored.Known)
					stored.Known = append(stored.Known, fingerprint)
				}
				// A sign-in token is new when Hermes writes it, which may be every hour.
				if !secret.SignIn && places[fingerprint.Sum] >= stored.Swept {
					stored.Pending = true
				}
			}
		}
	}
	patterns := lists.Map(config.Redact.Patterns, func(pattern redact.Pattern) eventlog.Hash {
		return eventlog.Sum([]byte(stored.Salt + pattern.Regexp))
	})
	r.redactor, err = secrets.NewRedactor(r.importer.Store, secrets.Options{Stored: stored, SkipBadPatterns: true})
	if err != nil {
		return err
	}
	if r.reach == LookOnly {
		return nil
	}
	if len(stored.Known) > before {
		if err := r.store.SaveSecrets(stored); err != nil {
			return err
		}
	}
	swept := !stored.Pending && slices.Equal(patterns, stored.Patterns) && stored.Shapes >= redact.ShapesVersion
	if swept {
		return nil
	}
	if !r.store.isSurveyed {
		return ErrNotFollowable
	}
	sweeper := sweeper{store: r.store, redactor: r.redactor, signer: r.signer}
	if !sweeper.sweep(ctx, report) {
		return nil
	}
	stored.Pending, stored.Swept = false, len(stored.Known)
	stored.Patterns, stored.Shapes = patterns, redact.ShapesVersion
	return r.store.SaveSecrets(stored)
}

// Redactor returns the store's redactor, once the logs that were recorded here have been swept with it.
func (im *Importer) Redactor(ctx context.Context) (*redact.Redactor, error) {
	r, err := im.begin(ctx, Options{})
	if err != nil {
		return nil, err
	}
	defer r.store.Unlock()
	err = r.learnSecrets(ctx, nil, newReport())
	return r.redactor, err
}

// Learn tells the store of secrets that lie in no file of a home, such as a key that Hermes is
// given in its environment. The next import takes them out of the stored logs too.
func (im *Importer) Learn(ctx context.Context, values []redact.Secret) error {
	w, err := im.Store.Lock(ctx)
	if err != nil {
		return err
	}
	defer w.Unlock()
	secrets, err := w.Secrets()
	if err != nil {
		return err
	}
	before := len(secrets.Known)
	for _, value := range values {
		for _, fingerprint := range redact.Fingerprints([]byte(secrets.Salt), value) {
			if !slices.ContainsFunc(secrets.Known, func(known redact.Fingerprint) bool { return known.Sum == fingerprint.Sum }) {
				secrets.Known = append(secrets.Known, fingerprint)
			}
		}
	}
	if len(secrets.Known) == before {
		return nil
	}
	secrets.Pending = true
	return w.SaveSecrets(secrets)
}
