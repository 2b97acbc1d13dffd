package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/share/relay"
)

// An earlier version that a push would have replaced is stored like a session of its own. Its START begins with
// earlierPrefix, so that a pull takes it before the current one. Its STAMP ends with the rules that it was
// redacted by.
const earlierPrefix = "000000"

func (h head) isEarlier() bool { return strings.HasPrefix(h.startHash, earlierPrefix) }

// keepIfNeeded makes sure that nothing is lost if the outgoing log replaces the manifest that last names. It returns a
// note for the user, and whether the outgoing log is to be sent.
func (b bucket) keepIfNeeded(ctx context.Context, p outgoing, last head, m *manifest,
) (note string, send bool, err error) {
	extends := fittingEvents(p.log.Reader(), m.Parts) >= m.BodyEvents
	losesNothing := extends && !p.dropsSignature(&m.Label)
	if losesNothing && p.log.Body().Events > m.BodyEvents {
		return "", true, nil
	}
	theirs, err := b.held(ctx, p.push, last, p.log)
	if err != nil && losesNothing { // sending mends it
		return "", true, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("the bucket holds another version of it, which cannot be read and so is not replaced "+
			"(deleting %s gives it up): %w", b.folder.URL(last.name()), err)
	}
	defer theirs.close()
	send, keepTheirs, note := p.decide(theirs)
	if !keepTheirs {
		return note, send, nil
	}
	earlier := last
	earlier.startHash = earlierPrefix + string(eventlog.Sum([]byte(last.startHash + last.stamp))[:12-len(earlierPrefix)])
	return note, true, b.storeEarlier(ctx, p.push, theirs, earlier, nil)
}

// checkStrayParts fails if parts that no readable manifest accounts for hold an event that the log lacks.
// A push that was killed leaves such parts too, and those may go.
func (b bucket) checkStrayParts(ctx context.Context, log *store.Log, names []string) error {
	if len(names) == 0 {
		return nil
	}
	own := map[eventlog.Hash]bool{}
	for e := range eventlog.Events(log.Reader()) {
		own[e.Hash] = true
	}
	for _, name := range names {
		data, err := b.folder.Read(ctx, name, maxPart)
		if err != nil {
			return err
		}
		for e, err := range eventlog.Events(bytes.NewReader(data)) { // a part may begin or end inside a line
			if err == nil && !e.Type.IsClosing() && !own[e.Hash] {
				return fmt.Errorf("the bucket holds events of it that this store lacks, and their manifest is missing or "+
					"damaged, so nothing is replaced (moving %s/ away gives them up)", b.folder.URL(path.Dir(name)))
			}
		}
	}
	return nil
}

// fittingEvents counts the events in those first parts that the log begins with.
func fittingEvents(log io.ReaderAt, parts []part) (events int) {
	var offset int64
	for _, p := range parts {
		data, fits := p.in(log, offset)
		if !fits {
			break
		}
		events += bytes.Count(data, []byte("\n"))
		offset += p.Bytes
	}
	return events
}

// held downloads the version at a head, less the parts that a local log has. That log may be nil.
func (b bucket) held(ctx context.Context, p *pushContext, h head, local *store.Log) (*held, error) {
	return p.download(func(to io.Writer) (*store.Label, error) {
		label, _, err := b.fetch(ctx, offer{key: h.key(), address: h.name()}, local, to)
		return label, err
	})
}

// storeEarlier writes a version under the key of a head, in place of the manifests before.
func (b bucket) storeEarlier(ctx context.Context, p *pushContext, version *held, at head, before []head) error {
	if err := relay.Fit(version.log); err != nil {
		return fmt.Errorf("cannot keep the version that the bucket holds: %w", err)
	}
	at.serial++
	at.stamp = version.label.Stamp()[:32-len(p.rules)] + p.rules
	kept := outgoing{push: p, log: version.log, session: new(store.Session), label: version.label}
	_, err := b.replace(ctx, kept, at, before, new(manifest))
	return err
}

// sweepEarlier takes the secrets that were learnt since out of an earlier version. The heads are its manifests.
func (b bucket) sweepEarlier(ctx context.Context, p *pushContext, heads []head) error {
	last := heads[len(heads)-1]
	if len(heads) == 1 && strings.HasSuffix(last.stamp, p.rules) {
		return nil
	}
	version, err := b.held(ctx, p, last, nil)
	if err != nil {
		return fmt.Errorf("cannot look for secrets in its earlier version %s: %w", b.folder.URL(last.name()), err)
	}
	defer version.close()
	return b.storeEarlier(ctx, p, version, last, heads)
}
