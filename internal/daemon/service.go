package daemon

import (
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
	// Path is the PATH of whoever installs it. The system's own may lack Hermes, as in a virtual environment.
	Path string
}

// Installed says where a service was written, and has shell commands that start it and show its output.
type Installed struct{ Path, Start, Log string }

// Install writes a systemd user unit or a launchd agent. It starts nothing.
func (s Service) Install(goos string, getenv func(string) string) (Installed, error) {
	m, err := ManagerOf(goos, getenv)
	if err != nil {
		return Installed{}, err
	}
	done := Installed{
		Path: m.Path, Log: m.LogCommand(s.Store),
		Start: "systemctl --user daemon-reload && systemctl --user enable --now herma && loginctl enable-linger",
	}
	if m.launchd {
		done.Start = "launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/herma.up.plist"
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.Path), 0o755), os.MkdirAll(s.Store, 0o700)); err != nil {
		return done, err
	}
	return done, fsutil.Write(m.Path, []byte(m.text(s)))
}

func (m Manager) text(s Service) string {
	variables := []string{m.variableLine("HERMA_HOME", s.Store), m.variableLine("PATH", s.Path)}
	if m.launchd {
		return s.agent(strings.Join(variables, "\n    "))
	}
	return s.unit(strings.Join(variables, "\n"))
}

// variableLine is the line of a service that sets a variable.
func (m Manager) variableLine(name, value string) string {
	if m.launchd {
		return "<key>" + name + "</key><string>" + html.EscapeString(value) + "</string>"
	}
	return "Environment=" + literal(strconv.Quote(name+"="+value))
}

// literal keeps systemd from reading a percent sign as a specifier.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func logPath(store string) string { return filepath.Join(store, "up.log") }

func (s Service) unit(variables string) string {
	return fmt.Sprintf(`[Unit]
Description=herma: the record, the backups and the alerts of Hermes Agent

[Service]
ExecStart=%s
%s
EnvironmentFile=-%s
Restart=on-failure
RestartSec=30
Nice=10

[Install]
WantedBy=default.target
`, unitCommand(s.Command), variables, literal(settings.EnvFile(s.Store)))
}

func (s Service) agent(variables string) string {
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>herma.up</string>
  <key>ProgramArguments</key>
  <array>%s
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    %s
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key><string>%[3]s</string>
  <key>StandardErrorPath</key><string>%[3]s</string>
</dict>
</plist>
`, agentCommand(s.Command), variables, html.EscapeString(logPath(s.Store)))
}
