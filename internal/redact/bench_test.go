package redact

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// goSource returns Go source and prose in which token, secret and password are
// frequent, as tool results of about 2 KB.
func goSource(b *testing.B) (texts []string) {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output() // under -trimpath, the runtime has none
	if err != nil {
		b.Fatal(err)
	}
	for _, dir := range []string{"go/parser", "go/types", "net/http", "crypto/tls", "encoding/json"} {
		paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", dir, "*.go"))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				b.Fatal(err)
			}
			for ; len(data) > 2000; data = data[2000:] {
				texts = append(texts, `{"content": `+quote(string(data[:2000]))+`}`)
			}
		}
	}
	return texts
}

func measure(b *testing.B, name string, texts []string, redact func(string, Counts) string) {
	b.Run(name, func(b *testing.B) {
		b.SetBytes(int64(len(strings.Join(texts, ""))))
		for b.Loop() {
			for _, text := range texts {
				redact(text, nil)
			}
		}
	})
}

func manySecrets(n int, value func(int) string) Rules {
	secrets := make([]Secret, n)
	for i := range secrets {
		secrets[i] = Secret{"KEY", value(i)}
	}
	return rulesFor(secrets...)
}

func BenchmarkRedact(b *testing.B) {
	texts := goSource(b)
	usual := manySecrets(40, func(i int) string { return fmt.Sprint(i, fill(40)) })
	usual.Patterns, usual.Allow = []Pattern{{"ticket", `\bACME-\d+`}}, []string{`.*EXAMPLE`}
	r := mustNew(b, usual)

	measure(b, "everything", texts, r.Text)
	measure(b, "diff", texts, r.Diff)
	measure(b, "shapes", texts, mustNew(b, Rules{}).Text)
	measure(b, "known", texts, func(s string, _ Counts) string { r.known.find(s, nil); return s })
	measure(b, "5000 values", texts, mustNew(b, manySecrets(5000, func(i int) string { return fmt.Sprint(i, fill(40)) })).Text)
	measure(b, "5000 values with a frequent anchor", texts,
		mustNew(b, manySecrets(5000, func(i int) string { return fmt.Sprint("return", fill(40+i%50), i) })).Text)

	var unfiltered []*regexp.Regexp
	for _, rule := range plainShapes() {
		unfiltered = append(unfiltered, regexp.MustCompile(rule.re.String()[1:]))
	}
	measure(b, "plain regexps", texts[:100], func(s string, _ Counts) string {
		for _, re := range unfiltered {
			s = re.ReplaceAllLiteralString(s, "")
		}
		return s
	})
}

// BenchmarkHostile shows linear time: both sizes run at about the same rate.
func BenchmarkHostile(b *testing.B) {
	begin, _ := pem("")
	r := mustNew(b, rulesFor(Secret{"A", "aaaaaaaaaaaa"}, Secret{"B", `\\\\\\\\`}))
	for _, unit := range []string{"sk-", "eyJ", "token=", "token ", "bearer ", "a://b:", "xoxb-", "a", `\`, begin, "AKIA", "[REDACTED:x]token=" + fill(16)} {
		for _, size := range []int{1 << 16, 1 << 20} {
			measure(b, fmt.Sprintf("%.10q/%d", unit, size), []string{strings.Repeat(unit, size/len(unit))}, r.Text)
		}
	}
}
