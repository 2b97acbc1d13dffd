package notify

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
)

// alivePath is an empty file whose time says when a herma last looked for news to send.
func (n *Notifier) alivePath() string { return filepath.Join(n.Dir, "alive") }

// markAlive needs no room on the disk, once the file is there.
func (n *Notifier) markAlive() {
	if os.Chtimes(n.alivePath(), n.Now(), n.Now()) != nil && fsutil.MkdirAll(n.Dir) == nil {
		_ = fsutil.Write(n.alivePath(), nil) // without it, health says that nothing sends alerts
	}
}

// Findings says what is wrong with the sending of alerts. isSending says that this process sends them.
func (n *Notifier) Findings(isSending bool) (all []finding.Finding) {
	add := func(check, subject string, severity finding.Severity, problem, detail, fix string) {
		all = append(all, finding.Finding{
			ID: check + subject, Check: check, Severity: severity, Problem: problem, Detail: detail, Fix: fix,
		})
	}
	const mend = "mend it under notify in herma's config.yaml, and run 'herma notify test'"
	config := n.setup(false)
	routes := config.routes
	if config.isOff() {
		add("alerts-off", "", finding.Note, "no alerts are set up, so nobody hears of a problem", "",
			"'herma notify --help' says how to turn them on")
		return all
	}
	if len(routes) == 0 {
		add("alerts-off", "", finding.Note, "only a heartbeat is set up, which stops at a problem but cannot say which", "",
			"'herma notify --help' says how to add a route")
	}
	err := n.file.Read(func(s *state) {
		for _, r := range routes {
			if r.err != nil {
				add("alert-route", ":"+r.id, finding.Serious, "alerts cannot go to "+r.name, r.err.Error(), mend)
			} else if _, d := s.next(r.id); d != nil && d.Attempts > 0 {
				add("alert-route", ":"+r.id, finding.Serious, "alerts do not get out to "+r.name, d.Error,
					"they wait and are tried again; 'herma notify test' tries the route now")
			}
		}
		if beat := n.heartbeatRoute(config.Heartbeat); config.Heartbeat != "" && beat.err != nil {
			add("heartbeat", "", finding.Warning, "the heartbeat cannot be sent", beat.err.Error(), mend)
		} else if config.Heartbeat != "" && s.Heartbeat.Failures >= missedBeats {
			add("heartbeat", "", finding.Warning, "the heartbeat does not get out", s.Heartbeat.Error, mend)
		}
	})
	if err != nil {
		add("outbox", "", finding.Warning, "the outbox cannot be read", err.Error(), "mend the cause that 'herma health' shows")
	}
	if config.Heartbeat == "" && !slices.ContainsFunc(routes, func(r route) bool { return !r.viaHermes }) {
		add("alerts-fragile", "", finding.Warning, "alerts go only through Hermes, so none would come if its home were lost", "",
			"add a second route or a heartbeat under notify in herma's config.yaml")
	}
	if last := fsutil.ModTime(n.alivePath()); !isSending && n.Now().Sub(last) > time.Minute {
		severity := finding.Note
		if !last.IsZero() && n.Now().Sub(last) > time.Hour {
			severity = finding.Warning
		}
		add("alerts-idle", "", severity, "alerts are set up, but no 'herma up' is running to send them", "",
			"start it; 'herma up --install' keeps it running")
	}
	return all
}

// Mistakes names the routes that cannot work as they are written.
func (n *Notifier) Mistakes() (mistakes []string) {
	config := n.setup(false)
	for _, r := range config.routes {
		if r.err != nil {
			mistakes = append(mistakes, "alerts cannot go to "+r.name+": "+r.err.Error())
		}
	}
	if beat := n.heartbeatRoute(config.Heartbeat); config.Heartbeat != "" && beat.err != nil {
		mistakes = append(mistakes, "the heartbeat cannot be sent: "+beat.err.Error())
	}
	return mistakes
}
