package daemon

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestServicesQuoteTheirPaths(t *testing.T) {
	home := t.TempDir()
	service := Service{Command: []string{"/opt/my tools/herma", "up", "--home", `/h/100% "R&D" $x`}, Store: home + "/store"}
	install := func(goos string) []byte {
		done, err := service.Install(goos, func(name string) string { return map[string]string{"HOME": home}[name] })
		data, readErr := os.ReadFile(done.Path)
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		return data
	}
	if unit := string(install("linux")); !strings.Contains(unit,
		`ExecStart="/opt/my tools/herma" "up" "--home" "/h/100%% \"R&D\" $$x"`+"\n") {
		t.Errorf("got %s", unit)
	}
	var agent struct {
		Command []string `xml:"dict>array>string"`
	}
	if err := xml.Unmarshal(install("darwin"), &agent); err != nil || !slices.Equal(agent.Command, service.Command) {
		t.Errorf("got %q, %v", agent.Command, err)
	}
}

func TestACommandIsReadBackAndReplaced(t *testing.T) {
	for _, goos := range []string{"linux", "darwin"} {
		home := t.TempDir()
		getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
		service := Service{Command: []string{"/opt/$$ tools/herma", "up", "--home", `/h/100%% "R&D" $x`}, Store: home}
		m, _ := ManagerOf(goos, getenv)
		if _, err := service.Install(goos, getenv); err != nil || !slices.Equal(m.Command(), service.Command) {
			t.Fatalf("%s: %q, %v", goos, m.Command(), err)
		}
		moved := []string{"/bin/herma", "up"}
		if err := m.ReplaceCommand(service.Command, moved); err != nil || !slices.Equal(m.Command(), moved) {
			t.Errorf("%s: %q, %v", goos, m.Command(), err)
		}
		if err := os.WriteFile(m.Path, []byte("[Service]\nExecStart=\"/bin/herma\" \"up\" --no-backup\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if m.Command() != nil {
			t.Errorf("%s: the user's own spelling was read as %q", goos, m.Command())
		}
	}
}

func FuzzUnitCommand(f *testing.F) {
	f.Add("/opt/$$ tools/herma", `/h/100%% "R&D" $x`)
	f.Add("a\\", "\n\xff")
	f.Fuzz(func(t *testing.T, program, argument string) {
		command := []string{program, argument}
		if got := readUnitCommand(Manager{}.commandLines(command)); !slices.Equal(got, command) {
			t.Errorf("%q was read back from a unit as %q", command, got)
		}
		if got := readAgentCommand(Manager{launchd: true}.commandLines(command)); !slices.Equal(got, command) {
			t.Errorf("%q was read back from an agent as %q", command, got)
		}
	})
}
