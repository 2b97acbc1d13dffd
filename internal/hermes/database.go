package hermes

import (
	"os"
	"slices"
)

// OwnDatabase reports whether a file is the session database of one of the homes, by whatever path.
func OwnDatabase(homes []Home, path string) bool {
	file, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(homes, func(home Home) bool {
		own, err := os.Stat(home.Database())
		return err == nil && os.SameFile(own, file)
	})
}
