package track

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/witness"
)

// formatVersion is that of each file in the folder of tracking.
const formatVersion = 1

// entry is a path's state, with what tells whether its file needs reading again.
type entry struct {
	witness.State
	Inode uint64 `json:"inode,omitzero"`
	// Changed is the time of the inode's last change. It is 0 if that was so shortly before the scan that another
	// change could leave it as it is.
	Changed int64 `json:"changed,omitzero"`
}

// tree is how a root and all below it stood. A root that does not exist has an entry too.
type tree map[fsutil.Name]entry

// knows reports whether the tree tells how a path stood, be it that there was nothing.
func (t tree) knows(path fsutil.Name) bool {
	if _, found := t[path]; found {
		return true
	}
	for dir := string(path); dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if above, found := t[fsutil.Name(dir)]; found {
			return above.Kind != witness.Skipped && (above.Kind != witness.Folder || above.NotKept == "")
		}
	}
	return false
}

// merged is one tree of all the snapshots. Where two tell of a path, the earlier one counts. Their trees are loaded.
func merged(snapshots []snapshot) tree {
	size := 0
	for _, s := range snapshots {
		size += len(s.tree)
	}
	all := make(tree, size)
	for i, s := range snapshots {
		entries := s.tree
		for _, earlier := range snapshots[:i] {
			if isWithin(string(s.Root), string(earlier.Root)) || isWithin(string(earlier.Root), string(s.Root)) {
				entries = maps.Clone(entries)
				maps.DeleteFunc(entries, func(path fsutil.Name, _ entry) bool { return earlier.tree.knows(path) })
			}
		}
		maps.Copy(all, entries)
	}
	return all
}

// snapshot is a root as a scan found it: a tree in the blob store, and the entries that differ from that. A small root
// has only the latter.
type snapshot struct {
	Root fsutil.Name `json:"root"`
	Base blob.Sum    `json:"base,omitzero"`
	// An empty entry, but for the root's, says that the path is gone.
	Entries tree `json:"entries,omitempty"`

	tree tree
}

// mostEntries is how many entries a snapshot may have before it gets a new base.
const mostEntries = 200

type storedTree struct {
	Version int  `json:"version"`
	Entries tree `json:"entries"`
}

// load fills in a snapshot's tree.
func (t *Tracker) load(s *snapshot) error {
	if s.tree != nil {
		return nil
	}
	base, err := t.base(s.Base)
	if err != nil {
		return fmt.Errorf("the list of the files in %s is lost: %w", s.Root, err)
	}
	s.tree = maps.Clone(base)
	for path, e := range s.Entries {
		if s.tree[path] = e; e.Kind == witness.Absent && path != s.Root {
			delete(s.tree, path)
		}
	}
	return nil
}

// base returns a tree of the blob store, which the caller does not change.
func (t *Tracker) base(sum blob.Sum) (tree, error) {
	if sum == (blob.Sum{}) {
		return tree{}, nil
	}
	t.mu.Lock()
	known := t.bases[sum]
	t.mu.Unlock()
	if _, isStored := t.blobs.Size(sum); known != nil && isStored {
		return known, nil
	}
	var stored storedTree
	data, err := t.blobs.Get(sum)
	if err == nil {
		err = statefile.Decode(data, &stored, &stored.Version, formatVersion)
	}
	if err != nil {
		return nil, err
	}
	t.remember(sum, stored.Entries)
	return stored.Entries, nil
}

// remember spares the next call decoding a tree.
func (t *Tracker) remember(sum blob.Sum, base tree) {
	const most = 2 * mostFiles
	t.mu.Lock()
	defer t.mu.Unlock()
	entries := len(base)
	for _, other := range t.bases {
		entries += len(other)
	}
	if entries > most {
		clear(t.bases)
	}
	t.bases[sum] = base
}

// latest is the file that holds a folder's last snapshot, from which the next scan starts. Its time is that of its
// last use.
type latest struct {
	Version int `json:"version"`
	snapshot
}

func (t *Tracker) latestPath(root string) string { return t.path("folders", keyOf(root)+".json") }

func keyOf(path string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(path))) }

// latestIn returns a folder's last snapshot, with its tree loaded. If there is none, the scan reads every file.
func (t *Tracker) latestIn(path string) snapshot {
	var l latest
	if statefile.Load(path, &l, &l.Version, formatVersion) != nil || t.load(&l.snapshot) != nil {
		return snapshot{}
	}
	return l.snapshot
}

// snapshotOf scans a root, and adds the files that changed since its last snapshot to the batch.
func (t *Tracker) snapshotOf(s *scanner, root string) (snapshot, error) {
	last := t.latestIn(t.latestPath(root))
	base, err := t.base(last.Base)
	if err != nil {
		return last, err
	}
	now := snapshot{Root: fsutil.Name(root), Base: last.Base, tree: s.scan(root, last.tree)}
	if now.Entries = now.tree.differencesFrom(base); len(now.Entries) > mostEntries {
		data, err := statefile.Encode(storedTree{formatVersion, now.tree})
		if err == nil {
			now.Base, err = s.batch.Put(data)
		}
		if err != nil {
			return now, err
		}
		now.Entries = nil
		t.remember(now.Base, now.tree)
	}
	if now.Base == last.Base && maps.Equal(now.Entries, last.Entries) {
		_ = os.Chtimes(t.latestPath(root), time.Time{}, t.now()) // it only decides what is dropped first
	} else if now.tree[now.Root].Kind == witness.Folder {
		s.changed = append(s.changed, now)
	}
	return now, nil
}

func (t tree) differencesFrom(base tree) tree {
	differences := tree{}
	for path, e := range t {
		if was, found := base[path]; !found || was != e {
			differences[path] = e
		}
	}
	for path := range base {
		if _, found := t[path]; !found {
			differences[path] = entry{}
		}
	}
	return differences
}

// saveLatest replaces a folder's last snapshot. Several processes may do so at once.
func (t *Tracker) saveLatest(s snapshot) error {
	data, err := statefile.Encode(latest{formatVersion, s})
	if err != nil {
		return err
	}
	if err := fsutil.MkdirAll(t.path("folders")); err != nil {
		return err
	}
	path := t.latestPath(string(s.Root))
	return cmp.Or(fsutil.Edit(path, data), os.Chtimes(path, time.Time{}, t.now()))
}
