package health

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup"
	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/record/store"
	"herma/internal/record/verify"
	"herma/internal/settings"
)

const (
	// oldBackup is the age at which a daily backup has been missed, with some hours to spare.
	oldBackup = 2 * day
	// syncWait lets a push or a pull ride out a short loss of the network.
	syncWait = 5 * time.Minute
)

func (l *look) backups() error {
	// This is asked first: the other way round, a point saved in between would leave the status old and unexcused.
	isCatchingUp := l.IsCatchingUp != nil && l.IsCatchingUp()
	status := l.Backups()
	if status == nil {
		return nil
	}
	if isCatchingUp {
		defer l.notYet("points-old", "backup-old")
	}
	if status.Points != nil && status.Points.Every > 0 {
		l.points(status.Points)
	}
	const fix = "run 'herma backup', or leave 'herma up' running"
	if status.Failure != nil {
		l.add("backup-failed", finding.Serious, "the last backup failed, is partial, or was not uploaded",
			"mend the cause that 'herma status' shows; 'herma up' tries again").
			with(status.Failure.Message).since(status.Failure.At)
	}
	if status.Damaged != "" {
		l.add("backup-damaged", finding.Serious, "a backup is damaged or gone", fix).with(status.Damaged)
	}
	if status.Emptied {
		mend := "restore an earlier one: 'herma backup ls' lists them"
		if hasPoints(status) {
			mend = l.restoreFix()
		}
		l.add("backup-shrunk", finding.Warning, "the last backup holds much less than an earlier one",
			"if that was not meant, "+mend).with(status.Warning)
	}
	if status.Last == nil {
		l.cannotTell("backup-old", "backup-shrunk")
		l.add("backup-none", finding.Note, "there is no backup", fix)
	} else if l.now.Sub(status.CurrentAt) > oldBackup {
		l.add("backup-old", finding.Warning, "the last good backup is over two days old", fix).since(status.CurrentAt).timed(0)
	}
	return nil
}

func (l *look) points(status *backup.PointsStatus) {
	const fix = "mend the cause that 'herma status' shows; 'herma up' tries again"
	switch {
	case status.Failure != nil:
		l.add("points-failed", finding.Serious, "no restore point can be saved", fix).
			with(status.Failure.Message).since(status.Failure.At)
	case status.Last != nil && status.Last.Problem != "":
		l.add("points-failed", finding.Serious, "the last restore point is damaged", fix).with(status.Last.Problem)
	case status.Last != nil && status.Last.Trouble() != "": // a file may be unreadable for a moment
		l.add("points-failed", finding.Serious, "the last restore point is partial", fix).
			with("it " + status.Last.Trouble()).timed(syncWait)
	case status.IsLate(l.now):
		l.add("points-old", finding.Warning, "restore points are not being saved", "leave 'herma up' running").
			since(status.CurrentAt).timed(0)
	}
	if damage := status.Damage; damage != nil {
		l.add("points-damaged", finding.Serious, "stored data of the restore points was lost, so earlier ones may be damaged",
			"the home is stored anew; 'herma backup verify' says which points are whole").with(damage.Message).happened(damage.At)
	}
	if failure := status.UploadFailure; failure != nil {
		l.add("points-unsent", finding.Warning, "restore points are not being uploaded", fix).
			with(failure.Message).
			timed(syncWait)
	}
	if failure := status.Proof.Failure; failure != nil {
		l.add("restore-unproven", finding.Serious, "the trial restore of the last restore point failed", fix).
			with(failure.Message)
	}
}

func (l *look) record() error {
	if l.Lag == nil {
		l.keep()
	} else if problems := l.Lag(); len(problems) > 0 {
		l.add("record-lag", finding.Warning, "the record is behind Hermes", "run 'herma import', which says why").
			with(strings.Join(problems, "; "))
	} else if l.Store.ChangedAt().IsZero() {
		l.add("record-none", finding.Note, "nothing is recorded yet, so no run was checked", "run 'herma up' or 'herma import'")
	}
	return nil
}

// logFiles are those of a session that verifying it reads.
func (l *look) logFiles(id string) []string {
	dir := filepath.Join(l.Store.Dir(), "sessions", id)
	return []string{filepath.Join(dir, store.LogFile), filepath.Join(dir, store.MetaFile)}
}

func (l *look) logsStamp() string {
	return l.paced("logs", l.now, 10*largePause, func() string {
		ids, _ := l.Store.IDs() // verifyLogs reports the error
		sum := sha256.New()
		for _, id := range ids {
			sum.Write([]byte(fsutil.Stamp(l.logFiles(id)...)))
		}
		return fmt.Sprintf("%x", sum.Sum(nil))
	})
}

// verifyLogs verifies the logs that have changed, and on each new day all of them.
func (l *look) verifyLogs() error {
	ids, err := l.Store.IDs()
	if err != nil {
		return err
	}
	isUnchanged := func(id string) bool {
		return !slices.ContainsFunc(l.logFiles(id), func(path string) bool {
			modified := fsutil.ModTime(path)
			return modified.IsZero() || modified.After(l.before.At.Add(-2*time.Second))
		})
	}
	var results []verify.Result
	checker := verify.Checker{Store: l.Store}
	if l.isThorough || l.before.Stamp == "" || len(l.before.Findings) > 0 || l.before.At.YearDay() != l.now.YearDay() {
		results, err = checker.All()
	} else {
		for _, id := range slices.DeleteFunc(ids, isUnchanged) {
			results = append(results, checker.Stored(id))
		}
	}
	var failed []string
	for _, result := range results {
		// The user may have removed the session meanwhile.
		id := store.SessionOf(result.ID)
		if result.Failed() && fsutil.IsDir(filepath.Dir(l.logFiles(id)[0])) {
			failed = append(failed, result.ID)
		}
	}
	if len(failed) > 0 {
		l.signs = append(l.signs, &sign{Finding: damagedLogs(failed)})
	}
	l.remadeLogs()
	return err
}

func damagedLogs(ids []string) finding.Finding {
	problem := "the record of " + words.Plural(len(ids), "session") + " does not verify"
	return finding.Finding{
		ID: "record-damaged", Check: "record-damaged", Severity: finding.Serious,
		Problem: problem, Anonymous: problem, Detail: words.FirstOf(ids, 5), Fix: "'herma verify' says where",
	}
}

// NoteDamagedLogs adds damage that was seen since the costly check of the logs last ran.
func (r *Report) NoteDamagedLogs(ids []string) {
	f := damagedLogs(ids)
	f.Since = r.CheckedAt
	r.add([]finding.Finding{f})
	r.conclude()
}

// remadeLogs tells of damage that an import has covered, by making the log anew.
func (l *look) remadeLogs() {
	sessions, _ := l.Store.List() // those that cannot be listed have failed to verify
	for _, session := range sessions {
		for _, note := range session.Notes {
			if note.Damaged != "" && l.now.Sub(note.At) < day {
				id := shortID(session.ID)
				l.add("record-remade", finding.Warning, "the log of session "+id+" did not verify, and was made anew",
					onSession("show", session.ID)+" names the damaged one, which is kept").
					of(id).happened(note.At)
			}
		}
	}
}

func (l *look) settings() error {
	if warnings := settings.Load(l.Store.Dir()).Warnings(); len(warnings) > 0 {
		l.add("settings", finding.Warning, "herma's config.yaml has a mistake", "mend the line that 'herma health' names").
			with(strings.Join(warnings, "; "))
	}
	return nil
}

func (l *look) alerts() error {
	for _, f := range l.Alerts() {
		f.Anonymous = f.Problem
		l.signs = append(l.signs, &sign{Finding: f})
	}
	return nil
}

func (l *look) sync() error {
	if l.Sync == nil {
		l.keep()
	} else if problems := l.Sync(); len(problems) > 0 {
		l.add("sync", finding.Warning, "a push or a pull keeps failing", "run 'herma push' or 'herma pull' to see why").
			with(strings.Join(problems, "; ")).timed(syncWait)
	}
	return nil
}

func (l *look) crashes() error {
	if l.Crashes == nil {
		l.keep()
	} else if problems := l.Crashes(); len(problems) > 0 {
		l.add("background", finding.Serious, "a background job of 'herma up' crashed or hangs", "restart 'herma up'").
			with(strings.Join(problems, "; "))
	}
	return nil
}
