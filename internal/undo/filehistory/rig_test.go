package filehistory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/scrub"
	"herma/internal/record/store"
	"herma/internal/redact"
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

// edit changes a file, and logs that with its earlier content or, if blind, without.
func (r *rig) edit(name, after string, blind bool) {
	before, path := r.read(name), filepath.ToSlash(r.path(name))
	if after == none {
		r.payloads = append(r.payloads, &eventlog.Delete{Path: path, BeforeHash: Sum(before)})
		r.check(os.Remove(r.path(name)))
		return
	}
	e, p := edits.Edit{Path: path, After: after}, &eventlog.Diff{Path: path, AfterHash: Sum(after)}
	if !blind && before == none {
		p.Native.Before = "absent"
	} else if !blind {
		e.Before = &before
		p.BeforeHash = new(Sum(before))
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
func (r *rig) end() *History {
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

func (r *rig) history(id string) *History {
	h, err := NewLibrary(r.st).History(id)
	r.check(err)
	return h
}

func (r *rig) says(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (r *rig) fork(h *History, seq int) (*Fork, string) {
	dir := filepath.Join(r.TempDir(), "fork")
	fork, err := h.Fork(seq, dir, strings.Clone, func(*Fork) string { return "brief" })
	r.check(err)
	return fork, dir
}
