package relay

import (
	"bytes"
	"errors"
	"net/http"
	"sync"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/viewer"
)

// chain is the events that a share holds. A copy is a state to go back to.
type chain struct {
	verifier eventlog.Verifier
	// ends holds the offset after each event's line.
	ends []int64
	// body counts the events before any closing costs and end; bodyVerifier stands after them.
	body         int
	bodyVerifier eventlog.Verifier
	session      string
}

// offset is where an event's line starts, or would.
func (c *chain) offset(seq int) int64 {
	if seq == 0 {
		return 0
	}
	return c.ends[seq-1]
}

func (c *chain) size() int64 { return c.offset(len(c.ends)) }

func (c *chain) head() eventlog.Hash { return c.verifier.Finish(nil).Head }

// add takes the next line, unless it does not continue the chain.
func (c *chain) add(line []byte) error {
	verifier := c.verifier
	if !verifier.Add(eventlog.Line{Bytes: line}, nil) {
		return verifier.Finish(nil).Err()
	}
	e, err := eventlog.Parse(line)
	if err != nil { // the verifier lets a blank line pass
		return err
	}
	c.verifier = verifier
	c.ends = append(c.ends, c.size()+int64(len(line))+1)
	c.session = e.Session
	if !e.Type.IsClosing() {
		c.body, c.bodyVerifier = len(c.ends), verifier
	}
	return nil
}

// share is one link.
type share struct {
	id, dir   string
	expiresAt time.Time
	writer    eventlog.Hash
	host      string
	isSharers bool
	page      viewer.Shared

	// writing is held through a change, disk included. Streams never wait for it.
	writing sync.Mutex

	// mu guards what follows. The chain and the record change only under both locks.
	mu     sync.Mutex
	chain  chain
	record record
	// changed is closed, and replaced, when streams have something to send.
	changed chan struct{}
	// closed says that the relay has let go of it, and removed that the share is gone for good.
	closed, removed bool
	// reopenings counts the times that events were taken back, which ends the streams of that time.
	reopenings int
	audience
}

// announce wakes the streams. The caller holds mu.
func (s *share) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// publish makes a change visible to viewers.
func (s *share) publish(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.announce()
}

func (s *share) close() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.publish(func() { s.closed = true })
}

func (s *share) head() Head {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := Head{Events: len(s.chain.ends), Ended: s.record.Ended}
	if head.Events > 0 {
		head.LastHash = new(s.chain.head())
	}
	return head
}

// append stores all of the lines or none.
func (s *share) append(lines [][]byte, limits Limits) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.record.Ended {
		return errEnded
	}
	next := s.chain
	var data bytes.Buffer
	for _, line := range lines {
		if err := next.add(line); err != nil {
			return refuse(http.StatusConflict, "%v", err)
		}
		data.Write(line)
		data.WriteByte('\n')
	}
	if len(next.ends) > limits.Events || next.size() > limits.Bytes {
		return refuse(http.StatusRequestEntityTooLarge, "a share holds at most %d events and %d MB", limits.Events,
			limits.Bytes>>20)
	}
	if s.closed {
		return errNoShare
	}
	if !fsutil.HasRoom(s.dir, int64(data.Len())) {
		return errNoRoom
	}
	file, err := s.openLog()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.WriteAt(data.Bytes(), s.chain.size()); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return errors.Join(err, file.Truncate(s.chain.size()))
	}
	s.publish(func() { s.chain = next })
	return nil
}

func (s *share) end(ending Ending) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	next := s.record
	next.Ended, next.Next = true, ending.Next
	return s.save(next)
}

// setLabel takes the label of exactly the events that are stored.
func (s *share) setLabel(label store.Label) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	meta, err := label.Check()
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if err := s.chain.verifier.Finish(meta).Err(); err != nil {
		return refuse(http.StatusConflict, "%v", err)
	}
	next := s.record
	next.Label = &label
	return s.save(next)
}

// reopen takes back the closing costs and end of a pushed session, so that it can grow.
func (s *share) reopen() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.record.Host == "" {
		return refuse(http.StatusConflict, "only a pushed share can be reopened")
	}
	file, err := s.openLog()
	if err != nil {
		return err
	}
	defer file.Close()
	next := s.record
	next.Ended, next.Label = false, nil
	if err := s.save(next); err != nil {
		return err
	}
	c := s.chain
	c.verifier, c.ends = c.bodyVerifier, c.ends[:c.body:c.body]
	s.publish(func() { s.chain, s.reopenings = c, s.reopenings+1 })
	return errors.Join(file.Truncate(c.size()), file.Sync())
}

// open gives the page the log as it stands between two writes.
func (s *share) open(logs *store.Store) (*store.Log, map[string]store.Money, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	log, err := logs.Open(s.id)
	if err != nil {
		return nil, nil, errNoShare // the cause would name a path
	}
	log.Meta, log.MetaErr = &eventlog.Meta{}, nil
	var money map[string]store.Money
	if label := s.record.Label; label != nil {
		if meta, err := label.Check(); err == nil {
			log.Meta, money = meta, label.Money
		}
	}
	log.Meta.EventCount = len(s.chain.ends)
	log.Meta.HeadHash = s.chain.head()
	return log, money, nil
}
