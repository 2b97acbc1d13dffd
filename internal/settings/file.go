package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// A file is a parsed YAML file. Its methods read nodes strictly, and treat an
// empty node as an empty mapping or list.
type file struct {
	path string
	root *yaml.Node
}

func open(path string) (file, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return file{}, err
	}
	// JSON is YAML, but for one escape that the parser lacks.
	if jsontext.Value(data).IsValid() {
		data = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, "/").Replace(string(data)))
	}
	f := file{path, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return f, nil
		case err != nil:
			return file{}, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
		case isEmpty(document.Content[0]):
		case !isEmpty(f.root):
			return file{}, f.errorf(&document, "a second document starts here: remove the ---")
		default:
			f.root = document.Content[0]
		}
	}
}

func (f file) errorf(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, n.Line, fmt.Sprintf(format, args...))
}

func isEmpty(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// pairs visits the keys and values of a mapping.
func (f file) pairs(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode && !isEmpty(n) {
		return f.errorf(n, "expected keys with values")
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if err := visit(resolved(pair[0]), resolved(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// A field is a key of a mapping, with what reads its value.
type field struct {
	key  string
	read func(*yaml.Node) error
}

// fields reads a mapping in which each of the given keys may occur once.
func (f file) fields(n *yaml.Node, known []field) error {
	seen := make([]bool, len(known))
	return f.pairs(n, func(key, value *yaml.Node) error {
		var keys []string
		for i, k := range known {
			keys = append(keys, k.key)
			if foldKey(k.key) != foldKey(key.Value) {
				continue
			}
			if seen[i] {
				return f.errorf(key, "%s is given twice", k.key)
			}
			seen[i] = true
			return k.read(value)
		}
		return f.errorf(key, "unknown key %q; the keys here are: %s", key.Value, strings.Join(keys, ", "))
	})
}

// foldKey makes cacheRead, cache_read and Cache-Read the same.
func foldKey(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
}

// items visits the items of a list.
func (f file) items(n *yaml.Node, visit func(*yaml.Node) error) error {
	if n.Kind != yaml.SequenceNode && !isEmpty(n) {
		return f.errorf(n, `expected a list: start each item with "- "`)
	}
	for _, item := range n.Content {
		if err := visit(resolved(item)); err != nil {
			return err
		}
	}
	return nil
}

func (f file) text(n *yaml.Node) (string, error) {
	if n.Kind != yaml.ScalarNode || n.Value == "" {
		return "", f.errorf(n, "expected text: put it in single quotes")
	}
	return n.Value, nil
}
