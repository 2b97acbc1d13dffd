package main

import (
	"errors"
	"runtime"

	"herma/internal/base/announce"
	"herma/internal/daemon"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

func (s *setup) planRemoval() error {
	// The service goes first, or it would send an alert about the guard.
	manager, err := daemon.ManagerOf(runtime.GOOS, s.getenv)
	switch hasService := err == nil && manager.Serves(s.store.Dir()); {
	case !hasService:
		s.noteRunningUp()
	case s.selection.Profile == "":
		s.change("service", "stop it, and delete "+manager.Path, func() error {
			defer s.noteRunningUp()
			return manager.Remove(s.ctx)
		})
	}
	s.changeHomes("tracking", "turn it off in", s.homesWhere(s.tracker().IsOn), s.endTracking)
	s.changeHomes("engine", "go back to Hermes's own in", s.homesWhere(func(home hermes.Home) bool {
		engine, _ := plugin.EngineOf(home) // the removal of the plugin tells of a broken config.yaml
		return engine.Served
	}), func(home hermes.Home) error {
		engine, err := plugin.FindEngine(plugin.DefaultEngine)
		return errors.Join(err, plugin.UseEngine(home, engine, "", s.store.Dir()))
	})
	plugged := s.homesWhere(plugin.HasTrace)
	s.changeHomes("plugin", "take it out of", plugged, func(home hermes.Home) error {
		_, err := plugin.Uninstall(home)
		return err
	})
	if len(plugged) > 0 {
		s.toDo("Restart any Hermes that is running (a gateway: hermes gateway restart).")
	}
	if s.questions == nil || len(s.steps) == 0 {
		return nil
	}
	if !isYes(s.input("Take herma out of Hermes? The guard, the limits, tracking and alerts end. [y/N]")) {
		return errors.New("you did not agree")
	}
	return nil
}

// noteRunningUp tells of a 'herma up' that goes on: one that was started by hand, or a service whose manager is silent.
func (s *setup) noteRunningUp() {
	if announce.IsServed(s.store.Dir()) {
		s.toDo("Stop the 'herma up' that is running.")
	}
}
