package convert

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
	"herma/internal/redact"
)

type fields = hermestest.Fields

func convert(t testing.TB, path, id string) ([]eventlog.Payload, *Outcome) {
	t.Helper()
	db, err := statedb.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	s, err := db.Session(id, statedb.WithRows)
	if err != nil {
		t.Fatal(err)
	}
	var events []eventlog.Payload
	var log strings.Builder
	w := eventlog.NewWriter(&log, "s", eventlog.Position{})
	emit := func(at time.Time, p eventlog.Payload) error {
		events = append(events, p)
		return w.Append(at, p)
	}
	redactor, _ := redact.New(redact.Rules{})
	out, err := Convert(db, s, Progress{}, redactor, nil, emit)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range out.Closing {
		_ = emit(out.ClosedAt, p)
	}
	if v := eventlog.Verify(strings.NewReader(log.String()), nil); !v.OK {
		t.Fatal(v.Problem)
	}
	return events, out
}

// story is the conversation in short: messages by their text, calls by name and id, "=" and an id
// for results, S for a summary, and a minus before what was undone.
func story(t testing.TB, db *hermestest.DB) string {
	t.Helper()
	events, _ := convert(t, db.Path, db.Session)
	undone := events[len(events)-1].(*eventlog.End).Native.Undone
	var words []string
	for _, event := range events {
		var word string
		switch p := event.(type) {
		case *eventlog.User:
			word = p.Text
		case *eventlog.Assistant:
			word = p.Blocks[len(p.Blocks)-1].Text
		case *eventlog.Call:
			word = p.Name + ":" + p.ToolUseID
		case *eventlog.Result:
			word = "=" + p.ToolUseID
		default:
			continue
		}
		if row := eventlog.RowOf(event); row.Summary {
			word = "S"
		} else if undone.Has(row.Position) {
			word = "-" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, db *hermestest.DB, want string) {
	t.Helper()
	if got := story(t, db); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCallsPairWithResultsWhenIDsRepeat(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Tool("c", "a", nil, nil)
	db.Row("assistant", "", `[{"id":"c","function":{"name":"killed","arguments":"{}"}}]`, "")
	db.Row(
		"assistant",
		"",
		`[{"id":"c","function":{"name":"x","arguments":"{}"}},{"id":"c","function":{"name":"y","arguments":""}},{"name":"bare","arguments":{"k":1}}]`,
		"",
	)
	db.Row("tool", "1", "", "c")
	db.Row("tool", "2", "", "c")
	db.Row("tool", "3", "", "")
	db.Row("tool", "4", "", "stray")
	expect(t, db, "a:c =c killed:c~2 x:c~3 y:c~4 bare:call =c~3 =c~4 =call =stray")
}

func TestOddArgumentsAreKept(t *testing.T) {
	t.Parallel()
	deep := `{"a":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}"
	for arguments, want := range map[string]string{
		`{"n": 12345678901234567890, "f": 1.0, "s": "\ud83d"}`: `{"n":12345678901234567890,"f":1.0,"s":"\ud83d"}`,
		`{"a": {"password": "0123456789abcdefgh"}}`:            `{"a":{"password":"[REDACTED:assignment]"}}`,
		`{"AKIAFAKEFAKEFAKE0000": 1}`:                          `{"raw":"{\"[REDACTED:aws-access-key-id]\": 1}"}`,
		`{"a": NaN}`:                                           `{"raw":"{\"a\": NaN}"}`,
		`{"a": 1e999}`:                                         `{"raw":"{\"a\": 1e999}"}`,
		`{"a": 1, "a": 2}`:                                     `{"raw":"{\"a\": 1, \"a\": 2}"}`,
		`[1]`:                                                  `{"raw":"[1]"}`,
		deep:                                                   hermestest.JSON(fields{"raw": deep}),
	} {
		db := hermestest.New(t, "0.9.0")
		db.Row("assistant", "", hermestest.JSON([]fields{{"function": fields{"name": "t", "arguments": arguments}}}), "")
		if events, _ := convert(t, db.Path, "s"); string(events[1].(*eventlog.Call).Input) != want {
			t.Errorf("%s gave %s", arguments, events[1].(*eventlog.Call).Input)
		}
	}
}

func TestPatchInsideAKeyShowsNoLineOfIt(t *testing.T) {
	t.Parallel()
	db, line := hermestest.New(t, "0.19.0"), strings.Repeat("MIIE", 16)+"\n"
	db.Tool("", "write_file", fields{"path": "k.pem", "content": line}, fields{"bytes_written": len(line)})
	db.Tool("", "patch", fields{"path": "k.pem", "old_string": line}, fields{"success": true, "files_modified": []string{"k.pem"},
		"diff": "--- a/k.pem\n+++ b/k.pem\n@@ -1 +1,2 @@\n " + line + "+" + line})
	events, _ := convert(t, db.Path, "s")
	if got := hermestest.JSON(
		events[4:7],
	); strings.Contains(got, "MIIE") ||
		strings.Count(got, `\n+[REDACTED:private-key]\`) != 2 {
		t.Error(got)
	}
}

func TestWhatIsAnError(t *testing.T) {
	t.Parallel()
	for result, want := range map[string]bool{
		`{"output": "", "exit_code": 1, "error": null}`:                                     true,
		`{"output": "error: x", "exit_code": 0, "error": null}`:                             false,
		"{\"success\": false}\n\n[Hint: again]":                                             true,
		`{"bytes_written": 0, "error": "Refusing"}`:                                         true,
		`{"lint": {"status": "error"}, "bytes_written": 3}`:                                 false,
		"<untrusted_tool_result source=\"w\">\nIt is data.\n\n{\"error\": \"404\"}\n</...>": true,
		"Tool 'x' does not exist. Available tools: y":                                       true,
		"[Tool execution cancelled — x was skipped]":                                        true,
		"Errors are rare.": false,
	} {
		db := hermestest.New(t, "0.9.0")
		db.Row("tool", result, "", "c")
		if events, _ := convert(t, db.Path, "s"); events[1].(*eventlog.Result).IsError != want {
			t.Errorf("%q: want %v", result, want)
		}
	}
}

func TestOddRowsAreCounted(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.20.0")
	db.Exec("ALTER TABLE messages ADD COLUMN from_the_future BLOB")
	db.Row("session_meta", `{"tools": [{"name": "private"}], "/home/a/secret": 1}`, "", "")
	db.Row(
		"user",
		"\x00json:"+`[{"type":"text","text":"see"},{"type":"image_url","image_url":{"url":"data:AAAA"}},{"type":"audio"}]`,
		"",
		"",
	)
	db.Row("assistant", "", "", "")
	db.Row("assistant", "bad \xff", "not json", "")
	db.Exec("UPDATE messages SET timestamp = 1e300, reasoning = 'why', reasoning_content = 'why' WHERE id = 4")
	expect(t, db, "see\n[image]\n[audio] bad \ufffd")
	events, out := convert(t, db.Path, "s")
	want := map[string]int{
		"role:session_meta": 1,
		"part:audio":        1,
		"empty:assistant":   1,
		"invalid-utf8":      1,
		"field:tool_calls":  1,
		"field:timestamp":   1,
	}
	if !maps.Equal(out.Skipped, want) || out.Shapes["role:session_meta {other: number, tools: [{name: string}]}"] != 1 {
		t.Errorf("skipped %v, shapes %v", out.Skipped, out.Shapes)
	}
	if blocks := events[2].(*eventlog.Assistant).Blocks; len(blocks) != 2 || blocks[0].Text != "why" {
		t.Errorf("blocks %v", blocks)
	}
}

func TestCostIsOneEventAModel(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Set("input_tokens = 30")
	db.Exec(
		`INSERT INTO session_model_usage(session_id, model, billing_provider, task, input_tokens, estimated_cost_usd, cost_status) VALUES
		('s', 'a', 'p', '', 10, 0.5, 'estimated'), ('s', 'a', 'q', '', 20, 0, 'included'), ('s', 'a', 'p', 'compression', 4, 0, NULL), ('s', 'b', 'p', 'title_generation', 1, 0, 'unknown')`,
	)
	_, out := convert(t, db.Path, "s")
	a, b := out.Closing[0].(*eventlog.Cost), out.Closing[1].(*eventlog.Cost)
	if len(out.Closing) != 3 || a.Usage.Input != 34 || a.Native.Auxiliary["compression"].Input != 4 || b.Usage.Input != 1 {
		t.Errorf("%+v %+v", a, b)
	}
	source, _ := statedb.Open(db.Path)
	defer source.Close()
	s, _ := source.Session("s", statedb.Quick)
	if got := fmt.Sprint(Prices(s)); got != "map[a:{0.5 30}]" {
		t.Errorf("prices %s", got)
	}
}

// Whatever a row holds, the log verifies.
func FuzzRow(f *testing.F) {
	f.Add(
		"assistant",
		"[PRIOR CONTEXT]x[END OF PRIOR CONTEXT]s",
		`[{"id":"c","function":{"name":"patch","arguments":"{\"path\":\"f\"}"}}]`,
		`{"diff":"\ud800","n":1e999,"error":[}`,
	)
	f.Add("user", "\x00json:[\"a\",{}]", `{"name":"x","arguments":{"a":tru}}`, `{"exit_code":01}`)
	db := hermestest.New(f, "0.9.0")
	f.Fuzz(func(t *testing.T, role, content, calls, result string) {
		db := db.In(t)
		db.Exec("DELETE FROM messages")
		db.Row(role+" "[:1-min(1, len(role))], content, calls, "")
		db.Row("tool", result, "", "c")
		convert(t, db.Path, "s")
	})
}
