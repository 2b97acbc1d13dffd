package main

import (
	"herma/internal/base/finding"
	"herma/internal/base/lists"
	"herma/internal/daemon"
	"herma/internal/health"
	"herma/internal/hermes/running"
	"herma/internal/settings"
)

// monitor checks health for "up", and tells of each new problem on stderr.
func (a *app) monitor(o *upOptions) (*daemon.Monitor, error) {
	checker, notifier, err := a.checker(nil)
	if err != nil {
		return nil, err
	}
	checker.Prices, checker.WatchesFleet = a.livePrices(o), len(o.fleet.pull) > 0
	checker.Alerts = func() []finding.Finding { return notifier.Findings(true) }
	checker.AwakeAt = running.BootTime()
	var told news
	return &daemon.Monitor{Checker: checker, Notifier: notifier, Done: func(r health.Report) {
		for _, line := range told.of(lists.Map(r.Problems(), problemLine)) {
			a.log("%s", line)
		}
	}}, nil
}

func problemLine(f finding.Finding) string {
	return string(f.Severity) + ": " + f.Problem + " (" + f.ID + ")"
}

// livePrices reads the prices at each use, so that an edit needs no restart. The import tells of mistakes in config.yaml.
func (a *app) livePrices(o *upOptions) func() settings.Prices {
	return func() settings.Prices {
		table, err := o.prices(settings.Load(a.store.Dir()))
		if err != nil {
			a.warnOnce(err.Error())
		}
		return table
	}
}
