package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes"
)

// The parts of setup that leave the machine: alerts, and the copy of the backup.

// addTo plans more items of a list. shown stands for an item, which may hold a secret.
func (s *setup) addTo(part, key string, items []string, shown func(string) string) error {
	for _, item := range items {
		have := s.draft.List(key)
		if slices.Contains(have, item) {
			continue
		}
		if err := s.draft.SetValue(key, append(have, item)); err != nil {
			return err
		}
		s.change(part, "add "+shown(item)+" to "+key)
	}
	return nil
}

func whole(text string) string { return text }

// schemeOnly hides the part of an address that may be a secret.
func schemeOnly(address string) string {
	if scheme, _, isURL := strings.Cut(address, "://"); isURL {
		return scheme + "://…"
	}
	return address
}

func isThroughHermes(route string) bool { return strings.HasPrefix(strings.ToLower(route), "hermes:") }

func (s *setup) planChat() error {
	config, chats := s.draft.Settings(), s.chosen[0].Chats(s.getenv)
	var chosen hermes.Chat
	switch {
	case s.chat == "none":
	case s.chat != "":
		chosen.Platform = strings.TrimPrefix(s.chat, "hermes:")
		if i := slices.IndexFunc(chats, func(c hermes.Chat) bool { return c.Platform == chosen.Platform }); i >= 0 {
			chosen = chats[i]
		}
	case !slices.ContainsFunc(config.Notify.To, isThroughHermes):
		// A chat whose owner is known is less likely to be a group.
		slices.SortStableFunc(chats, func(a, b hermes.Chat) int { return min(1, len(b.Owner)) - min(1, len(a.Owner)) })
		if i := slices.IndexFunc(chats, func(c hermes.Chat) bool {
			return s.agrees(fmt.Sprintf("Send alerts to Hermes's home channel on %s (%s)?", c.Platform, c.Channel))
		}); i >= 0 {
			chosen = chats[i]
		}
	}
	if routes := config.Notify.To; len(routes) > 0 {
		s.keep("alerts", "to "+strings.Join(lists.Map(routes, schemeOnly), ", "))
	}
	if chosen.Platform != "" {
		if err := s.addTo("alerts", "notify.to", []string{"hermes:" + chosen.Platform}, whole); err != nil {
			return err
		}
	}
	owners := s.owners
	if owner := chosen.Platform + ":" + chosen.Owner; len(owners)+len(config.Owners) == 0 && chosen.Owner != "" &&
		s.agrees("Let "+owner+" approve, pause and stop from the chat?") {
		owners = []string{owner}
	}
	return s.addTo("owners", "owners", owners, whole)
}

// hasOwnRoute reports whether word can get out while Hermes is broken.
func (s *setup) hasOwnRoute() bool {
	n := s.draft.Settings().Notify
	return n.Heartbeat != "" || len(n.Command) > 0 ||
		slices.ContainsFunc(n.To, func(to string) bool { return !isThroughHermes(to) })
}

func (s *setup) planSecondRoute() error {
	addRoutes := func(routes ...string) error { return s.addTo("alerts", "notify.to", routes, schemeOnly) }
	setHeartbeat := func(url string) error { return s.set("alerts", "notify.heartbeat", url, schemeOnly(url)) }
	if err := addRoutes(s.routes...); err != nil {
		return err
	}
	if s.heartbeat != "" {
		return setHeartbeat(s.heartbeat)
	}
	if s.hasOwnRoute() {
		return nil
	}
	err := s.askFor("An address for alerts that does not need Hermes, such as ntfy://ntfy.sh/SECRET-TOPIC",
		func(route string) error { return addRoutes(route) })
	return errors.Join(err, s.askFor("A heartbeat URL, whose service tells you when this machine falls silent", setHeartbeat))
}

// askFor asks until the answer looks like an address, and passes it to take. An empty answer skips the question.
func (s *setup) askFor(what string, take func(string) error) error {
	for {
		answer := s.input(what + " (Enter skips):")
		if answer == "" {
			return nil
		}
		if strings.Contains(answer, "://") || strings.HasPrefix(answer, "$") {
			return take(answer)
		}
		s.err.say("An address has :// in it.")
	}
}

func (s *setup) planUpload() error {
	setUpload := func(url string) error { return s.set("copy", "backup.upload", url, "") }
	var err error
	switch had := s.draft.Settings().Backup; {
	case s.upload != "":
		err = setUpload(s.upload)
	case had.Upload+had.UploadPoints != "":
		s.keep("copy", "in "+strings.TrimSpace(had.Upload+" "+had.UploadPoints))
	default:
		err = s.askFor("A bucket for an encrypted copy of the daily backup, as s3://BUCKET/FOLDER", setUpload)
	}
	if err := errors.Join(err, s.addTo("copy", "backup.recipients", s.recipients, whole)); err != nil {
		return err
	}
	path := filepath.Join(s.store.Dir(), "backup-key.txt")
	b := s.draft.Settings().Backup
	if b.Upload != "" && b.Encrypt && len(b.Recipients) == 0 && s.serviceGetenv("HERMA_PASSPHRASE") == "" {
		if err := s.planKey(path); err != nil {
			return err
		}
	} else if !fsutil.Exists(path) {
		return nil
	}
	s.toDo("Move %s off this machine. Only that key opens the uploaded backups.", path)
	return nil
}

// planKey plans a key to encrypt uploads to. It never replaces one, which may be all that opens the earlier uploads.
func (s *setup) planKey(path string) error {
	key, err := age.GenerateX25519Identity()
	if fsutil.Exists(path) {
		key, err = age.ParseX25519Identity(strings.TrimSpace(fsutil.ReadOrEmpty(path)))
	} else {
		s.change("copy", "write a new key to "+path)
		// It must be on the disk before the settings name it.
		s.steps = slices.Insert(s.steps, 0, func() error {
			return errors.Join(os.MkdirAll(s.store.Dir(), 0o700), fsutil.Write(path, []byte(key.String()+"\n")))
		})
	}
	if err != nil {
		return fmt.Errorf("%s holds no key: move it away, or give --recipient", path)
	}
	return s.addTo(
		"copy",
		"backup.recipients",
		[]string{key.Recipient().String()},
		func(string) string { return "its public key" },
	)
}
