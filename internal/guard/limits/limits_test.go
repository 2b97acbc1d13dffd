package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/record/summary"
)

func TestADayEndsAtLocalMidnightAndAMonthGoesOn(t *testing.T) {
	r := newRig(t, "{day: {usd: 0.5}, month: {tokens: 700}}")
	r.expect(r.begin("a"), 3, "")
	r.expectFindings("")
	r.expect(r.begin("a"), 1, "")
	r.expectFindings("warning day.usd")
	r.restart()
	r.expect(r.begin("b"), 1, "day.usd is reached ($0.50 of $0.50 today)")
	r.expectFindings("serious day.usd")
	r.at = time.Date(2026, 3, 10, 23, 59, 58, 0, zone)
	r.expect(r.begin("b"), 0, "day.usd")
	r.expect(r.begin("b"), 2, "month.tokens")
	r.at = time.Date(2026, 4, 1, 0, 0, 0, 0, zone)
	r.expect(r.begin("b"), 5, "day.usd")
}

func TestProcessesInOtherZonesHaveTheSameDay(t *testing.T) {
	r := newRig(t, "{day: {calls: 2}}")
	r.expect(r.begin("a"), 2, "day.calls")
	r.at = time.Date(2026, 3, 10, 23, 0, 0, 0, zone)
	r.Brakes = Open(r.store, r.now, time.FixedZone("further east", 5*3600)) // where it is the 11th
	r.expect(r.begin("a"), 0, "day.calls")
	if s := r.Status(nil); s.Timezone != "UTC+02:00" || !s.Limits[0].Resets.Equal(time.Date(2026, 3, 11, 0, 0, 0, 0, zone)) {
		t.Errorf("%+v", s)
	}
	r.configure("limits: {day: {calls: 2}, timezone: Asia/Tokyo}")
	r.expect(r.begin("a"), 2, "day.calls")
	r.configure("limits: [")
	r.restart()
	if s := r.Status(nil); s.Timezone != "Asia/Tokyo" || s.Today.Calls != 2 {
		t.Errorf("%+v", s)
	}
	if name := nameOf(r.Zone(), r.at); name != "Asia/Tokyo" {
		t.Errorf("a zone with a name is marked as %s", name)
	}
}

func TestARunCountsItsSubagentsAndItsTime(t *testing.T) {
	r := newRig(t, "{run: {calls: 3, minutes: 30}}")
	run := r.begin("a")
	r.expect(run, 1, "")
	r.restart()
	r.expect(subagentOf(run), 2, "run.calls")
	r.expect(run, 0, "run.calls")
	r.expectFindings("warning run.calls:a")
	next := r.begin("a")
	r.expect(next, 1, "")
	r.at = r.at.Add(30 * time.Minute)
	r.expect(next, 0, "run.minutes")
}

func TestALoweredLimitTellsNothingOfARunThatHasEnded(t *testing.T) {
	r := newRig(t, "{run: {calls: 6}}")
	r.expect(r.begin("a"), 5, "")
	r.expectFindings("warning run.calls")
	r.configure("limits: {run: {calls: 2}}\nowners: [irc:ada]")
	r.expectFindings("")
	r.expect(r.begin("a"), 2, "starts with /herma")
}

func TestJobsAndProfilesHaveTheirOwnLimits(t *testing.T) {
	r := newRig(t, "{jobs: {Brief: {day: {calls: 2}}}, profiles: {work: {day: {calls: 1}}}}")
	r.expectFindings("warning name:work")
	r.expect(subagentOf(r.beginJob()), 1, "")
	r.expect(r.beginJob(), 1, "jobs.Brief.day.calls")
	r.expect(r.begin("chat"), 5, "")
	r.write(filepath.Join(r.home.Dir, "cron/jobs.json"), "{ damaged")
	r.expect(r.beginJob(), 0, "jobs.Brief.day.calls")
	r.home = hermes.At(filepath.Join(r.home.Dir, "profiles/work"))
	r.expect(r.begin("chat"), 1, "profiles.work.day.calls")
}

func TestOnlyTheFirstStopOfAJobIsDelivered(t *testing.T) {
	r := newRig(t, "{day: {calls: 1}}")
	expect := func(c Call, passing int, silent bool) {
		t.Helper()
		refusal := r.expect(c, passing, summary.StopPrefix)
		if strings.HasPrefix(refusal, "[SILENT]") != silent || !summary.IsStop(refusal) {
			t.Error(refusal)
		}
		r.restart()
	}
	first := r.beginJob()
	expect(subagentOf(first), 1, false)
	expect(first, 0, false)
	expect(first, 0, false) // Hermes may nudge the model once more
	expect(r.beginJob(), 0, true)
	expect(r.begin("chat"), 0, false)
	r.mark(Lift, "", time.Minute)
	r.expect(r.beginJob(), 1, "")
	r.at = r.at.Add(time.Minute)
	expect(r.beginJob(), 0, false)
	r.at = r.at.AddDate(0, 0, 1)
	expect(r.beginJob(), 1, false)
	r.mark(Pause, "", 0)
	expect(r.beginJob(), 0, false)
	expect(r.beginJob(), 0, true)
}

func TestALiftCoversWhatItNamesForAsLongAsItSays(t *testing.T) {
	r := newRig(t, "{day: {calls: 1}, jobs: {brief: {run: {calls: 2}}, brief-2: {run: {calls: 2}}}}")
	r.mark(Lift, "day", time.Hour)
	run := r.beginJob()
	r.expect(run, 2, "jobs.brief.run.calls")
	name, covered, err := LiftName(r.Limits(), "BRIEF")
	if name != "jobs.brief" || len(covered) != 1 || err != nil {
		t.Fatal(name, covered, err)
	}
	r.mark(Lift, name, 2*time.Hour)
	r.expect(run, 5, "")
	r.at = r.at.Add(time.Hour)
	r.expect(run, 0, "day.calls is reached (7 of 1")
}

func TestPausesAndStops(t *testing.T) {
	r := newRig(t, "{}")
	run, other := r.begin("a"), r.begin("b")
	r.mark(Stop, "a", StopLength)
	r.expect(subagentOf(run), 0, "ended this run")
	if verdict, _ := r.BeforeTool(r.home, run); verdict.Refusal == "" {
		t.Error("a stopped run may call a tool")
	}
	r.expect(other, 1, "")
	r.expect(r.begin("a"), 1, "")

	r.mark(Pause, JobMark("abc123"), time.Hour)
	r.mark(Pause, ProfileMark("work"), time.Hour)
	r.expect(other, 1, "")
	r.expect(subagentOf(r.beginJob()), 0, "herma resume --job abc123")
	r.at = r.at.Add(time.Hour)
	r.expect(r.beginJob(), 1, "")

	r.mark(Pause, "", time.Minute)
	r.mark(Pause, "", 0)
	r.mark(Lift, "", time.Hour)
	r.restart()
	r.expect(other, 0, "paused since")
	r.expectFindings("note all")
	r.at = r.at.Add(forgottenAfter)
	r.expectFindings("warning all")
	if removed, left, err := r.Remove(Pause, ""); len(removed) != 1 || len(left) > 0 || err != nil {
		t.Error(removed, left, err)
	}
	r.expect(other, 1, "")
}

func TestAMistakeKeepsTheLastGoodLimitsAndPrices(t *testing.T) {
	r := newRig(t, "{run: {usd: 0.2}}")
	r.expect(r.begin("a"), 2, "run.usd")
	for _, text := range []string{prices + "limits: {run: {usd: lots}}", "\tlimits: [", "limts: {run: {usd: 9}}", "", "\n"} {
		r.configure(text)
		r.expect(r.begin("a"), 2, "run.usd")
		r.restart()
		r.expect(r.begin("a"), 2, "run.usd")
		r.expectFindings("serious mistake, warning run.usd:a")
	}
	r.must(os.Remove(filepath.Join(r.store, "config.yaml")))
	r.restart()
	r.expect(r.begin("a"), 2, "run.usd")
	r.expectFindings("serious mistake, warning run.usd:a")
	r.configure("prices: {m: {input: lots}}\nlimits: {run: {usd: 0.3}}")
	r.expect(r.begin("a"), 3, "run.usd")
	hadMarker := fsutil.Exists(r.path(markerFile))
	r.configure("# no limits")
	r.expect(r.begin("a"), 9, "")
	if !hadMarker || fsutil.Exists(r.path(markerFile)) {
		t.Error("the marker does not follow the limits")
	}
	r.configure("limits: {run: {calls: 1, usd: lots}}")
	r.expect(r.begin("a"), 1, "run.calls")
	r.configure("limits: {run: {calls: 2, usd: still lots}}") // the limit before was never good
	r.expect(r.begin("a"), 2, "run.calls")
}

func TestTheFirstFormatsStillOpen(t *testing.T) {
	r := newRig(t, "[")
	r.must(os.CopyFS(r.store, os.DirFS("testdata")))
	r.expect(r.beginJob(), 0, "the job brief has been paused since 2026-03-10 02:00")
	if c := r.current(); len(c.limits) != 1 || c.limits[0].Name() != "jobs.brief.day.usd" || c.prices["m"].Input == nil {
		t.Errorf("%+v", c)
	}
	r.write(r.path("v2,pause.mark"), "")
	r.expectFindings("serious mistake, serious marks, note jobs.abc123")
}

func TestALedgerThatCannotBeWrittenCountsInMemory(t *testing.T) {
	r := newRig(t, "{day: {calls: 10}, run: {calls: 2}}")
	blocker := filepath.Join(r.store, "ledger")
	r.write(blocker, "")
	r.expect(r.begin("a"), 2, "run.calls")
	r.must(os.Remove(blocker))
	writer := r.Brakes
	r.restart()
	r.expectFindings("serious ledger")
	r.must(writer.CatchUp(nil))
	if s := r.Status(nil); s.Today.Calls != 2 || len(s.Findings) != 1 || s.Findings[0].Check != SpendCheck {
		t.Errorf("%+v", s)
	}
}

func TestALimitThatCannotCountSaysSo(t *testing.T) {
	r := newRig(t, "{day: {usd: 10}}")
	r.write(r.home.ConfigPath(), "model: {default: other}")
	r.expectFindings("warning model:other")
	c := r.begin("a")
	c.Model, c.USD = "other", new(0.5)
	r.expect(c, 1, "")
	r.expectFindings("")
	c.USD = nil
	r.expect(c, 1, "")
	if use := r.Status(nil).Limits[0]; !use.Incomplete || use.Used != 0.5 {
		t.Errorf("%+v", use)
	}
	r.expectFindings("warning model:other")
	r.configure("prices: {other: {input: 1, output: 1}}\nlimits: {day: {usd: 10}}")
	r.expectFindings("warning model:other") // its cache reads have no price
	r.configure("prices: {other: {input: 1, cacheRead: 1}}\nlimits: {day: {usd: 10}}")
	r.expectFindings("")
	c.Usage = nil
	r.configure("limits: {day: {tokens: 1000}}")
	r.expect(c, 1, "")
	r.expectFindings("warning model:other")
}

var stepShapes = map[string]string{
	"chat_completions": `{"role":"assistant","content":"try %[1]d","tool_calls":[{"id":"%[1]d","function":{"name":"t","arguments":"%[2]s"}}]}
		{"role":"tool","tool_call_id":"%[1]d","content":%[3]q}`,
	"anthropic_messages": `{"role":"assistant","content":[{"type":"tool_use","id":"%[1]d","name":"t","input":{"a":"%[2]s"}}]}
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"%[1]d","content":[{"type":"text","text":%[3]q}]}]}`,
	"bedrock_converse": `{"role":"assistant","content":[{"toolUse":{"toolUseId":"%[1]d","name":"t","input":{"a":"%[2]s"}}}]}
		{"role":"user","content":[{"toolResult":{"toolUseId":"%[1]d","content":[{"text":%[3]q}]}}]}`,
	"codex_responses": `{"type":"function_call","call_id":"%[1]d","name":"t","arguments":"%[2]s"}
		{"type":"function_call_output","call_id":"%[1]d","output":%[3]q}`,
}

func stepOf(text string) (items []jsontext.Value) {
	for line := range strings.Lines(text) {
		items = append(items, jsontext.Value(strings.TrimSpace(line)))
	}
	return items
}

func TestLoops(t *testing.T) {
	r := newRig(t, "{repeats: 3}")
	for mode, shape := range stepShapes {
		for _, c := range []struct {
			name      string
			step      func(i int) (arguments, result string)
			stoppedAt int
		}{
			{"the same", func(int) (string, string) { return "a", "b" }, 3},
			{"a cycle", func(i int) (string, string) { return fmt.Sprint(i % 3), "b" }, 9},
			{"a script", func(i int) (string, string) { return "a", fmt.Sprintf(`{"duration_seconds": 0.%d}`, i) }, 3},
			{"polling", func(i int) (string, string) { return "a", fmt.Sprint("tried ", i, " times") }, 0},
			{"other calls", func(i int) (string, string) { return fmt.Sprint(i), "ok" }, 0},
		} {
			run, stoppedAt := r.begin("a"), 0
			for i := 1; i <= 10 && stoppedAt == 0; i++ {
				arguments, result := c.step(i)
				run.Step, run.Length = stepOf(fmt.Sprintf(shape, i, arguments, result)), 2*i
				if r.call(run)+r.call(run) != "" { // the second is a retry
					stoppedAt = i
				}
			}
			if stoppedAt != c.stoppedAt {
				t.Errorf("%s, %s: stopped at %d", mode, c.name, stoppedAt)
			}
		}
	}
}

func FuzzStep(f *testing.F) {
	for _, shape := range stepShapes {
		f.Add(fmt.Sprintf(shape, 1, "a", `{"duration_seconds": 1}`))
	}
	f.Fuzz(func(t *testing.T, text string) {
		items := stepOf(text)
		if with := readStep(append(items, []byte(`{"role":"user","content":"go on"}`))); with != readStep(items) {
			t.Error("a message changed the step")
		}
	})
}

func TestChat(t *testing.T) {
	r := newRig(t, "{}\nowners: [telegram:1]")
	for text, want := range map[string]string{
		"Pause \u2014for 1h --job Morning brief": "[pause --for=1h --job=Morning brief]",
		"limits lift day.usd --for=2h":           "[limits lift --for=2h day.usd]",
		"pause 1h --job a":                       "[pause --for=1h --job=a]",
		"stop 22726f":                            "[stop 22726f]",
		"DEBUG --Full":                           "[debug --full]",
		"limits suggest":                         "[]",
		"backup --include-secrets":               "[]",
		"debug share":                            "[]",
		"debug --full share":                     "[]",
		"resume --home /x":                       "[]",
		"":                                       "[]",
	} {
		if order := r.Chat(Message{Text: text, Platform: "telegram", User: "1"}); fmt.Sprint(order.Arguments) != want {
			t.Errorf("%q: %+v", text, order)
		}
	}
	for _, sender := range []Message{{Platform: "telegram", User: "2"}, {Platform: "discord", User: "1"}, {}} {
		for _, text := range []string{"pause", "resume", "stop a", "lift", "limits lift", "limits"} {
			sender.Text = text
			if order := r.Chat(sender); (order.Arguments != nil) != (text == "limits") || order.Owner {
				t.Errorf("%+v: %+v", sender, order)
			}
		}
	}
}

func FuzzChat(f *testing.F) {
	f.Add("pause --for 1h --job a b")
	f.Add("limits lift day --end")
	f.Fuzz(func(t *testing.T, text string) {
		command, arguments, ok := parseChat(text)
		if !ok {
			return
		}
		for _, argument := range arguments[len(command.runs):] {
			flag, _, _ := strings.Cut(argument, "=")
			if !slices.Contains(command.flags, flag) && (!command.takesOperand || strings.HasPrefix(argument, "-")) {
				t.Errorf("%q gives %q", text, arguments)
			}
		}
	})
}

func FuzzMark(f *testing.F) {
	f.Add("jobs.a, b/../c", int64(1773100800000))
	f.Fuzz(func(t *testing.T, name string, since int64) {
		want := Mark{Kind: Lift, Name: name, Since: time.UnixMilli(since).UTC()}
		if got, ok := parseMark(want.fileName()); !ok || got != want || strings.ContainsAny(want.fileName(), `/\:`) {
			t.Errorf("%q gives %+v", want.fileName(), got)
		}
		if mark, ok := parseMark(name); ok && !strings.HasPrefix(name, "v1,") {
			t.Errorf("%q gives %+v", name, mark)
		}
	})
}
