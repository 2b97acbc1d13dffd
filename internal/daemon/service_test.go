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
