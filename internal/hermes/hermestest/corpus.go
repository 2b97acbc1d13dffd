// Package hermestest gives tests real Hermes databases, and writes to them as Hermes does.
//
// Real Hermes wrote the databases in testdata, against a scripted model; all keys in them are fake
// and the system prompts are blanked. Beside each is the truth, as measured on disk during the run.
package hermestest

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
)

//go:embed testdata
var corpus embed.FS

// Releases are those of which there is a database.
var Releases = []string{"0.9.0", "0.13.0", "0.16.0", "0.19.0", "0.20.0"}

// Truth is what a session really did.
type Truth struct {
	Scenario  string                       `json:"scenario"`
	Parent    string                       `json:"parent"`
	Relation  string                       `json:"relation"`
	Calls     int                          `json:"tool_calls_made"`
	Tokens    map[string]Tokens            `json:"tokens"`
	Auxiliary map[string]map[string]Tokens `json:"auxiliary_tokens"`
	// Counted is false where Hermes dropped a reply, with its call and its tokens, and saved no trace of it.
	Counted bool `json:"sessions_row_matches_tokens"`
	Edits   []struct {
		Row     int64  `json:"result_row"`
		Tool    string `json:"tool"`
		Path    string `json:"path"`
		Before  string `json:"before"`
		After   string `json:"after"`
		FromLog string `json:"from_log"`
	} `json:"edits"`
}

// Tokens are as the model served them.
type Tokens struct {
	Input     int64 `json:"input"`
	CacheRead int64 `json:"cache_read"`
	Output    int64 `json:"output"`
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Corpus puts a release's database into a new home, and returns its path and the truth by session.
func Corpus(t testing.TB, release string) (string, map[string]Truth) {
	t.Helper()
	packed := must(corpus.ReadFile("testdata/hermes-" + release + ".db.gz"))(t)
	path := filepath.Join(t.TempDir(), "state.db")
	must(0, os.WriteFile(path, must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))(t)))(t), 0o600))(t)
	return path, ParseTruth(t, must(corpus.ReadFile("testdata/hermes-"+release+".json"))(t))
}

// ParseTruth reads a truth file.
func ParseTruth(t testing.TB, data []byte) map[string]Truth {
	t.Helper()
	var file struct {
		Sessions map[string]Truth `json:"sessions"`
	}
	must(0, json.Unmarshal(data, &file))(t)
	return file.Sessions
}

// Outside returns a path in the corpus that may not be copied into the project: the folder that
// HERMA_CORPUS names. Without that variable it skips the test.
func Outside(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv("HERMA_CORPUS") == "" {
		t.Skip("HERMA_CORPUS is not set")
	}
	return filepath.Join(os.Getenv("HERMA_CORPUS"), name)
}
