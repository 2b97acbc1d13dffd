// Package integrations holds the shims that herma installs into other programs.
package integrations

import (
	"embed"
	"io/fs"
)

// The files of the Hermes plugin.
var (
	//go:embed hermes_plugin/__init__.py
	PluginCode []byte
	//go:embed hermes_plugin/plugin.yaml
	PluginManifest []byte
)

//go:embed paperclip_adapter
var paperclipAdapter embed.FS

// PaperclipAdapter is the JavaScript package for Paperclip, less the herma.json that herma adds.
func PaperclipAdapter() fs.FS {
	files, _ := fs.Sub(paperclipAdapter, "paperclip_adapter") // the name is valid
	return files
}
