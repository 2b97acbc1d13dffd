package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/fsutil"
)

// A Manager is systemd or launchd, as it runs the one service of an account.
type Manager struct {
	// Path is the service's file.
	Path    string
	launchd bool
}

// ManagerOf returns the service manager of a system.
func ManagerOf(goos string, getenv func(string) string) (Manager, error) {
	switch home := getenv("HOME"); {
	case goos != "linux" && goos != "darwin":
		return Manager{}, errors.New(
			"herma knows systemd and launchd only: have this system's scheduler start 'herma up' at login",
		)
	case home == "":
		return Manager{}, errors.New("cannot tell where to install the service: set HOME")
	case goos == "darwin":
		return Manager{Path: filepath.Join(home, "Library", "LaunchAgents", "herma.up.plist"), launchd: true}, nil
	default:
		config := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		return Manager{Path: filepath.Join(config, "systemd", "user", "herma.service")}, nil
	}
}

// Serves reports whether a service is installed that works on this folder of herma's.
func (m Manager) Serves(store string) bool {
	return strings.Contains(fsutil.ReadOrEmpty(m.Path), m.variableLine("HERMA_HOME", store))
}

// LacksPath reports whether the installed service runs on the system's PATH, as that of an earlier herma does.
func (m Manager) LacksPath() bool {
	return fsutil.Exists(m.Path) && !strings.Contains(fsutil.ReadOrEmpty(m.Path), "PATH")
}

// LogCommand is a shell command that shows the service's output.
func (m Manager) LogCommand(store string) string {
	if m.launchd {
		return "tail " + strconv.Quote(logPath(store))
	}
	return "journalctl --user -u herma"
}

// Check fails if this account has no service manager to talk to, as in a container.
func (m Manager) Check(ctx context.Context) error {
	command := []string{"systemctl", "--user", "show-environment"}
	if m.launchd {
		command = []string{"launchctl", "print", launchdDomain()}
	}
	if err := manage(ctx, command...); err != nil {
		return fmt.Errorf("no service manager answers for this account (%w)", err)
	}
	return nil
}

// Start starts the service anew, now and at each login. Where the account may ask for it, that is at each boot.
func (m Manager) Start(ctx context.Context) error {
	if m.launchd {
		_ = manage(ctx, "launchctl", "bootout", launchdDomain(), m.Path) // it need not be loaded
		return manage(ctx, "launchctl", "bootstrap", launchdDomain(), m.Path)
	}
	for _, words := range [][]string{{"daemon-reload"}, {"enable", "herma"}, {"restart", "herma"}} {
		if err := manage(ctx, append([]string{"systemctl", "--user"}, words...)...); err != nil {
			return err
		}
	}
	_ = manage(ctx, "loginctl", "--no-ask-password", "enable-linger") // Lingers tells
	return nil
}

// IsActive reports whether the manager has the service running.
func (m Manager) IsActive(ctx context.Context) bool {
	if m.launchd {
		out, _ := manageOutput(ctx, "launchctl", "print", launchdDomain()+"/herma.up")
		return strings.Contains(out, "state = running")
	}
	return manage(ctx, "systemctl", "--user", "is-active", "herma") == nil
}

// IsEnabled reports whether the service starts at the next login.
func (m Manager) IsEnabled(ctx context.Context) bool {
	return m.launchd || manage(ctx, "systemctl", "--user", "is-enabled", "herma") == nil
}

// Lingers reports whether the service outlasts a logout.
func (m Manager) Lingers(ctx context.Context) bool {
	if m.launchd {
		return true
	}
	out, _ := manageOutput(ctx, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger")
	return strings.Contains(out, "Linger=yes")
}

// Remove stops the service, if the manager answers, and deletes its file.
func (m Manager) Remove(ctx context.Context) error {
	switch {
	case m.Check(ctx) != nil:
	case m.launchd:
		_ = manage(ctx, "launchctl", "bootout", launchdDomain(), m.Path) // it need not be loaded
	default:
		if err := manage(ctx, "systemctl", "--user", "disable", "--now", "herma"); err != nil {
			return err
		}
	}
	return os.Remove(m.Path)
}

func launchdDomain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func manage(ctx context.Context, command ...string) error {
	out, err := manageOutput(ctx, command...)
	if err != nil {
		return fmt.Errorf("%s: %s", strings.Join(command, " "), cmp.Or(out, err.Error()))
	}
	return nil
}

func manageOutput(ctx context.Context, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}
