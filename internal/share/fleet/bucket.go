package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/base/s3"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/share/relay"
)

// A bucket holds objects whose names tell their content:
//
//	heads/HOST/ID.START.SERIAL.STAMP.json   a manifest: the label, and the parts in order
//	parts/HOST/ID.START/SHA256.jsonl        a run of the log's bytes
//
// START tells sessions with one id apart. The manifest with the highest SERIAL counts. It is written
// after its parts, and what it replaces is deleted after it. One listing thus shows what is new.
type bucket struct{ folder *s3.Folder }

// head is the name of a manifest.
type head struct {
	host, id, startHash string
	serial              int
	stamp               string
}

func (h head) key() string  { return h.host + "/" + h.id + "." + h.startHash }
func (h head) name() string { return fmt.Sprintf("heads/%s.%d.%s.json", h.key(), h.serial, h.stamp) }

func partName(key string, hash eventlog.Hash) string {
	return "parts/" + key + "/" + string(hash) + ".jsonl"
}

var headName = lazy.Regexp(`^([^/]+)/([^/]+)\.([0-9a-f]{12})\.([1-9][0-9]{0,8})\.([0-9a-f]{32})\.json$`)

// parseHead reads a name below heads/.
func parseHead(name string) (h head, ok bool) {
	m := headName().FindStringSubmatch(name)
	if m == nil || !store.ValidHost(m[1]) || !store.ValidID(m[2]) {
		return h, false
	}
	serial, _ := strconv.Atoi(m[4])
	return head{host: m[1], id: m[2], startHash: m[3], serial: serial, stamp: m[5]}, true
}

// heads lists the manifests of one host, or of all, by key and with the one that counts last.
// Objects with other names are not herma's.
func (b bucket) heads(ctx context.Context, host string) (map[string][]head, error) {
	if host != "" {
		host += "/"
	}
	names, err := b.folder.List(ctx, "heads/"+host)
	slices.Sort(names)
	heads := map[string][]head{}
	for _, name := range names {
		if h, ok := parseHead(host + name); ok {
			heads[h.key()] = append(heads[h.key()], h)
		}
	}
	for _, versions := range heads {
		slices.SortStableFunc(versions, func(a, b head) int { return a.serial - b.serial })
	}
	return heads, err
}

func (b bucket) manifest(ctx context.Context, name string) (*manifest, error) {
	data, err := b.folder.Read(ctx, name, maxManifest)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", b.folder.URL(name), errManifest, err)
	}
	return m, nil
}

var errManifest = errors.New("it is not a manifest")

func (b bucket) sender(ctx context.Context, host string) (sender, error) {
	heads, err := b.heads(ctx, host)
	earlier := map[string][][]head{} // by session
	for _, versions := range heads {
		if versions[0].isEarlier() {
			earlier[versions[0].id] = append(earlier[versions[0].id], versions)
		}
	}
	return func(ctx context.Context, p outgoing) (Outcome, error) {
		sum := &p.session.Summary
		startHash := eventlog.Sum(fmt.Append(nil, sum.NativeID, " ", sum.StartedAt.UnixMilli())).Short()
		next := head{host: host, id: p.session.ID, startHash: startHash, serial: 1, stamp: p.label.Stamp()}
		outcome, err := b.send(ctx, p, next, heads[next.key()])
		for _, versions := range earlier[p.session.ID] {
			if versions[0].key() != next.key() { // a startHash may begin like an earlier version's by chance
				err = cmp.Or(err, b.sweepEarlier(ctx, p.push, versions))
			}
		}
		return outcome, err
	}, err
}

// send pushes a session as next. before are the manifests that the bucket has of it.
func (b bucket) send(ctx context.Context, p outgoing, next head, before []head) (Outcome, error) {
	if len(before) == 1 && before[0].stamp == next.stamp && !p.session.Resized && !p.recheck {
		return Outcome{Status: ingest.Unchanged}, nil
	}
	if err := relay.Fit(p.log); err != nil {
		return Outcome{}, err
	}
	if len(before) == 0 {
		return b.replace(ctx, p, next, nil, nil)
	}
	last := before[len(before)-1]
	next.serial = last.serial + 1
	earlier, err := b.manifest(ctx, last.name())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errManifest) && !errors.Is(err, statefile.ErrNewer) {
		return b.replace(ctx, p, next, before, nil)
	}
	if err != nil {
		return Outcome{}, err
	}
	if last.stamp == next.stamp { // only the clearing up is left
		return b.replace(ctx, p, last, before[:len(before)-1], earlier)
	}
	note, send, err := b.keepIfNeeded(ctx, p, last, earlier)
	if err != nil || !send {
		return Outcome{Status: ingest.Kept, Note: note}, err
	}
	outcome, err := b.replace(ctx, p, next, before, earlier)
	outcome.Note = cmp.Or(outcome.Note, note)
	return outcome, err
}

// replace writes the outgoing log as next, and then deletes the manifests before it and the parts that only they need.
// earlier is the manifest that counted so far, or nil if there is none that can be read.
func (b bucket) replace(ctx context.Context, p outgoing, next head, before []head, earlier *manifest) (Outcome, error) {
	body := p.log.Body()
	noManifest := earlier == nil
	earlier = cmp.Or(earlier, new(manifest))
	parts, err := cut(p.log.Reader(), body.Bytes, earlier.Parts)
	if err != nil {
		return Outcome{}, err
	}
	m := &manifest{Version: manifestVersion, Label: p.label, BodyEvents: body.Events, Notes: len(p.session.Notes),
		Parts: parts}
	present, unused, err := b.listParts(ctx, next.key(), m.Parts)
	if err == nil && noManifest {
		err = b.checkStrayParts(ctx, p.log, unused)
	}
	if err != nil {
		return Outcome{}, err
	}
	sent, err := b.upload(ctx, p, next.key(), m.Parts, present)
	if err != nil {
		return Outcome{}, err
	}
	if p.recheck && sent == 0 && len(before)+len(unused) == 0 && slices.Equal(m.Parts, earlier.Parts) {
		return Outcome{Status: ingest.Unchanged}, nil
	}
	data, err := statefile.Encode(m)
	if err == nil {
		err = b.folder.Write(ctx, next.name(), data)
	}
	if err != nil {
		return Outcome{}, err
	}
	// The old manifests go last, so that a run that is killed here is made again.
	outcome := Outcome{Status: Pushed, Bytes: sent}
	for _, h := range before {
		unused = append(unused, h.name())
	}
	for _, name := range unused {
		if err := b.folder.Delete(ctx, name); err != nil {
			outcome.Note = "its earlier version stays in the bucket, with any secret that was taken out since: " + err.Error()
			break
		}
	}
	return outcome, nil
}

// listParts returns the names of a session's parts in the bucket, and those of them that are not among the needed.
func (b bucket) listParts(ctx context.Context, key string, needed []part) (present map[string]bool, unused []string, err error) {
	names, err := b.folder.List(ctx, "parts/"+key+"/")
	present = map[string]bool{}
	for _, name := range names {
		if hash, ok := strings.CutSuffix(name, ".jsonl"); ok && isHash(hash) {
			present[partName(key, eventlog.Hash(hash))] = true
		}
	}
	rest := maps.Clone(present)
	for _, part := range needed {
		delete(rest, partName(key, part.SHA256))
	}
	return present, slices.Collect(maps.Keys(rest)), err
}

// upload sends the parts that are not present in the bucket.
func (b bucket) upload(ctx context.Context, p outgoing, key string, parts []part, present map[string]bool,
) (sent int64, err error) {
	var offset int64
	for _, part := range parts {
		name := partName(key, part.SHA256)
		if present[name] && p.recheck { // one that cannot be read is sent again too
			data, _ := b.folder.Read(ctx, name, part.Bytes)
			present[name] = partOf(data) == part
		}
		if !present[name] {
			data, ok := part.in(p.log.Reader(), offset)
			if !ok {
				return sent, errors.New("the log changed while it was read")
			}
			if err := b.folder.Write(ctx, name, data); err != nil {
				return sent, err
			}
			sent += part.Bytes
		}
		offset += part.Bytes
	}
	return sent, nil
}

func (b bucket) offers(ctx context.Context) (offers []offer, err error) {
	heads, err := b.heads(ctx, "")
	for key, versions := range heads {
		h := versions[len(versions)-1]
		offers = append(offers, offer{key: key, stamp: h.stamp, host: h.host, session: h.id, address: h.name()})
	}
	return offers, err
}

func (b bucket) fetch(ctx context.Context, o offer, earlier *store.Log, to io.Writer,
) (label *store.Label, size int64, err error) {
	m, err := b.manifest(ctx, o.address)
	if err != nil {
		return nil, 0, err
	}
	const remedy = "; 'herma push --recheck' on its host sends a bad part again"
	var offset int64
	for _, part := range m.Parts {
		var data []byte
		var have bool
		if earlier != nil {
			data, have = part.in(earlier.Reader(), offset)
		}
		if name := partName(o.key, part.SHA256); !have {
			if data, err = b.folder.Read(ctx, name, part.Bytes); err != nil {
				return nil, size, fmt.Errorf("%w%s", err, remedy)
			}
			size += int64(len(data))
			if partOf(data) != part {
				return nil, size, fmt.Errorf("not stored, for %s does not match its hash%s", b.folder.URL(name), remedy)
			}
		}
		if _, err := to.Write(data); err != nil {
			return nil, size, err
		}
		offset += part.Bytes
	}
	return &m.Label, size, nil
}
