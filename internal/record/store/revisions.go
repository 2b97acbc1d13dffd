package store

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"herma/internal/base/fsutil"
)

// KeepRevision copies a session as it stands to its revisions, and returns the copy's id.
func (w *Writer) KeepRevision(log *Log) (string, error) {
	revisions := w.Revisions(log.id)
	if len(revisions) > 0 { // a killed run may have kept it already
		if last, err := w.Open(revisions[len(revisions)-1]); err == nil {
			defer last.Close()
			isSame := last.Info.Size() == log.Info.Size() && bytes.Equal(last.rawMeta, log.rawMeta)
			if isSame && last.Verify().OK && log.Verify().OK {
				return last.id, nil
			}
		}
	}
	id := log.id + "@" + strconv.Itoa(len(revisions)+1)
	return id, w.KeepRevisionAs(log, id)
}

// KeepRevisionAs copies a session as it stands to the revision with the id, replacing any.
func (w *Writer) KeepRevisionAs(log *Log, id string) error {
	return w.draftRevision(log.id, log, func(d *Draft) error { return d.finish(w.folder(log.id), id) })
}

// draftRevision copies a log into a draft for a revision of the session, and has commit put it in place.
func (w *Writer) draftRevision(session string, log *Log, commit func(*Draft) error) error {
	if err := os.MkdirAll(w.path("revisions", session), 0o700); err != nil {
		return err
	}
	d, err := w.Draft()
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := errors.Join(fsutil.SyncDir(w.path("revisions")), d.Inherit(log, log.Info.Size())); err != nil {
		return err
	}
	return commit(d)
}

// AddRevision stores a log from elsewhere as a revision of a session, unless it is one already.
func (w *Writer) AddRevision(id string, log *Log, session Session) (revision string, added bool, err error) {
	revisions := w.Revisions(id)
	for _, revision := range revisions {
		if known, err := w.Describe(revision); err == nil && known.Log == session.Log {
			return revision, false, nil
		}
	}
	session.ID = id + "@" + strconv.Itoa(len(revisions)+1)
	err = w.draftRevision(id, log, func(d *Draft) error { return d.CommitAs(&session, log) })
	return session.ID, err == nil, err
}
