package main

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/daemon"
	"herma/internal/guard"
	"herma/internal/health/notify"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/settings"
)

// A proof is something that setup has tried. Text says what was seen.
type proof struct {
	setupLine
	OK bool `json:"ok"`
}

// note adds a proof: the good news, or else the error.
func (s *setup) note(part, good string, err error) {
	if s.ctx.Err() != nil {
		return
	}
	p, mark := proof{setupLine{part, good}, err == nil}, s.out.paint(green, "ok    ")
	if err != nil {
		p.Text, mark, s.report.OK = err.Error(), s.out.paint(red, "FAILED"), false
	}
	s.report.Proofs = append(s.report.Proofs, p)
	s.say("  %s %s %s", s.out.paint(dim, sprintf("%-9s", part)), mark, p.Text)
}

func (s *setup) prove() {
	s.say("\n%s", s.out.paint(bold, "Proof"))
	s.getenv = s.serviceGetenv
	s.proveAlerts()
	s.proveGuard()
	s.proveBackups()
	if s.manager != nil { // last, so that it finds the first backup made
		s.proveService()
	}
	s.findWhatIsLeft()
	s.findOtherProblems()
}

func (s *setup) proveService() {
	var err error
	if s.startsService {
		err = s.startService()
	}
	// Beside another 'herma up', a page that is served proves nothing about the service.
	if err = cmp.Or(err, s.unwatched); err != nil || !s.isUpByHand {
		s.note("service", "'herma up' is running", err)
	}
	if !s.manager.Lingers(s.ctx) {
		s.toDo("Run 'sudo loginctl enable-linger $USER', or the service stops when you log out.")
	}
}

func (s *setup) proveAlerts() {
	_, notifier, err := s.checker(nil)
	var entry notify.Entry
	if err == nil {
		entry, err = notifier.Test(s.ctx)
	}
	switch {
	case errors.Is(err, notify.ErrNoRoute):
		s.toDo("No alert can reach you. Add a route: herma setup --notify ntfy://ntfy.sh/SECRET-TOPIC")
	case err != nil:
		s.note("alert", "", err)
	case !s.hasOwnRoute():
		s.toDo("Alerts go only through Hermes, so none arrives if it is broken. Add --notify or --heartbeat.")
	}
	for _, d := range entry.Deliveries {
		var failure error
		if d.State != notify.Sent {
			failure = errors.New(d.Name + ": " + d.Error)
			s.toDo("If the address of %s is wrong, correct or delete it under notify in %s.", d.Name, s.configPath())
		}
		s.note("alert", d.Name+" took a test", failure)
	}
}

func (s *setup) proveGuard() {
	for _, home := range s.homesWhere(func(h hermes.Home) bool { return !errors.Is(plugin.Inspect(h), plugin.ErrNotInstalled) }) {
		err := plugin.Try(s.ctx, home)
		s.note("guard", "the plugin in "+home.Dir+" refused a forbidden call, and let a harmless one pass", err)
	}
}

func (s *setup) proveBackups() {
	b, err := s.backups()
	if err != nil {
		s.note("backup", "", err)
		return
	}
	config := s.settings().Backup
	if s.manager != nil {
		b.Getenv = s.serviceGetenv
	}
	uploaded, err := b.DailyAnew(s.ctx, config)
	switch {
	case config.Upload != "" && !config.Daily:
		s.toDo("Nothing is uploaded while backup.daily is false.")
	case config.Upload != "":
		s.note("copy", "the daily backup was uploaded as "+uploaded, err)
		if path := settings.EnvFile(s.store.Dir()); err != nil && s.manager != nil && fsutil.Exists(path) {
			s.toDo("If a key or an address of the bucket is wrong, correct it in %s, which the service reads.", path)
		}
	case err != nil:
		s.note("backup", "", err)
	}
	if config.Upload+config.UploadPoints == "" {
		s.toDo("The backups are only on this machine. Add a copy: herma setup --upload s3://BUCKET/FOLDER")
	}
	if config.Every == 0 && !config.Daily {
		s.toDo("Nothing is backed up, since backup.daily and backup.every are off.")
		return
	}
	name, err := daemon.TryRestore(s.ctx, b)
	s.note("restore", filepath.Base(name)+" was restored into a scratch folder", err)
}

// findWhatIsLeft names what keeps the plugin from working as it was set up.
func (s *setup) findWhatIsLeft() {
	var findings []finding.Finding
	needsRestart := false
	for _, home := range s.homesWhere(func(h hermes.Home) bool { return plugin.Inspect(h) == nil }) {
		var g guarded
		s.noteSettings(home, &g)
		if err := g.noteRunning(home); err != nil {
			needsRestart = true
			s.toDo("%s (a gateway: hermes gateway restart).", err)
		}
		for _, warning := range g.Warnings {
			s.toDo("%s: %s.", cmp.Or(home.Profile, home.Dir), warning)
		}
	}
	if !needsRestart { // which they would only say again
		findings = guard.CheckTracking(s.chosen, s.store, s.tracker())
		if brakes := s.brakes(); brakes.AreOn() {
			status, _ := s.limitsResult(brakes) // the chosen homes were found
			findings = append(findings, status.Findings...)
		}
	}
	for _, f := range findings {
		if f.Severity == finding.Serious {
			s.note(f.Check, "", errors.New(f.Problem+": "+f.Fix))
		} else if f.IsProblem() {
			s.toDo("%s: %s.", f.Problem, f.Fix)
		}
	}
}

// findOtherProblems names what is seriously wrong with Hermes itself, such as a wiped home or a dead gateway.
func (s *setup) findOtherProblems() {
	proven := []string{"guard", "guard-loaded", "limits", "track", "alert-route", "backup-failed", "points-failed"}
	if checked := s.glanceAtHealth(s.settings().Prices, nil); checked != nil {
		for _, f := range checked.Findings {
			if f.Severity == finding.Serious && !slices.Contains(proven, f.Check) {
				s.toDo("%s: %s.", f.Problem, f.Fix)
			}
		}
	}
}
