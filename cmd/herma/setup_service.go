package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"herma/internal/base/announce"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/s3"
	"herma/internal/daemon"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/settings"
)

const keepUpRunning = "Keep 'herma up' running. Without it there are no alerts, no restore points and no page"

// savedVariables are those that the service starts with.
func (s *setup) savedVariables() map[string]string {
	return conf.EnvValues(fsutil.ReadOrEmpty(settings.EnvFile(s.store.Dir())))
}

// serviceGetenv gives a variable as the service will see it, once setup has passed the shell's on.
func (s *setup) serviceGetenv(name string) string {
	return cmp.Or(s.savedVariables()[name], s.shellGetenv(name))
}

func (s *setup) planService() error {
	isUp := announce.IsServed(s.store.Dir())
	manager, err := daemon.ManagerOf(runtime.GOOS, s.getenv)
	isOurs := err == nil && manager.Serves(s.store.Dir())
	if err == nil && !isOurs && fsutil.Exists(manager.Path) {
		err = errors.New(manager.Path + " is for another folder of herma's")
	}
	if err == nil && !s.noService {
		err = manager.Check(s.ctx)
	}
	switch {
	case (s.noService || err != nil) && isUp:
		s.keep("service", "'herma up' is running")
		return nil
	case err != nil && !s.noService:
		s.toDo("%s. No service was installed: %s.", keepUpRunning, err)
		return nil
	case s.noService || !isOurs && !s.agrees("Run 'herma up' as a service, from now on?"):
		s.toDo("%s.", keepUpRunning)
		return nil
	}
	if s.listen != "" {
		if _, err := listenHost(s.listen, defaultListen); err != nil {
			return err
		}
	}
	service, err := s.service(&upOptions{listen: s.listen, noToken: true})
	if err != nil {
		return err
	}
	s.manager = &manager
	if isOurs {
		s.planCommand(service.Command)
	} else {
		s.startsService = true
		s.change("service", "write "+manager.Path, func() error {
			_, err := service.Install(runtime.GOOS, s.getenv)
			return err
		})
	}
	s.planVariables()
	isActive := isOurs && manager.IsActive(s.ctx)
	if isUp && !isActive {
		s.isUpByHand = true
		s.toDo("Stop the 'herma up' that you started by hand, since the service does its work.")
	}
	switch dir := s.store.Dir(); {
	case s.startsService || !isActive || !isUp || !manager.IsEnabled(s.ctx):
		s.startsService = true
		s.change("service", "start it")
	case announce.IsOlderThan(dir, service.Command[0]) || announce.IsOlderThan(dir, settings.EnvFile(dir)):
		s.startsService = true
		s.change("service", "start it anew, since herma or its variables have changed")
	case s.unwatched == nil:
		s.keep("service", "running")
	}
	return nil
}

// planCommand points the installed service at this program, these profiles and --listen.
// Its other flags are the user's, and stay.
func (s *setup) planCommand(wanted []string) {
	manager := s.manager
	installed := manager.Command()
	if installed == nil {
		if s.listen != "" {
			s.toDo("Add --listen %s to %s, whose command you have written yourself.", s.listen, manager.Path)
		}
		return
	}
	command := slices.Concat(wanted[:1], installed[1:])
	watched := hermes.At(flagValue(installed, "--home"))
	switch {
	case s.watchesChosen(installed):
	case s.selection.Profile == "" && fsutil.RealPath(watched.Root()) == fsutil.RealPath(s.chosen[0].Dir):
		command = withFlag(command, "--home", s.chosen[0].Dir) // it watched one of these profiles
		if i := slices.Index(command, "--profile"); i >= 0 {
			command = slices.Delete(command, i, min(i+2, len(command)))
		}
	default:
		s.unwatched = fmt.Errorf("it does not watch all of %s, so no alert would come. "+
			"'herma up --install' writes it anew, with the flags that you give", s.chosen[0].Dir)
	}
	if s.listen != "" {
		command = withFlag(command, "--listen", s.listen)
	}
	if !slices.Equal(command, installed) {
		s.startsService = true
		s.change(
			"service",
			"change its command in "+manager.Path,
			func() error { return manager.ReplaceCommand(installed, command) },
		)
	}
}

// watchesChosen reports whether a command line of 'herma up' covers the homes that are being set up.
func (s *setup) watchesChosen(command []string) bool {
	dir, profile := fsutil.RealPath(flagValue(command, "--home")), flagValue(command, "--profile")
	if profile != "" && profile != s.selection.Profile {
		return false
	}
	return dir == fsutil.RealPath(s.chosen[0].Dir) || dir == fsutil.RealPath(s.chosen[0].Root())
}

func flagValue(command []string, flag string) string {
	if i := slices.Index(command, flag); i >= 0 && i+1 < len(command) {
		return command[i+1]
	}
	return ""
}

func withFlag(command []string, flag, value string) []string {
	if i := slices.Index(command, flag); i >= 0 && i+1 < len(command) {
		return slices.Concat(command[:i+1], []string{value}, command[i+2:])
	}
	return slices.Concat(command, []string{flag, value})
}

// planVariables passes on the variables that the settings need. A service does not see the shell's.
func (s *setup) planVariables() {
	config := s.draft.Settings()
	needed := config.Notify.Variables()
	if s.manager.LacksPath() {
		needed = append(needed, "PATH")
	}
	if b := config.Backup; b.Upload+b.UploadPoints != "" {
		needed = append(needed, s3.Variables...)
		if len(b.Recipients) == 0 {
			needed = append(needed, "HERMA_PASSPHRASE")
		}
	}
	var names []string
	for _, name := range needed {
		if s.savedVariables()[name] == "" && s.shellGetenv(name) != "" {
			names = lists.AppendNew(names, name)
		}
	}
	if len(names) == 0 {
		return
	}
	if runtime.GOOS == "darwin" {
		s.toDo("Give the service %s, under EnvironmentVariables in its file.", strings.Join(names, ", "))
		return
	}
	path := settings.EnvFile(s.store.Dir())
	s.startsService = true
	s.change("service", "copy "+strings.Join(names, ", ")+" to "+path, func() error {
		text, err := fsutil.ReadText(path)
		if fsutil.IgnoreMissing(err) != nil {
			return err
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		for _, name := range names {
			text += settings.EnvLine(name, s.shellGetenv(name))
		}
		return fsutil.Edit(path, []byte(text))
	})
}

// startService returns once the service has its page up.
func (s *setup) startService() error {
	if err := s.manager.Start(s.ctx); err != nil {
		return err
	}
	for deadline := time.Now().Add(30 * time.Second); !announce.IsServed(s.store.Dir()); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) || s.ctx.Err() != nil {
			return errors.New("it was started, but does not run: see " + s.manager.LogCommand(s.store.Dir()))
		}
	}
	return nil
}
