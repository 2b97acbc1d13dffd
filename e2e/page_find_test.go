//go:build e2e && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/view/viewtest"
)

// longOutput has 300 lines, of which one holds a text.
func longOutput(line int, text string) string {
	lines := slices.Repeat([]string{"compiling"}, 300)
	lines[line] = text
	return strings.Join(lines, "\n")
}

// visibleIn is true of an element that is in the window, and not scrolled out of its box.
const visibleIn = "(e => { const b = e?.getBoundingClientRect(); return b && e.contains(document.elementFromPoint(b.x + 2, b.y + 2)); })"

func TestPageLeadsToEachFailure(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fail := func(id string) events {
		return events{viewtest.Command(id, "make "+id), viewtest.Output(id, longOutput(298, "the cause of "+id), 2)}
	}
	body := slices.Concat(viewtest.Turns(100), fail("first"), viewtest.Turns(100), fail("second"), viewtest.Turns(20))
	viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), Body: body}.Write(t, dir)
	viewtest.Session{ID: "fine", At: time.Now().Add(-time.Hour), Body: viewtest.Turns(1)}.Write(t, dir)
	b := openPage(t, dir, "")
	b.Click(".figure.bad a")
	b.WaitFor(".heading", "1 of 2 recorded")
	b.Click(".session-row .clip")
	b.WaitOnScreen(".target .output", "the cause of first")
	b.Screenshot("failure")
	b.Click(".target .show-all")
	b.Wait("document.querySelector('.target .output')?.textContent.split('\\n').length === 300")
	for _, step := range [][2]string{{"f", "second"}, {"f", "first"}, {"F", "second"}} {
		b.Press(step[0])
		b.WaitOnScreen(".target .output", "the cause of "+step[1])
	}
	b.Click(".byline a.failed")
	b.WaitOnScreen(".target .output", "the cause of first")
	b.Press("o")
	b.WaitFor("h1", "Last 24 hours")
	b.Click(".tag.failures")
	b.WaitOnScreen(".target .output", "the cause of first")
}

func TestPageShowsAMatchDeepInAnOutput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	body := append(
		viewtest.Turns(50),
		viewtest.Command("a", "grep needle log"),
		viewtest.Output("a", longOutput(200, "a Needle here"), 0),
	)
	viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), Body: body}.Write(t, dir)
	b := openPage(t, dir, "#/session/s")
	b.Press("/needle\r")
	b.Wait("document.activeElement.matches('.hit')")
	b.Press("j")
	b.WaitFor(".hit:focus", "Result")
	b.Press("\r")
	b.Wait(visibleIn + "(" + matching(".target .output mark", "Needle") + ")")
	b.Screenshot("match")
}

func TestPageLinksSubagentsAndContinuations(t *testing.T) {
	t.Parallel()
	dir, at := t.TempDir(), time.Now().Add(-time.Hour)
	delegate := &eventlog.Call{ToolUseID: "d", Name: "delegate_task",
		Input: []byte(`{"tasks": [{"goal": "Count the\n\"sheep\""}, {"goal": "Feed the dog"}]}`)}
	viewtest.Session{ID: "s", At: at, Body: events{viewtest.User("farm"), delegate}}.Write(t, dir)
	for id, prompt := range map[string]string{"sheep": "Count the\n\"sheep\"", "dog": "Feed the dog", "cat": "Pet the cat", "more": "Go on"} {
		native := eventlog.StartNative{Source: "subagent", ParentSessionID: new("s"), Relation: eventlog.Subagent}
		if id == "more" {
			native.Source, native.Relation = "cli", eventlog.Continuation
		}
		start := eventlog.Start{Native: native}
		viewtest.Session{ID: id, At: at.Add(time.Second), Start: start, Body: events{viewtest.User(prompt)}}.Write(t, dir)
	}
	b := openPage(t, dir, "#/session/s")
	expect(
		t,
		"the card's links",
		evaluate[string](b, "[...document.querySelectorAll('.item .subagent')].map(a => a.hash).sort().join()"),
		"#/session/dog,#/session/sheep",
	)
	b.Screenshot("subagents")
	b.Click(".ending a")
	b.WaitFor("h1", "Go on")
}

func TestPageKeepsThePlaceInAList(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 150 {
		at := time.Now().Add(-time.Duration(i+5) * time.Minute)
		viewtest.Session{ID: fmt.Sprint("s", i), At: at, Body: events{viewtest.User(fmt.Sprintf("topic-%d.", i))}}.Write(t, dir)
	}
	b := openPage(t, dir, "#/sessions")
	const row = "document.querySelector('a[href$=\"/s120\"]')"
	b.Wait("(" + row + " || void scrollBy(0, 500))")
	top := evaluate[float64](b, row+".scrollIntoView({block: 'center'}), "+row+".getBoundingClientRect().top")
	evaluate[bool](b, row+".click() ?? true") // as a tap does, this moves no focus
	b.WaitFor("h1", "topic-120.")
	evaluate[bool](b, "history.back() ?? true")
	b.Wait(fmt.Sprintf("Math.abs(%s?.getBoundingClientRect().top - %f) < 2", row, top))
	b.Press("/topic-77.\r")
	b.Wait("document.activeElement.matches('a')")
	expectIn(t, "the row in focus", evaluate[string](b, "document.activeElement.textContent"), "topic-77.")
}
