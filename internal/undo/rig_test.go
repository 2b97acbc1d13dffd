package undo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/blob"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/scrub"
	"herma/internal/record/store"
	"herma/internal/redact"
	"herma/internal/undo/filehistory"
)

// rig is a project on disk, and a session that edits it.
type rig struct {
	*testing.T
	st       *store.Store
	dir      string
	payloads []eventlog.Payload
	sessions int
}

func newRig(t *testing.T) *rig {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	return &rig{T: t, st: store.New(t.TempDir()), dir: dir}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	r.check(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.check(os.WriteFile(r.path(name), []byte(text), 0o644))
}

// none stands for no file.
const none = "(none)"

func (r *rig) read(name string) string {
	data, err := os.ReadFile(r.path(name))
	if err != nil {
		return none
	}
	return string(data)
}

// holds takes names, each followed by the text that its file must have.
func (r *rig) holds(namesAndTexts ...string) {
	r.Helper()
	for pair := range slices.Chunk(namesAndTexts, 2) {
		if got := r.read(pair[0]); got != pair[1] {
			r.Errorf("%s holds %.200q, and should hold %.200q", pair[0], got, pair[1])
		}
	}
}

// edit changes a file, and logs that with its earlier content or, if blind, without.
func (r *rig) edit(name, after string, blind bool) {
	before, path := r.read(name), filepath.ToSlash(r.path(name))
	if after == none {
		r.payloads = append(r.payloads, &eventlog.Delete{Path: path, BeforeHash: filehistory.Sum(before)})
		r.check(os.Remove(r.path(name)))
		return
	}
	e, p := edits.Edit{Path: path, After: after}, &eventlog.Diff{Path: path, AfterHash: filehistory.Sum(after)}
	if !blind && before == none {
		p.Native.Before = "absent"
	} else if !blind {
		e.Before = &before
		p.BeforeHash = new(filehistory.Sum(before))
	}
	p.Diff = e.Unified()
	r.payloads = append(r.payloads, p)
	r.write(name, after)
}

// look logs a read of a whole file.
func (r *rig) look(name string) {
	text := r.read(name)
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = fmt.Sprint(i+1, "|", line)
	}
	r.payloads = append(
		r.payloads,
		&eventlog.Call{Name: "read_file"},
		&eventlog.Result{
			Output: hermestest.JSON(hermestest.Fields{"content": strings.Join(lines, "\n"), "file_size": len(text)}),
		},
	)
}

func (r *rig) change(name, after string) { r.edit(name, after, false) }

func (r *rig) move(from, to string) {
	text := r.read(from)
	r.change(from, none)
	r.change(to, text)
}

// end puts the session so far into the store, redacted, and begins another.
func (r *rig) end() *filehistory.History {
	r.sessions++
	id, file := strings.Repeat("s", r.sessions), filepath.Join(r.TempDir(), "log")
	redactor, err := redact.New(redact.Rules{})
	r.check(err)
	var log strings.Builder
	w := eventlog.NewWriter(&log, id, eventlog.Position{})
	start := &eventlog.Start{NativeSessionID: id, Cwd: new(filepath.ToSlash(r.dir))}
	for _, p := range slices.Concat([]eventlog.Payload{start, &eventlog.User{Text: "prompt of " + id}}, r.payloads, []eventlog.Payload{&eventlog.End{}}) {
		scrub.Payload(p, redactor, nil)
		r.check(w.Append(time.Unix(int64(r.sessions*1000+w.Events), 0), p))
	}
	r.payloads = nil
	r.check(os.WriteFile(file, []byte(log.String()), 0o600))
	_, err = (&ingest.Importer{Store: r.st, Now: time.Now}).Adopt(r.Context(), []string{file})
	r.check(err)
	return r.history(id)
}

func (r *rig) history(id string) *filehistory.History {
	h, err := filehistory.NewLibrary(r.st).History(id)
	r.check(err)
	return h
}

func (r *rig) record(database string) {
	_, err := (&ingest.Importer{Store: r.st, Now: time.Now}).Import(r.Context(),
		[]ingest.Database{{Path: database, Home: hermes.At(filepath.Dir(database))}}, nil, ingest.Options{})
	r.check(err)
}

func (r *rig) plan(h *filehistory.History, scope Scope) *Plan {
	plan, err := NewPlan([]Session{{ID: h.ID, History: h}}, blob.Open(r.st.Dir()), scope)
	r.check(err)
	return plan
}

// apply returns what became of each file.
func (r *rig) apply(plan *Plan) string {
	r.check(plan.Apply(r.st.UndoDir(plan.Session)))
	var lines []string
	for _, c := range plan.Files {
		lines = append(lines, strings.TrimSpace(c.Action+" "+filepath.Base(c.Path)+" "+c.Reason))
	}
	return strings.Join(lines, "\n")
}

func (r *rig) undo(h *filehistory.History) { r.apply(r.plan(h, Scope{Local: true})) }

func (r *rig) redo(h *filehistory.History) {
	plan, err := PlanRedo(h.ID, r.st.UndoDir(h.ID))
	r.check(err)
	r.apply(plan)
}

func (r *rig) says(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (r *rig) fork(h *filehistory.History, seq int) (*filehistory.Fork, string) {
	dir := filepath.Join(r.TempDir(), "fork")
	fork, err := h.Fork(seq, dir, strings.Clone, func(*filehistory.Fork) string { return "brief" })
	r.check(err)
	return fork, dir
}
