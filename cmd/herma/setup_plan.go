package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/report"
)

// past is what the last 30 days of the record say about the guard and the limits.
type past struct {
	replayed  guard.Replayed
	suggested limits.Suggestion
}

func (s *setup) plan() (err error) {
	if s.draft, err = settings.Edit(s.store.Dir()); err != nil {
		return err
	}
	if faults := s.draft.Settings().Faults; len(faults) > 0 {
		return fmt.Errorf("mend the settings first: %w", errors.Join(faults...))
	}
	p, err := s.readPast()
	if err != nil {
		return err
	}
	s.planGuard(p.replayed)
	s.planTracking()
	s.steps = append(s.steps, s.draft.Save) // after the plugin, without which the limits would not hold
	for _, part := range []func() error{
		s.planPoints, func() error { return s.planLimits(p.suggested) }, s.planChat,
		func() error { return s.keepRoutesSound(s.draft, s.planSecondRoute) }, s.planUpload, s.planService,
	} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

// readPast records Hermes's sessions. A dry run does so in a folder that it throws away.
func (s *setup) readPast() (p past, err error) {
	if s.dryRun {
		dir, err := os.MkdirTemp("", "herma-setup-")
		if err != nil {
			return p, err
		}
		defer os.RemoveAll(dir)
		defer func(kept *store.Store) { s.store = kept }(s.store)
		s.store = store.New(dir)
		if err := fsutil.Write(settings.Path(dir), []byte(s.draft.Text())); err != nil {
			return p, err
		}
	}
	s.say("Hermes's home is %s, and herma keeps its data in %s.", s.chosen[0].Dir, s.dataDir())
	watcher := &follow.Watcher{Importer: s.importer(), Homes: s.listableHomes}
	_, err = s.withProgress(s.ctx, ingest.Options{}, watcher.Round)
	if s.ctx.Err() != nil {
		return p, s.ctx.Err()
	}
	if err != nil && !errors.Is(err, ingest.ErrBusy) {
		s.warn("the record is not up to date: " + err.Error())
	}
	since := s.now().AddDate(0, 0, -30)
	l, err := s.list(&view{})
	if err != nil {
		return p, err
	}
	if p.replayed, err = s.replayGuard(l, since); err != nil {
		return p, err
	}
	homes, _ := s.brakedHomes() // the chosen ones were found
	calls, err := s.brakes().History(s.store, report.WithoutLost(l.sessions), homes, since)
	if err != nil {
		s.warn("the limits are proposed from a part of the record: " + err.Error())
	}
	p.suggested = limits.Suggest(calls, s.now(), s.brakes().Zone())
	return p, nil
}

// dataDir is herma's real folder, also while a dry run reads the past.
func (s *setup) dataDir() string {
	dir, _ := settings.Dir(s.getenv) // the command does not start without it
	return dir
}

// set plans a setting. shown stands for a value that may hold a secret.
func (s *setup) set(part, key, value, shown string) error {
	before := s.draft.Text()
	if err := s.draft.Set(key, value); err != nil {
		return err
	}
	if s.draft.Text() != before {
		s.change(part, "set "+key+" to "+cmp.Or(shown, value))
	}
	return nil
}

func (s *setup) planGuard(r guard.Replayed) {
	lacking := s.homesWhere(func(home hermes.Home) bool {
		return plugin.Inspect(home) != nil || plugin.IsOlder(home) || plugin.StoreOf(home) != s.store.Dir()
	})
	if len(lacking) == 0 {
		s.keep("guard", "installed")
		return
	}
	if s.noGuard {
		return
	}
	s.say("\nThe guard refuses a dangerous command, or asks you first.")
	if r.Calls > 0 {
		s.say("It was tried on the last 30 days. %s", replayInWords(r))
	}
	const most = 5
	for _, f := range r.Flagged[max(0, len(r.Flagged)-most):] {
		s.say("  %s  %-5s  %s", f.At.Local().Format(time.DateOnly), f.Level, words.Clip(f.Subject, 70))
	}
	if len(r.Flagged) > most {
		s.say("  'herma guard replay' lists them all.")
	}
	if s.agrees("Install the guard?") {
		s.changeHomes("guard", "install the plugin in", lacking, s.installGuard)
	}
}

func (s *setup) planTracking() {
	lacking := s.homesWhere(func(home hermes.Home) bool { return !s.tracker().IsOn(home) || plugin.InspectBrakes(home) != nil })
	if len(lacking) == 0 {
		s.keep("tracking", "on")
	} else if !s.noTrack && s.agrees("Keep copies of the files that the agent changes, so that you can undo it?") {
		s.changeHomes("tracking", "turn it on in", lacking, s.startTracking)
	}
}

func (s *setup) planPoints() error {
	const key = "backup.every"
	switch every, _, _ := s.draft.Get(key); {
	case s.every != "":
		return s.set("points", key, s.every, "")
	case s.draft.Has(key):
		s.keep("points", fmt.Sprintf("%s is %v", key, every))
	case s.agrees("Save a restore point of the home, keys included, in each minute that it changes?"):
		return s.set("points", key, "1m", "")
	}
	return nil
}

func (s *setup) planLimits(suggested limits.Suggestion) error {
	own := s.draft.Settings().Limits.List
	if len(own) > 0 {
		s.keep("limits", strings.Join(lists.Map(own, limitInWords), ", "))
	}
	proposed := slices.DeleteFunc(suggested.ToLeaveAlone(), func(l settings.Limit) bool {
		isCovered := slices.ContainsFunc(own, func(set settings.Limit) bool { return harmOf(set) == harmOf(l) })
		return s.noLimits || isCovered || s.dayUSD != "" && l.Name() == "day.usd"
	})
	if len(proposed) > 0 {
		if suggested.IsThin() {
			s.say("\nA limit stops the agent. The record has under a week of use, so these leave much room:")
		} else {
			s.say("\nA limit stops the agent. These allow twice a busy day and a large run, of %s on %s:",
				words.Plural(suggested.Runs, "run"), words.Plural(suggested.Days, "day"))
		}
		s.say("  %s", strings.Join(lists.Map(proposed, limitInWords), ", "))
		if !s.agrees("Set these limits?") {
			proposed = nil
		}
	}
	for _, limit := range proposed {
		if err := s.set("limits", "limits."+limit.Name(), strconv.FormatFloat(limit.Max, 'f', -1, 64), ""); err != nil {
			return err
		}
	}
	if s.dayUSD == "" {
		return nil
	}
	return s.set("limits", "limits.day.usd", s.dayUSD, "")
}

// harmOf names what a limit guards all of Hermes against. Setup proposes none against a harm that the user has seen to.
func harmOf(l settings.Limit) string {
	switch {
	case l.Job != "" || l.Profile != "":
		return ""
	case l.Unit == settings.Repeats:
		return "a loop"
	case l.Period == settings.Run:
		return "a long run"
	}
	return "a high bill"
}

func limitInWords(l settings.Limit) string { return l.Name() + " " + limits.Amount(l.Unit, l.Max) }
