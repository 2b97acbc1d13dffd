package export

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/view/markdown"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func recorded(t *testing.T, database string) func(id string) *Session {
	st := store.New(t.TempDir())
	_, err := (&ingest.Importer{Store: st, Now: time.Now}).Import(t.Context(),
		[]ingest.Database{{Path: database, Home: hermes.At(filepath.Dir(database))}}, nil, ingest.Options{})
	check(t, err)
	return func(id string) *Session {
		log, err := st.Open(id)
		check(t, err)
		defer log.Close()
		s, err := Read(st, log, nil, func(eventlog.Payload) {})
		check(t, err)
		return s
	}
}

func spansIn(t *testing.T, data []byte) []span {
	var request struct {
		Resources []struct {
			Scopes []struct {
				Spans []span `json:"spans"`
			} `json:"scopeSpans"`
		} `json:"resourceSpans"`
	}
	check(t, json.Unmarshal(data, &request))
	return request.Resources[0].Scopes[0].Spans
}

func TestCorpusKeepsEveryCallAndToken(t *testing.T) {
	t.Parallel()
	for _, release := range hermestest.Releases {
		database, truths := hermestest.Corpus(t, release)
		read := recorded(t, database)
		for id, truth := range truths {
			s, prompt := read(id), int64(0)
			if !truth.Counted {
				continue
			}
			for _, tokens := range truth.Tokens {
				prompt += tokens.Input + tokens.CacheRead
			}
			checkTrajectory(t, s, truth, prompt)
			checkTrace(t, s, truth)
		}
	}
}

func checkTrajectory(t *testing.T, s *Session, truth hermestest.Truth, prompt int64) {
	var text bytes.Buffer
	var got atifTrajectory
	check(t, s.ATIF(&text))
	check(t, json.Unmarshal(text.Bytes(), &got))
	calls := 0
	for i, step := range got.Steps {
		calls += len(step.Calls)
		if step.ID != i+1 || step.Source != "agent" && step.Calls != nil || len(step.Calls) != len(step.Observation.Results) {
			t.Fatalf("%s: %+v", s.ID, step)
		}
		for j, result := range step.Observation.Results {
			if result.Call != step.Calls[j].ID {
				t.Errorf("%s: %+v", s.ID, step)
			}
		}
	}
	if total := int64(
		got.Metrics["total_prompt_tokens"].(float64),
	); calls != truth.Calls || total < prompt ||
		len(truth.Auxiliary) == 0 && total != prompt {
		t.Errorf("%s: %d calls and %d tokens, want %d and %d", s.ID, calls, total, truth.Calls, prompt)
	}
}

func checkTrace(t *testing.T, s *Session, truth hermestest.Truth) {
	var text bytes.Buffer
	check(t, s.Trace(true).Write(&text))
	spans, seen, calls := spansIn(t, text.Bytes()), map[string]bool{}, 0
	for i, span := range spans {
		if strings.HasPrefix(span.Name, "execute_tool ") {
			calls++
		}
		if root := spans[0]; seen[span.ID] || len(span.ID) != 16 || len(span.Trace) != 32 ||
			(span.Parent == root.ID) != (i > 0) ||
			span.Start < root.Start ||
			span.End < span.Start ||
			span.End > root.End {
			t.Errorf("%s: %+v", s.ID, span)
		}
		seen[span.ID] = true
	}
	if calls != truth.Calls {
		t.Errorf("%s: %d tool spans, want %d", s.ID, calls, truth.Calls)
	}
}

const hostile = "EVIL` ``\n````\n</pre></title><script>EVIL</script><img src=x onerror=EVIL>\n\n# EVIL\n[EVIL](javascript:EVIL) ![EVIL](EVIL) `"

func hostileSession(t *testing.T) *Session {
	db := hermestest.New(t, "0.19.0")
	db.Turn(hostile, hostile)
	db.Tool("", hostile, hermestest.Fields{"command": hostile}, hermestest.Fields{"output": hostile, "error": hostile})
	db.Tool(
		"",
		"write_file",
		hermestest.Fields{"path": hostile, "content": hostile},
		hermestest.Fields{"bytes_written": len(hostile)},
	)
	db.Row("tool", hostile, "", "answers nothing")
	db.Set("title = ?, source = ?, cwd = ?", hostile, hostile, "/"+hostile)
	return recorded(t, db.Path)("s")
}

func TestSessionTextStaysText(t *testing.T) {
	t.Parallel()
	s, asIs := hostileSession(t), func(text string) string { return text }
	var report, page, spans bytes.Buffer
	check(t, s.Markdown(&report, asIs))
	inCode := 0
	var walk func(nodes []markdown.Node)
	walk = func(nodes []markdown.Node) {
		for _, n := range nodes {
			if n.Tag == "pre" || n.Tag == "code" {
				inCode += strings.Count(fmt.Sprint(n), "EVIL")
			} else {
				walk(n.Children)
			}
		}
	}
	walk(new(markdown.Renderer).Render(report.String()))
	if inCode == 0 || inCode != strings.Count(report.String(), "EVIL") {
		t.Errorf("only %d are in code:\n%s", inCode, &report)
	}
	check(t, s.HTML(&page, asIs))
	if tag := regexp.MustCompile(`<(script|img)|<[^>]*EVIL`).
		FindString(page.String()); tag != "" ||
		!strings.Contains(page.String(), "&lt;script&gt;EVIL") {
		t.Errorf("the page has %q", tag)
	}
	s.Source, s.steps[2].calls[0].name = "cli", "tool"
	check(t, s.Trace(false).Write(&spans))
	if strings.Contains(spans.String(), "EVIL") {
		t.Errorf("content is in %s", &spans)
	}
}

func TestSend(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	for i := range 5 {
		db.Turn(fmt.Sprint(i), strings.Repeat("long ", batchBytes/12))
	}
	trace := recorded(t, db.Path)("s").Trace(true)
	var requests, spans int
	var answer func(http.ResponseWriter)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/v1/traces" || r.Header.Get("Authorization") != "Basic a=" ||
			r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s %v", r.URL, r.Header)
		}
		requests++
		switch {
		case answer != nil:
			answer(w)
		case requests == 2:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			spans += len(spansIn(t, body))
		}
	}))
	defer server.Close()
	collector, err := NewCollector(server.URL, "x=y, Authorization=Basic%20a=")
	check(t, err)
	check(t, collector.Send(t.Context(), trace))
	if requests != 4 || spans != 6 {
		t.Errorf("%d spans in %d requests", spans, requests)
	}
	for want, how := range map[string]func(http.ResponseWriter){
		"rejected 2: too old": func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}`)
		},
		"401 Unauthorized who": func(w http.ResponseWriter) { http.Error(w, "who", http.StatusUnauthorized) },
		"307": func(w http.ResponseWriter) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusTemporaryRedirect)
		},
	} {
		answer = how
		if err := collector.Send(t.Context(), trace); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
