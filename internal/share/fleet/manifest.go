package fleet

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

const (
	manifestVersion = 1
	maxManifest     = 8 << 20
	maxPart         = 8 << 20
	// A session that is pushed as it grows gains a small part each time. This many in a row are
	// sent once more as one, so that a first pull does not take thousands of requests.
	smallPart, smallRun = 256 << 10, 64
)

// manifest describes one version of a session in a bucket.
type manifest struct {
	Version int         `json:"version"`
	Label   store.Label `json:"label"`
	// BodyEvents counts the events before the costs and the end. Notes counts the sender's, for earlier releases.
	BodyEvents int    `json:"bodyEvents"`
	Notes      int    `json:"notes"`
	Parts      []part `json:"parts"`
}

// part is a run of a log's bytes.
type part struct {
	SHA256 eventlog.Hash `json:"sha256"`
	Bytes  int64         `json:"bytes"`
}

func partOf(data []byte) part { return part{eventlog.Sum(data), int64(len(data))} }

// in returns the part's bytes, if the log has them at the offset.
func (p part) in(log io.ReaderAt, offset int64) ([]byte, bool) {
	data := make([]byte, p.Bytes)
	n, _ := log.ReadAt(data, offset)
	return data, partOf(data[:n]) == p
}

func isHash(text string) bool { return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == "" }

func parseManifest(data []byte) (*manifest, error) {
	m := new(manifest)
	if err := statefile.Decode(data, m, &m.Version, manifestVersion); err != nil {
		return nil, err
	}
	var size int64
	for _, p := range m.Parts {
		size += p.Bytes
		if !isHash(string(p.SHA256)) || p.Bytes < 1 || p.Bytes > maxPart {
			return nil, errors.New("it names an impossible part")
		}
	}
	if size > maxLog {
		return nil, fmt.Errorf("the log is over the limit of %d GB", maxLog>>30)
	}
	return m, nil
}

// cut divides a log into parts. It keeps the earlier ones as far as they fit the body, and gives the
// closing events, which the next version replaces, a part of their own.
func cut(log *io.SectionReader, body int64, earlier []part) (parts []part, err error) {
	var offset, runStart int64
	run := 0
	for _, p := range earlier {
		if _, fits := p.in(log, offset); !fits || offset+p.Bytes > body {
			break
		}
		parts = append(parts, p)
		offset += p.Bytes
		run++
		if p.Bytes >= smallPart {
			run, runStart = 0, offset
		}
	}
	if run >= smallRun {
		parts = parts[:len(parts)-run]
		offset = runStart
	}
	for _, end := range []int64{body, log.Size()} {
		for offset < end {
			data := make([]byte, min(end-offset, maxPart))
			if n, err := log.ReadAt(data, offset); n < len(data) {
				return nil, err
			}
			parts = append(parts, partOf(data))
			offset += int64(len(data))
		}
	}
	return parts, nil
}
