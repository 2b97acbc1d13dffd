package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"herma/internal/base/lists"
)

// A file is a parsed YAML file. Its methods read nodes strictly, and treat an
// empty node as an empty mapping or list.
type file struct {
	path string
	root *yaml.Node
}

func parse(path string, data []byte) (file, error) {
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
	return f.at(n, fmt.Errorf(format, args...))
}

func (f file) at(n *yaml.Node, err error) error { return fmt.Errorf("%s:%d: %w", f.path, n.Line, err) }

func isEmpty(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// split lists the errors that were joined into one.
func split(err error) (errs []error) {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	for _, inner := range joined.Unwrap() {
		errs = append(errs, split(inner)...)
	}
	return errs
}

// pairs visits all keys and values of a mapping, and joins the errors.
func (f file) pairs(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode && !isEmpty(n) {
		return f.errorf(n, "expected keys with values")
	}
	var errs []error
	for pair := range slices.Chunk(n.Content, 2) {
		errs = append(errs, visit(resolved(pair[0]), resolved(pair[1])))
	}
	return errors.Join(errs...)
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
		i := slices.IndexFunc(known, func(k field) bool { return foldKey(k.key) == foldKey(key.Value) })
		if i < 0 {
			return f.unknownKey(key, lists.Map(known, func(k field) string { return k.key }))
		}
		if seen[i] {
			return f.errorf(key, "%s is given twice", known[i].key)
		}
		seen[i] = true
		return known[i].read(value)
	})
}

func (f file) unknownKey(key *yaml.Node, known []string) error {
	return f.at(key, unknownKeyError{key.Value, strings.Join(known, ", ")})
}

type unknownKeyError struct{ key, known string }

func (e unknownKeyError) Error() string {
	return fmt.Sprintf("unknown key %q; the keys here are: %s", e.key, e.known)
}

// foldKey makes cacheRead, cache_read and Cache-Read the same.
func foldKey(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
}

// items visits all items of a list, and joins the errors.
func (f file) items(n *yaml.Node, visit func(*yaml.Node) error) error {
	if n.Kind != yaml.SequenceNode && !isEmpty(n) {
		return f.errorf(n, `expected a list: write [a, b], or start each item with "- "`)
	}
	return errors.Join(lists.Map(n.Content, func(item *yaml.Node) error { return visit(resolved(item)) })...)
}

func (f file) text(n *yaml.Node) (string, error) {
	if n.Kind != yaml.ScalarNode || n.Value == "" {
		return "", f.errorf(n, "expected text: put it in single quotes")
	}
	return n.Value, nil
}

// into returns a field's reader that stores what read gives.
func into[T any](to *T, read func(*yaml.Node) (T, error)) func(*yaml.Node) error {
	return func(n *yaml.Node) (err error) {
		*to, err = read(n)
		return err
	}
}

// listOf returns a field's reader that appends each item of a list which has no mistake.
func listOf[T any](f file, to *[]T, read func(*yaml.Node) (T, error)) func(*yaml.Node) error {
	return func(list *yaml.Node) error {
		return f.items(list, func(item *yaml.Node) error {
			value, err := read(item)
			if err == nil {
				*to = append(*to, value)
			}
			return err
		})
	}
}

func (f file) boolean(to *bool) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if isEmpty(n) || n.Decode(to) != nil {
			return f.errorf(n, "expected true or false")
		}
		return nil
	}
}

func (f file) count(to *int) func(*yaml.Node) error {
	return func(n *yaml.Node) error {
		if n.ShortTag() != "!!int" || n.Decode(to) != nil || *to < 0 {
			return f.errorf(n, "expected a whole number from 0 up")
		}
		return nil
	}
}
