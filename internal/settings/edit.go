package settings

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"herma/internal/base/fsutil"
)

// A Draft is config.yaml while it is being edited. An edit rewrites only the lines of its own setting.
type Draft struct {
	path string
	// saved is the file as it was read. text has no byte order mark, and ends its lines with \n.
	saved, text string
}

// Path is that of config.yaml in herma's folder.
func Path(dir string) string { return filepath.Join(dir, "config.yaml") }

// Edit reads config.yaml. A missing file is an empty one.
func Edit(dir string) (*Draft, error) {
	data, err := os.ReadFile(Path(dir))
	if fsutil.IgnoreMissing(err) != nil {
		return nil, err
	}
	return draftOf(Path(dir), string(data))
}

func draftOf(path, saved string) (*Draft, error) {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), saved)
	d := &Draft{path: path, saved: saved, text: strings.ReplaceAll(text, "\r\n", "\n")}
	_, err := d.root()
	return d, err
}

func (d *Draft) root() (*yaml.Node, error) {
	f, err := parse(d.path, []byte(d.text))
	if err == nil && f.root.Kind != yaml.MappingNode && !isEmpty(f.root) {
		err = f.errorf(f.root, "expected keys with values")
	}
	return f.root, err
}

// Settings are those that the draft would give.
func (d *Draft) Settings() Settings { return fromText(d.path, []byte(d.text), nil) }

// Text is the whole draft.
func (d *Draft) Text() string { return d.text }

// splitKey reads a key such as backup.keep.days. A name with a dot in it stands in double quotes.
func splitKey(key string) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(key))
	reader.Comma = '.'
	names, err := reader.Read()
	if err != nil || slices.Contains(names, "") || strings.ContainsAny(key, "\r\n") {
		return nil, fmt.Errorf("%q is no key: join names with dots, as in backup.every", key)
	}
	return names, nil
}

// keyIndex returns the place of a name among the nodes of a mapping, or -1.
func keyIndex(mapping *yaml.Node, name string) int {
	for _, isSame := range []func(string) bool{
		func(key string) bool { return key == name },
		func(key string) bool { return foldKey(key) == foldKey(name) },
	} {
		for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
			if isSame(mapping.Content[i].Value) {
				return i
			}
		}
	}
	return -1
}

func (d *Draft) find(key string) *yaml.Node {
	names, err := splitKey(key)
	node, rootErr := d.root()
	if err != nil || rootErr != nil {
		return nil
	}
	for _, name := range names {
		i := keyIndex(node, name)
		if i < 0 {
			return nil
		}
		node = resolved(node.Content[i+1])
	}
	return node
}

// Has reports whether the file gives a key a value.
func (d *Draft) Has(key string) bool { return d.find(key) != nil && !isEmpty(d.find(key)) }

// List returns the items of a key that takes a list, or one item without the list.
func (d *Draft) List(key string) (items []string) {
	if d.Has(key) {
		f := file{path: d.path}
		_ = oneOrListOf(f, &items, f.text)(d.find(key)) // Settings has the faults
	}
	return items
}

// Get returns what the file says of a key, or else its default, or else nil. It is an error if there is no such setting.
func (d *Draft) Get(key string) (value any, isDefault bool, err error) {
	if d.Has(key) {
		err = d.find(key).Decode(&value)
		return value, false, err
	}
	if _, err := splitKey(key); err != nil {
		return nil, false, err
	}
	if unknown, isUnknown := errors.AsType[unknownKeyError](new(Draft).SetValue(key, nil)); isUnknown {
		return nil, false, unknown
	}
	if defaults := (Draft{text: defaultsText()}); defaults.Has(key) {
		err = defaults.find(key).Decode(&value)
	}
	return value, true, err
}

// Set gives a key a value that is written in YAML, such as 1m, [a, b] or {usd: 10}.
func (d *Draft) Set(key, value string) error {
	f, err := parse("the value", []byte(value))
	// An address such as https://example.org/#hook, or "*.log", is text as it stands.
	if err != nil || f.root.Kind == yaml.ScalarNode && f.root.Style == 0 && f.root.Value != strings.TrimSpace(value) {
		if err != nil && (strings.HasPrefix(value, "[") || strings.HasPrefix(value, "{")) {
			return fmt.Errorf("%w; put an item that has ?, #, { or a comma into double quotes", err)
		}
		return d.SetValue(key, value)
	}
	return d.edit(key, f.root)
}

// SetValue gives a key a text, a number or a list.
func (d *Draft) SetValue(key string, value any) error {
	var node yaml.Node
	if err := node.Encode(value); err != nil {
		return err
	}
	return d.edit(key, &node)
}

// Unset takes a key out, so that its default holds.
func (d *Draft) Unset(key string) error {
	if d.find(key) == nil {
		_, _, err := d.Get(key)
		return err
	}
	return d.edit(key, nil)
}

// edit gives a key a value, or with nil takes it out. It refuses an edit that would bring a new mistake into the file.
func (d *Draft) edit(key string, value *yaml.Node) error {
	names, err := splitKey(key)
	if err != nil {
		return err
	}
	root, err := d.root()
	if err != nil {
		return err
	}
	edited := Draft{path: d.path, saved: d.saved, text: splice(d.text, root, names, value)}
	// The tree now holds the value too, and the new text must say the same as the tree.
	var wanted, got map[string]any
	after, err := edited.root()
	if err != nil || root.Decode(&wanted) != nil || after.Decode(&got) != nil ||
		len(wanted)+len(got) > 0 && !reflect.DeepEqual(wanted, got) {
		return fmt.Errorf("%s: a repeated key or its layout keeps herma from editing it safely: change %s by hand", d.path, key)
	}
	known := map[string]int{}
	for _, fault := range d.Settings().Faults {
		known[withoutPlace(fault).Error()]++
	}
	for _, fault := range edited.Settings().Faults {
		if known[withoutPlace(fault).Error()]--; known[withoutPlace(fault).Error()] < 0 {
			return fmt.Errorf("%s: %w%s", key, withoutPlace(fault), dotHint(names, fault))
		}
	}
	*d = edited
	return nil
}

// dotHint explains an unknown key that may be a part of a model's or a job's name.
func dotHint(names []string, fault error) string {
	if len(names) > 3 && errors.As(fault, new(unknownKeyError)) {
		return ". Put a name that has a dot into double quotes"
	}
	return ""
}

// withoutPlace takes the file and the line off a fault.
func withoutPlace(fault error) error { return cmp.Or(errors.Unwrap(fault), fault) }

// IsChanged reports whether saving would change the file.
func (d *Draft) IsChanged() bool {
	was, _ := draftOf(d.path, d.saved)
	return was.text != d.text
}

// Save writes the draft with the line ends that the file had. It fails if someone has changed the file meanwhile.
func (d *Draft) Save() error {
	if !d.IsChanged() {
		return nil
	}
	if now, _ := os.ReadFile(d.path); !bytes.Equal(now, []byte(d.saved)) {
		return fmt.Errorf("%s was changed meanwhile, so it is left as it is: try again", d.path)
	}
	text := d.text
	if strings.Contains(d.saved, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if strings.HasPrefix(d.saved, "\ufeff") {
		text = "\ufeff" + text
	}
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	if err := fsutil.Edit(d.path, []byte(text)); err != nil {
		return err
	}
	d.saved = text
	return nil
}
