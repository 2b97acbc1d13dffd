// Package track notes what each tool call changes in files, and keeps the contents that undo needs.
//
// It scans before and after a call: the project folder, the paths that the call names, and Hermes's own files. The
// contents go into the blob store, and the changes into record/witness.
//
// Invariants:
//   - It never writes outside herma's own folder, and no failure of it stops a call.
//   - A content that was not kept has a reason in its place, and a place that was not seen is a gap of the call.
//   - A call is on the disk before it runs, so one that a kill cut short is still compared.
package track

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
	"herma/internal/hermes"
	"herma/internal/record/witness"
	"herma/internal/settings"
)

// owner is tracking's name in the blob store.
const owner = "track"

// Tracker tracks calls into one store. Its methods may be called at the same time, and by several processes.
type Tracker struct {
	dir    string
	getenv func(string) string
	now    func() time.Time
	blobs  *blob.Store
	usage  *statefile.Shared[usage]

	pruningLock sync.Mutex

	mu sync.Mutex
	// open are the calls that this process has begun, by their ids, and bases the trees that it has lately used.
	open  map[string]*openCall
	bases map[blob.Sum]tree
}

// Open returns the tracker of herma's own folder. It touches no file.
func Open(dir string, getenv func(string) string, now func() time.Time) *Tracker {
	t := &Tracker{dir: dir, getenv: getenv, now: now, blobs: blob.Open(dir)}
	t.open, t.bases = map[string]*openCall{}, map[blob.Sum]tree{}
	t.usage = &statefile.Shared[usage]{
		Path: t.path("usage.json"), Version: func(u *usage) *int { return &u.Version }, Newest: formatVersion,
	}
	return t
}

func (t *Tracker) path(names ...string) string {
	return filepath.Join(append([]string{t.dir, "track"}, names...)...)
}

// Request is a tool call that is about to run.
type Request struct {
	Tool string         `json:"tool"`
	Args jsontext.Value `json:"args"`
	// ID is the provider's. A call from within execute_code has none, and has the Task of the call around it.
	ID   string `json:"id"`
	Task string `json:"task"`
	// Sessions lead from the turn's own to the one that makes the call.
	Sessions []string `json:"sessions"`
	// Dir is where the call runs, and Start where its session began, if that is known.
	Dir   string `json:"cwd"`
	Start string `json:"start"`
	// Backend is Hermes's terminal.backend.
	Backend string `json:"backend"`
}

// Begin takes the snapshots before a call. It returns the id for End, or "" if there is nothing to end.
func (t *Tracker) Begin(ctx context.Context, home hermes.Home, r Request) (id string, err error) {
	defer func() { err = t.noteFailure(err) }()
	if !t.IsOn(home) || len(r.Sessions) == 0 {
		return "", nil
	}
	reach := reachOf(home, r.Tool, jsonobj.Parse(r.Args), r.Dir, t.getenv)
	if reach.isEmpty() {
		return "", nil
	}
	if reach.anywhere && filepath.IsAbs(r.Start) {
		reach.folders = append(reach.folders, r.Start)
	}
	if outer := t.callAround(r); outer != nil {
		return "", t.watch(ctx, outer, r, reach)
	}
	call := &openCall{task: r.Task, Named: map[fsutil.Name]bool{}, Call: witness.Call{
		ID: rand.Text(), ToolCallID: r.ID, Tool: r.Tool, Home: fsutil.Name(home.Dir), Dir: fsutil.Name(r.Dir),
		Session: r.Sessions[len(r.Sessions)-1], Above: r.Sessions[:len(r.Sessions)-1], Began: t.now().UTC(),
	}}
	unfinished := t.FinishAbandoned(ctx)
	if err := t.claim(call); err != nil {
		return "", err
	}
	if err := t.watch(ctx, call, r, reach); err != nil {
		return "", t.giveUp(call, err)
	}
	call.ran = t.now()
	return call.ID, unfinished
}

// watch adds the places that a call reaches to its snapshots, and saves it.
func (t *Tracker) watch(ctx context.Context, call *openCall, r Request, reach *reach) error {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.Beyond = lists.Distinct(append(call.Beyond, reach.beyond...))
	if r.Backend != "" && r.Backend != "local" && oneOf(r.Tool, backendTools) {
		reason := fmt.Sprintf("it ran in the %s back end, whose files herma cannot see", r.Backend)
		call.Gaps = lists.WithoutRepeats(append(call.Gaps, witness.Gap{Reason: reason}))
		return t.save(call)
	}
	if reach.writesUnplaced {
		call.Gaps = append(call.Gaps, witness.Gap{Path: call.Dir, Reason: witness.Unplaced, Harm: harmOf(reach.removesUnplaced)})
	}
	return t.scanning(ctx, hermes.At(string(call.Home)), func(s *scanner) error {
		w := s.watchOf(reach)
		call.note(w)
		s.retries = true
		for _, root := range w.roots {
			if slices.ContainsFunc(call.Snapshots, func(snap snapshot) bool { return snap.tree.knows(fsutil.Name(root)) }) {
				continue
			}
			snap, err := t.snapshotOf(s, root)
			if err != nil {
				return err
			}
			call.Snapshots = append(call.Snapshots, snap)
		}
		call.outlineUnwatched(w)
		return nil
	}, func() error { return t.save(call) })
}

// scanning runs scan, puts what it copied on the disk, and then runs save, which writes what refers to the copies.
func (t *Tracker) scanning(ctx context.Context, home hermes.Home, scan func(*scanner) error, save func() error) error {
	ctx, cancel := context.WithTimeout(ctx, scanTime)
	defer cancel()
	batch, err := t.blobs.Begin(ctx, owner)
	if err != nil {
		return err
	}
	defer batch.Close()
	config := settings.Load(t.dir).Track
	s := &scanner{places: placesOf(home, t.dir, config, t.getenv), batch: batch, began: time.Now()}
	s.room = int64(config.MaxMB)*megabyte - t.used().Bytes
	if err := scan(s); err != nil {
		return err
	}
	if err := batch.Commit(); err != nil {
		return err
	}
	if added := batch.Added(); added > 0 {
		_ = t.usage.Update(func(u *usage) { u.Bytes += added }) // the next pruning counts again
	}
	if s.lacksRoom.Load() {
		_ = t.noteFailure(errors.New("files were not kept, because the disk or the store of copies is full"))
	}
	return cmp.Or(errors.Join(lists.Map(s.changed, t.saveLatest)...), save())
}

// End compares the files with how they stood before the call, and notes the call.
func (t *Tracker) End(ctx context.Context, id string) error {
	t.mu.Lock()
	call := t.open[id]
	delete(t.open, id)
	t.mu.Unlock()
	if call == nil { // the herma that began it has ended
		var err error
		if call, err = t.adopt(id); call == nil {
			return t.noteFailure(cmp.Or(err, errors.New("herma was restarted during a call, and may have missed changes")))
		}
	}
	return t.noteFailure(t.finish(ctx, call))
}

// Close ends the calls that are still running, as when Hermes was killed.
func (t *Tracker) Close() {
	t.mu.Lock()
	open := t.open
	t.open = map[string]*openCall{}
	t.mu.Unlock()
	for _, call := range open {
		call.Beyond = append(call.Beyond, "a command that was still running when Hermes ended")
		_ = t.noteFailure(t.finish(context.Background(), call)) // nobody is left to tell
	}
}

// finish takes the second snapshots. If the call cannot be noted, its file stays for a later try.
func (t *Tracker) finish(ctx context.Context, call *openCall) error {
	call.mu.Lock()
	defer call.mu.Unlock()
	defer call.unlock()
	call.Seconds = t.now().Sub(cmp.Or(call.ran, call.Began)).Seconds()
	for i := range call.Snapshots {
		if err := t.load(&call.Snapshots[i]); err != nil {
			return t.giveUp(call, err)
		}
	}
	return t.scanning(ctx, hermes.At(string(call.Home)), func(s *scanner) error {
		before, after := merged(call.Snapshots), merged(lists.Map(call.Snapshots, func(snap snapshot) snapshot {
			return snapshot{Root: snap.Root, tree: s.scan(string(snap.Root), snap.tree)}
		}))
		changes := slices.DeleteFunc(compare(before, after), func(c witness.Change) bool { return s.isOnlyProgress(c, t.blobs) })
		findMoves(changes, before, after, call.Began)
		markNamed(changes, call.Named)
		t.markPrivate(s.places, call, changes, before)
		call.Changes, call.Gaps = changes, slices.Concat(
			call.Gaps,
			gapsIn(before, after, call.Named),
			gapsAt(call.Unwatched, before, after),
		)
		return nil
	}, func() error { return t.conclude(call) })
}

// giveUp notes a call as one that was not seen, and returns the cause.
func (t *Tracker) giveUp(call *openCall, cause error) error {
	t.mu.Lock()
	delete(t.open, call.ID)
	t.mu.Unlock()
	defer call.unlock()
	call.Gaps = []witness.Gap{{Reason: "tracking failed: " + cause.Error()}}
	_ = t.conclude(call) // the log shows the call as one that was not tracked
	return cause
}
