package paperclip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

// Run ties a Paperclip run to the record.
type Run struct {
	Version    int       `json:"version"`
	ID         string    `json:"runId"`
	AgentID    string    `json:"agentId"`
	Agent      string    `json:"agent"`
	CompanyID  string    `json:"companyId"`
	IssueID    string    `json:"issueId"`
	Issue      string    `json:"issue"` // such as ACM-12
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt"`
	Outcome    string    `json:"outcome"`
	report.Spend
	// Logs has the conversation's session first, and then its subagents and earlier parts.
	Logs []Log `json:"sessions"`
}

// Log is a session's log as it stood when a run ended.
type Log struct {
	ID     string        `json:"id"`
	Events int           `json:"events"`
	Head   eventlog.Hash `json:"headHash"`
	// Closing are its last lines, the costs and the end. The next run in the session replaces
	// them, and without them the head could not be worked out again.
	Closing []string `json:"closing,omitempty"`
}

func (a *Adapter) runPath(id string) string {
	if !store.ValidID(id) {
		id = keyOf(id)
	}
	return a.path("runs", id+".json")
}

// record imports the run's sessions, and saves the run whether or not that works.
func (j *job) record(run *Run, sessions []string) (err error) {
	if len(sessions) > 0 {
		run.Logs, err = j.importLogs(sessions)
	}
	return cmp.Or(err, save(j.runPath(run.ID), run))
}

func (j *job) importLogs(sessions []string) (logs []Log, err error) {
	// "herma up" holds the store's lock for as long as its first import takes.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if lasting := j.lastingSecrets(); len(lasting) > 0 {
		if err := j.importer.Learn(ctx, lasting); err != nil {
			return nil, err
		}
	}
	outcomes, imported, err := j.importer.ImportSessions(ctx, ingest.Database{Path: j.home.Database(), Home: j.home}, sessions)
	if err != nil {
		return nil, err
	}
	if len(imported.Problems) > 0 {
		return nil, errors.New(imported.Problems[0])
	}
	for _, outcome := range outcomes {
		if outcome.Status == ingest.Removed {
			return logs, fmt.Errorf("its session was removed from the record: run 'herma import --thread %s'", outcome.ID)
		}
		log, err := j.currentLog(outcome.ID)
		if err != nil {
			return logs, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

func (a *Adapter) currentLog(id string) (Log, error) {
	log, err := a.Store.Open(id)
	if err != nil {
		return Log{}, err
	}
	defer log.Close()
	session, err := log.Session()
	if err != nil {
		return Log{}, err
	}
	now := Log{ID: id, Events: session.Log.Events, Head: session.Log.Head}
	if session.Origin != nil {
		for line, err := range eventlog.Lines(io.NewSectionReader(log.Reader(), session.Origin.Body.Bytes, log.Info.Size())) {
			if err != nil {
				return Log{}, err
			}
			now.Closing = append(now.Closing, string(line.Bytes))
		}
	}
	return now, nil
}

// Runs lists the runs, the latest first, and names those that cannot be read.
func (a *Adapter) Runs() (runs []*Run, problems []error) {
	entries, err := os.ReadDir(a.path("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	for _, entry := range entries {
		run := new(Run)
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		if err := load(a.path("runs", entry.Name()), run, &run.Version); err != nil {
			problems = append(problems, err)
		} else {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *Run) int { return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(a.ID, b.ID)) })
	return runs, problems
}

// Verify works a log's head out again, from the session as it is now or an earlier revision of it.
func (a *Adapter) Verify(then Log) error {
	var first error
	for _, id := range append([]string{then.ID}, a.Store.Revisions(then.ID)...) {
		err := a.verifyIn(id, then)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (a *Adapter) verifyIn(id string, then Log) error {
	log, err := a.Store.Open(id)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is no longer in the record")
	}
	if err != nil {
		return err
	}
	defer log.Close()
	var v eventlog.Verifier
	body := then.Events - len(then.Closing)
	for line, err := range eventlog.Lines(log.Reader()) {
		body--
		if body < 0 || !v.Add(line, err) {
			break
		}
	}
	for _, line := range then.Closing {
		// Only costs and the end may come from outside the log, or this would vouch for turns that it lacks.
		if e, _ := eventlog.Parse([]byte(line)); !e.Type.IsClosing() {
			return errors.New("the run's own file was changed")
		}
		v.Add(eventlog.Line{Bytes: []byte(line)}, nil)
	}
	if verdict := v.Finish(nil); verdict.OK && verdict.Head == then.Head {
		return nil
	}
	if err := log.Verify().Err(); err != nil {
		return err
	}
	return fmt.Errorf("its log no longer leads to the run's head hash ('herma show %s' notes it if herma redacted it anew)", id)
}
