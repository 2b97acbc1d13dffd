package conf

import (
	"errors"
	"io"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// maxYAML is the size of the largest text that is parsed. Its nodes can take a hundred times as much.
const maxYAML = 4 << 20

// parseYAML returns the documents of text as nodes, which, as in Python, may
// repeat a key. If text is not valid it returns the line of the fault. The
// parser's own message is not passed on, because it can quote a value.
func parseYAML(text string) (documents []*yaml.Node, badLine int) {
	if len(text) > maxYAML {
		return nil, 1 + strings.Count(text[:maxYAML], "\n")
	}
	documents, err := decodeYAML(text)
	if err == nil {
		return documents, 0
	}
	if m := yamlErrorLine().FindStringSubmatch(err.Error()); m != nil {
		line, _ := strconv.Atoi(m[1]) // only digits
		return documents, max(line, 1)
	}
	// Some faults, such as an unknown alias, come without a line: find the
	// shortest head of the text that has the same one.
	lines := strings.SplitAfter(text, "\n")
	return documents, sort.Search(len(lines), func(n int) bool {
		_, headErr := decodeYAML(strings.Join(lines[:n], ""))
		return headErr != nil && headErr.Error() == err.Error()
	})
}

var yamlErrorLine = lazy.Regexp(`^yaml: line (\d+):`)

func decodeYAML(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, err
		}
		documents = append(documents, document)
	}
}
