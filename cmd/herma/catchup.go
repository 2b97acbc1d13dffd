package main

import (
	"context"
	"errors"
	"strings"

	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/record/secrets"
	"herma/internal/redact"
)

// catchUp records what Hermes has added. It says on stderr where the record is still behind.
func (a *app) catchUp(reach ingest.Reach) { a.tellLag(a.lag(reach)) }

// catchUpQuietly leaves any trouble for the next command that reads the record to tell.
func (a *app) catchUpQuietly() {
	if a.storeErr == nil {
		_, _ = a.lag(ingest.Unsigned)
	}
}

// glance is catchUp for a command that lists sessions. It returns what health is to say of the lag.
func (a *app) glance() []string {
	homes, _ := a.homes() // as for lag
	return a.tellLag(a.importer().Glance(context.Background(), homes))
}

func (a *app) tellLag(lag ingest.Lag, err error) []string {
	if err != nil {
		a.err.say("herma: not caught up with Hermes, so this may be out of date: %v", err)
	}
	a.sayLag(lag)
	return lagInWords(lag, err)
}

// lagInWords is for health. A store that is busy is no lag, since another herma is recording. Nor are sessions that
// the user left out of an import.
func lagInWords(lag ingest.Lag, err error) []string {
	if err != nil && !errors.Is(err, ingest.ErrBusy) {
		return []string{err.Error()}
	}
	return lag.Problems
}

func (a *app) lag(reach ingest.Reach) (ingest.Lag, error) {
	homes, _ := a.homes() // without a home, the databases that the logs came from are still followed
	return a.importer().CatchUp(context.Background(), homes, reach)
}

func (a *app) sayLag(lag ingest.Lag) {
	const most = 3
	sayEach(a.err, "herma: not caught up with Hermes: %s", lag.Problems[:min(most, len(lag.Problems))])
	if len(lag.Behind) > 0 {
		a.err.say("herma: not caught up with Hermes, which may have more of %s (%s): run 'herma import'",
			words.Plural(len(lag.Behind), "recorded session"), strings.Join(lag.Behind[:min(most, len(lag.Behind))], ", "))
	}
	if lag.Unrecorded > 0 {
		a.err.say("herma: not caught up with Hermes, which has %s that the record lacks: run 'herma import'",
			words.Plural(lag.Unrecorded, "session"))
	}
}

// publishingRedactor knows the secrets that the homes hold at this moment, whether or not the store has learnt them.
func (a *app) publishingRedactor() (*redact.Redactor, error) {
	homes, _ := a.homes()
	redactor, warnings, err := secrets.ForPublishing(a.store, homes)
	sayEach(a.err, "herma: warning: %v; a key there may go unredacted until that is mended", warnings)
	return redactor, err
}
