package settings

import (
	"path/filepath"
	"strings"
)

// EnvFile is the file of variables that the service of "herma up" starts with.
func EnvFile(dir string) string { return filepath.Join(dir, "service.env") }

// EnvLine sets a variable in that file.
func EnvLine(name, value string) string {
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + "\"\n"
}

// Variables names those that the addresses refer to.
func (n Notify) Variables() (names []string) {
	for _, address := range append([]string{n.Heartbeat}, n.To...) {
		for _, reference := range variable().FindAllString(address, -1) {
			names = append(names, strings.Trim(reference, "${}"))
		}
	}
	return names
}
