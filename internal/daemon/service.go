package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/settings"
)

// Service is "herma up" as the system starts it at login.
type Service struct {
	// Command is the program's absolute path, and its arguments.
	Command []string
	// Store is herma's own folder.
	Store string
}

// Installed says where a service was written, and has shell commands that start it and show its output.
type Installed struct{ Path, Start, Log string }

// Install writes a systemd user unit or a launchd agent. It starts nothing.
func (s Service) Install(goos string, getenv func(string) string) (Installed, error) {
	var done Installed
	var text string
	switch home := getenv("HOME"); {
	case goos != "linux" && goos != "darwin":
		return done, errors.New("--install knows systemd and launchd only: " +
			"have this system's scheduler start 'herma up' at login")
	case home == "":
		return done, errors.New("cannot tell where to install the service: set HOME")
	case goos == "darwin":
		log := filepath.Join(s.Store, "up.log")
		text = s.agent(log)
		done.Path = filepath.Join(home, "Library", "LaunchAgents", "herma.up.plist")
		done.Start = "launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/herma.up.plist"
		done.Log = "tail " + strconv.Quote(log)
	default:
		config := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		text = s.unit()
		done.Path = filepath.Join(config, "systemd", "user", "herma.service")
		done.Start = "systemctl --user daemon-reload && systemctl --user enable --now herma && loginctl enable-linger"
		done.Log = "journalctl --user -u herma"
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(done.Path), 0o755), os.MkdirAll(s.Store, 0o700)); err != nil {
		return done, err
	}
	return done, fsutil.Write(done.Path, []byte(text))
}

func (s Service) unit() string {
	literal := strings.NewReplacer("%", "%%").Replace
	words := []string{literal(strconv.Quote(s.Command[0]))}
	for _, word := range s.Command[1:] { // systemd expands $NAME in the arguments, but not in the program
		words = append(words, literal(strconv.Quote(strings.ReplaceAll(word, "$", "$$"))))
	}
	return fmt.Sprintf(`[Unit]
Description=herma: the record and the daily backup of Hermes Agent

[Service]
ExecStart=%s
Environment=%s
EnvironmentFile=-%s
Restart=on-failure
RestartSec=30
Nice=10

[Install]
WantedBy=default.target
`, strings.Join(words, " "), literal(strconv.Quote("HERMA_HOME="+s.Store)), literal(settings.EnvFile(s.Store)))
}

func (s Service) agent(log string) string {
	var words string
	for _, word := range s.Command {
		words += "\n    <string>" + html.EscapeString(word) + "</string>"
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>herma.up</string>
  <key>ProgramArguments</key>
  <array>%s
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>HERMA_HOME</key><string>%s</string>
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key><string>%[3]s</string>
  <key>StandardErrorPath</key><string>%[3]s</string>
</dict>
</plist>
`, words, html.EscapeString(s.Store), html.EscapeString(log))
}
