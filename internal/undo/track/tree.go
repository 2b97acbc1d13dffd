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

// add takes over the entries of a later scan for the paths of which the tree knows nothing.
func (t tree) add(later tree) {
	fresh := maps.Clone(later)
	if len(t) > 0 {
		maps.DeleteFunc(fresh, func(path fsutil.Name, _ entry) bool { return t.knows(path) })
	}
	maps.Copy(t, fresh)
}

// snapshot is a root as a scan found it. A folder's tree is a blob, so that one which has not changed costs nothing.
type snapshot struct {
	Root  fsutil.Name `json:"root"`
	Tree  blob.Sum    `json:"tree,omitzero"`
	Entry *entry      `json:"entry,omitzero"`

	tree tree
}

type storedTree struct {
	Version int  `json:"version"`
	Entries tree `json:"entries"`
}

// load returns the snapshot's tree, which the caller does not change.
func (s *snapshot) load(blobs *blob.Store) (tree, error) {
	switch {
	case s.tree != nil:
	case s.Entry != nil:
		s.tree = tree{s.Root: *s.Entry}
	default:
		var stored storedTree
		data, err := blobs.Get(s.Tree)
		if err == nil {
			err = statefile.Decode(data, &stored, &stored.Version, formatVersion)
		}
		if err != nil {
			return nil, fmt.Errorf("the list of the files in %s is lost: %w", s.Root, err)
		}
		s.tree = stored.Entries
	}
	return s.tree, nil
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
	if statefile.Load(path, &l, &l.Version, formatVersion) != nil {
		return snapshot{}
	}
	t.mu.Lock()
	l.tree = t.trees[l.Tree]
	t.mu.Unlock()
	if _, isStored := t.blobs.Size(l.Tree); !isStored {
		return snapshot{}
	}
	if _, err := l.load(t.blobs); err != nil {
		return snapshot{}
	}
	return l.snapshot
}

// snapshotOf scans a root, and adds the files that changed since its last snapshot to the batch.
func (t *Tracker) snapshotOf(s *scanner, root string) (snapshot, error) {
	last := t.latestIn(t.latestPath(root))
	now := snapshot{Root: fsutil.Name(root), tree: s.scan(root, last.tree)}
	if top := now.tree[now.Root]; top.Kind != witness.Folder {
		now.Entry = &top
		return now, nil
	}
	if maps.Equal(now.tree, last.tree) {
		now = last
		_ = os.Chtimes(t.latestPath(root), time.Time{}, t.now()) // it only decides what is dropped first
	} else {
		data, err := statefile.Encode(storedTree{formatVersion, now.tree})
		if err == nil {
			now.Tree, err = s.batch.Put(data)
		}
		if err != nil {
			return now, err
		}
		s.changed = append(s.changed, now)
	}
	t.remember(last.Tree, now)
	return now, nil
}

// remember spares the next call decoding the tree.
func (t *Tracker) remember(replaced blob.Sum, s snapshot) {
	const most = 16
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.trees, replaced)
	if len(t.trees) >= most {
		clear(t.trees)
	}
	t.trees[s.Tree] = s.tree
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
