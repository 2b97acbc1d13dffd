package conf

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// A Splice is a change to a text, by which it can be taken back.
type Splice struct {
	Removed  string `json:"removed"`
	Inserted string `json:"inserted"`
}

var errLayout = errors.New(
	"its layout or encoding keeps herma from editing it safely: add herma to the list plugins.enabled by hand " +
		"(to uninstall, take it out), and run this again",
)

// EnabledPlugins lists the plugins that Hermes loads.
func (s Setting) EnabledPlugins() []string {
	if !s.Get("plugins.enabled").IsList() {
		return nil
	}
	return slices.DeleteFunc(s.Get("plugins.enabled").Strings(),
		func(name string) bool { return slices.Contains(s.Get("plugins.disabled").Strings(), name) })
}

// offsetOf is where a node begins in the text.
func offsetOf(text string, n *yaml.Node) int {
	at := bomLength(text)
	if breaks := yamlBreak().FindAllStringIndex(text, n.Line-1); len(breaks) > 0 {
		at = breaks[len(breaks)-1][1]
	}
	start, _ := locateScalar(text, at, n)
	return start
}

func lineStart(text string, at int) int {
	return max(strings.LastIndexByte(text[:at], '\n')+1, bomLength(text))
}

// EnablePlugin adds a name to plugins.enabled in the text of a config.yaml, and changes nothing else.
func EnablePlugin(text, name string) (string, Splice, error) {
	config, err := ParseConfig(text)
	plugins, enabled := config.Get("plugins"), config.Get("plugins.enabled")
	if err != nil || enabled.IsList() && slices.Contains(enabled.Strings(), name) {
		return text, Splice{}, err
	}
	eol := lineEnd(text)
	parent, entry := enabled, name
	for _, outer := range []struct {
		setting Setting
		entry   string
	}{{plugins, "enabled: [" + name + "]"}, {config, "plugins: {enabled: [" + name + "]}"}} {
		if parent.node == nil {
			parent, entry = outer.setting, outer.entry
		}
	}
	var at int
	var splice Splice
	switch n := parent.node; {
	case parent == config && n.Style != yaml.FlowStyle:
		at = len(text)
		splice.Inserted = "plugins:" + eol + "  enabled:" + eol + "    - " + name + eol
		if strings.TrimPrefix(text, "\ufeff") != "" && !strings.HasSuffix(text, "\n") {
			splice.Inserted = eol + splice.Inserted
		}
	case !parent.IsSet():
		at = offsetOf(text, n)
		splice = Splice{Removed: n.Value, Inserted: "[" + name + "]"}
		if parent == plugins {
			splice.Inserted = "{" + entry + "}"
		}
		if n.Value == "" {
			splice.Inserted = " " + splice.Inserted
		}
	case n.Style == yaml.FlowStyle:
		at = offsetOf(text, n) + 1
		splice.Inserted = entry
		if len(n.Content) > 0 {
			splice.Inserted += ", "
		}
	case parent == enabled && parent.IsList():
		entry = "- " + name
		fallthrough
	case parent.IsMap():
		first := offsetOf(text, n.Content[0])
		at = lineStart(text, first)
		splice.Inserted = strings.Repeat(" ", indentOf(text[at:first])) + entry + eol
	}
	if at+len(splice.Removed) > len(text) {
		return text, Splice{}, errLayout
	}
	edited := text[:at] + splice.Inserted + text[at+len(splice.Removed):]
	if !differsByPlugin(edited, text, name) {
		return text, Splice{}, errLayout
	}
	return edited, splice, nil
}

// DisablePlugin takes a name out of plugins.enabled: by undoing the splice that put it there, or if
// Hermes has since rewritten the file, by removing the item.
func DisablePlugin(text, name string, added Splice) (string, error) {
	config, err := ParseConfig(text)
	enabled := config.Get("plugins.enabled")
	index := slices.Index(enabled.Strings(), name)
	if err != nil || index < 0 {
		return text, err
	}
	start := offsetOf(text, enabled.Items()[index].node)
	item := yamlListItem().FindString(text[start:])
	lineEnd := start + strings.IndexByte(text[start:]+"\n", '\n') + 1
	candidates := []string{text[:lineStart(text, start)] + text[min(lineEnd, len(text)):], text[:start] + text[start+len(item):]}
	if from := start - strings.Index(added.Inserted, name); added.Inserted != "" && from >= 0 &&
		strings.HasPrefix(text[from:], added.Inserted) {
		candidates = slices.Insert(candidates, 0, text[:from]+added.Removed+text[from+len(added.Inserted):])
	}
	for _, candidate := range candidates {
		if differsByPlugin(text, candidate, name) {
			return candidate, nil
		}
	}
	return text, errLayout
}

var yamlListItem = lazy.Regexp(`^[^,\]\s]*(?:\s*,\s*)?`)

// differsByPlugin reports whether two configs hold the same values but for one enabled plugin.
func differsByPlugin(with, without, name string) bool {
	var values [2][]string
	for i, text := range []string{with, without} {
		config, err := ParseConfig(text)
		enabled := config.Get("plugins.enabled")
		if err != nil || (enabled.IsList() && slices.Contains(enabled.Strings(), name)) != (i == 0) {
			return false
		}
		scalars, _ := Scalars(text)
		for _, s := range scalars {
			key, _, _ := strings.Cut(s.Key, "[")
			mayDiffer := (key == "plugins.enabled" || key == "plugins") && slices.Contains([]string{name, "null", "~"}, s.Value)
			if !mayDiffer {
				values[i] = append(values[i], key+"="+s.Value)
			}
		}
	}
	return slices.Equal(values[0], values[1])
}
