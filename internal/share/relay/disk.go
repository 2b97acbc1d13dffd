package relay

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/viewer"
)

const (
	lockFile      = "lock"
	recordFile    = "share.json"
	recordVersion = 1
)

// record is share.json. A share exists exactly as long as that file does.
type record struct {
	Version   int       `json:"version"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Writer is the hash of the writer's token.
	Writer eventlog.Hash `json:"writer"`
	Host   string        `json:"host,omitempty"`
	Ended  bool          `json:"ended"`
	Next   string        `json:"next,omitempty"`
	Label  *store.Label  `json:"label,omitempty"`
}

// newSecret is 128 random bits that no command line takes for a flag.
func newSecret() string {
	for {
		var bits [16]byte
		_, _ = rand.Read(bits[:]) // it never fails
		if text := base64.RawURLEncoding.EncodeToString(bits[:]); text[0] != '-' {
			return text
		}
	}
}

// fullPrefix begins each refusal for want of room.
const fullPrefix = "the relay is full: "

// checkRoom says why there is no room for another share of a host. The caller holds mu.
func (r *Relay) checkRoom(host string) error {
	const remedy = ". Its operator can raise %s; a shorter --ttl, or a bucket in place of the relay, helps too"
	own := 0
	for _, s := range r.shares {
		if s.host == host {
			own++
		}
	}
	switch {
	case len(r.shares) >= r.Limits.Shares:
		return refuse(http.StatusServiceUnavailable, fullPrefix+"it holds %d shares"+remedy, len(r.shares), "--max-shares")
	case own >= r.Limits.perHost():
		return refuse(http.StatusServiceUnavailable, fullPrefix+"it holds %d shares of %s"+remedy,
			own, cmp.Or(host, "those that are not pushed"), "--max-per-host")
	case !fsutil.HasRoom(r.Dir, 0):
		return errNoRoom
	}
	return nil
}

var errNoRoom = &Refusal{http.StatusServiceUnavailable, fullPrefix + "its disk has no room"}

func (r *Relay) create(ttl time.Duration, host string) (Grant, error) {
	r.expire()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkRoom(host); err != nil {
		return Grant{}, err
	}
	id, token := newSecret(), newSecret()
	if err := os.Mkdir(r.folder(id), 0o700); err != nil {
		return Grant{}, err
	}
	s, err := r.newShare(id, record{Version: recordVersion, Writer: eventlog.Sum([]byte(token)), Host: host,
		ExpiresAt: r.Now().Add(ttl).UTC().Truncate(time.Millisecond)})
	if err == nil {
		if err = errors.Join(s.save(s.record), fsutil.SyncDir(r.folder(""))); err != nil {
			s.close()
		}
	}
	if err != nil {
		return Grant{}, errors.Join(err, os.RemoveAll(r.folder(id)))
	}
	r.shares[id] = s
	return Grant{ShareID: id, WriterToken: token, TTLMs: ttl.Milliseconds(), Path: "/s/" + id}, nil
}

func (r *Relay) newShare(id string, rec record) (*share, error) {
	if err := fsutil.Touch(filepath.Join(r.folder(id), store.LogFile)); err != nil {
		return nil, err
	}
	s := &share{
		id:        id,
		dir:       r.folder(id),
		expiresAt: rec.ExpiresAt,
		writer:    rec.Writer,
		host:      rec.Host,
		isSharers: r.IsSharers,
		record:    rec,
		changed:   make(chan struct{}),
	}
	s.sharerLeft()
	s.page = viewer.Shared{
		Store: r.logs,
		ID:    id,
		Open:  func() (*store.Log, map[string]store.Money, error) { return s.open(r.logs) },
	}
	return s, nil
}

// load reads a share back, as far as its events verify. It may return both a share and a problem.
func (r *Relay) load(id string) (*share, error) {
	var rec record
	err := statefile.Load(filepath.Join(r.folder(id), recordFile), &rec, &rec.Version, recordVersion)
	if errors.Is(err, fs.ErrNotExist) { // it was being made or removed
		return nil, os.RemoveAll(r.folder(id))
	}
	if err != nil {
		return nil, err
	}
	s, err := r.newShare(id, rec)
	if err != nil {
		return nil, err
	}
	file, err := s.openLog()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, problem := file.Stat()
	if problem != nil {
		return nil, problem
	}
	for line, err := range eventlog.Lines(file) {
		if err != nil {
			return nil, err
		}
		if line.Offset != s.chain.size() || line.Offset+int64(len(line.Bytes)) == info.Size() {
			break // a write was cut short, and so never answered
		}
		problem = s.chain.add(line.Bytes)
		if problem != nil {
			break
		}
	}
	if problem == nil && rec.Label != nil {
		meta, err := rec.Label.Check()
		problem = cmp.Or(err, s.chain.verifier.Finish(meta).Err())
	}
	if problem != nil { // its writer can send the rest again
		rec.Ended, rec.Label = false, nil
		problem = errors.Join(fmt.Errorf("only its first %d events are served: %w", len(s.chain.ends), problem), s.save(rec))
	}
	return s, errors.Join(problem, file.Truncate(s.chain.size()))
}

// openLog opens the share's events. A relay holds far more shares than a process may have files open.
func (s *share) openLog() (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(s.dir, store.LogFile), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoShare
	}
	return file, err
}

// save replaces the record. The caller holds writing, or has the share to itself.
func (s *share) save(rec record) error {
	if s.closed {
		return errNoShare
	}
	err := statefile.Save(filepath.Join(s.dir, recordFile), rec)
	if err == nil {
		s.publish(func() { s.record = rec })
	}
	return err
}

// forget makes sure that no restart brings the share back.
func (s *share) forget() error {
	return errors.Join(os.Remove(filepath.Join(s.dir, recordFile)), fsutil.SyncDir(s.dir))
}
