// Package integrations holds the shims that herma installs into other programs.
package integrations

import _ "embed"

// The files of the Hermes plugin.
var (
	//go:embed hermes_plugin/__init__.py
	PluginCode []byte
	//go:embed hermes_plugin/plugin.yaml
	PluginManifest []byte
)
