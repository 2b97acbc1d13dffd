// Package integrations holds the shims that herma installs into other programs.
package integrations

import (
	"embed"
	"io/fs"
	"slices"
)

//go:embed hermes_plugin/*.py hermes_plugin/plugin.yaml paperclip_adapter
var files embed.FS

// File is a file of a shim. Its name starts at the shim's folder.
type File struct {
	Name string
	Data []byte
}

// HermesPlugin is the Python plugin, less the herma.json that herma adds. Its entry point comes last.
func HermesPlugin() []File { return filesIn("hermes_plugin") }

// PaperclipAdapter is the JavaScript package, less the herma.json that herma adds.
func PaperclipAdapter() []File { return filesIn("paperclip_adapter") }

func filesIn(folder string) (list []File) {
	// What is embedded can always be read.
	_ = fs.WalkDir(files, folder, func(path string, entry fs.DirEntry, _ error) error {
		if data, _ := files.ReadFile(path); !entry.IsDir() {
			list = append(list, File{path[len(folder)+1:], data})
		}
		return nil
	})
	slices.Reverse(list)
	return list
}
