package track

import (
	"cmp"
	"hash/fnv"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"herma/internal/base/fsutil"
	"herma/internal/record/witness"
)

// harmOf is that of a write which cannot be followed.
func harmOf(mayRemove bool) witness.Harm {
	if mayRemove {
		return witness.MayHaveLost
	}
	return witness.Changed
}

// An outline tells whether a place that is not watched has changed. No content is read for it.
type outline struct {
	// Why is why the place is not watched.
	Why   string `json:"why"`
	Files int    `json:"files,omitzero"`
	Bytes int64  `json:"bytes,omitzero"`
	// Print changes with any name, mode, size or time.
	Print uint32 `json:"print,omitzero"`
	// IsPartial says that the place is too large to go through.
	IsPartial bool `json:"partial,omitzero"`
	// IsBelow says that the call names only a folder above it. Then only a loss is taken for the call's doing.
	IsBelow bool `json:"below,omitzero"`
}

func outlineOf(root, why string) outline {
	const mostEntries = 5000
	o, entries, hash := outline{Why: why}, 0, fnv.New32a()
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > mostEntries {
			o.IsPartial = true
			return fs.SkipAll
		}
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil { // what cannot be read counts as missing
			state := StateOf(path, info)
			_, _ = hash.Write([]byte(path + state.Identity + string(state.Target) + info.Mode().String()))
			if o.Bytes += state.Size; !info.IsDir() {
				o.Files++
			}
		}
		return nil
	})
	o.Print = hash.Sum32()
	return o
}

// outlineUnwatched outlines the places that a watch cannot take, and the excluded ones in the folders that the call names.
func (c *openCall) outlineUnwatched(w watch) {
	if c.Unwatched == nil {
		c.Unwatched = map[fsutil.Name]outline{}
	}
	for path, why := range w.unwatched {
		if _, isKnown := c.Unwatched[fsutil.Name(path)]; !isKnown {
			c.Unwatched[fsutil.Name(path)] = outlineOf(path, why)
		}
	}
	for _, snap := range c.Snapshots {
		for path, e := range snap.tree {
			if e.NotKept != whyExcluded {
				continue
			}
			isAbove := func(dir string) bool { return isWithin(dir, string(path)) }
			if _, isKnown := c.Unwatched[path]; !isKnown && slices.ContainsFunc(w.reached, isAbove) {
				o := outlineOf(string(path), whyExcluded)
				o.IsBelow = true
				c.Unwatched[path] = o
			}
		}
	}
}

// gapsAt lists the outlined places, each with what became of it. One that went as a whole is a change, and no gap.
func gapsAt(outlines map[fsutil.Name]outline, before, after tree) (gaps []witness.Gap) {
	for _, path := range slices.Sorted(maps.Keys(outlines)) {
		was := outlines[path]
		gap := witness.Gap{Path: path, Reason: was.Why}
		switch now := outlineOf(string(path), was.Why); {
		case before[path].Kind == witness.Skipped && after[path].Kind == witness.Absent:
			continue
		case was.IsPartial && (!was.IsBelow || now.Print != was.Print):
			gap.Harm = witness.MayHaveLost
		case now.Files < was.Files || now.Bytes < was.Bytes:
			gap.Harm = witness.Lost
		case was.IsBelow:
			continue
		case now != was:
			gap.Harm = witness.Changed
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

// gapsIn lists the folders that a scan could not look into, and the named paths that only the first scan saw.
func gapsIn(before, after tree, named map[fsutil.Name]bool) (gaps []witness.Gap) {
	const most = 50
	isGap := func(e entry) bool {
		return e.Kind == witness.Folder && e.NotKept != "" || e.Kind == witness.Skipped && e.Identity == ""
	}
	for _, t := range []tree{before, after} {
		for path, e := range t {
			if !isGap(e) {
				continue
			}
			gap := witness.Gap{Path: path, Reason: e.NotKept, Harm: witness.Changed}
			if isUnreadable(e.NotKept) && before[path].State == after[path].State { // it was closed to the agent too
				gap.Harm = ""
			}
			gaps = append(gaps, gap)
		}
	}
	for path := range named {
		if before[path].Kind != witness.Absent && !after.knows(path) {
			gaps = append(gaps, witness.Gap{Path: path, Reason: "it could not be seen after the call", Harm: witness.Changed})
		}
	}
	slices.SortFunc(gaps, func(a, b witness.Gap) int {
		return cmp.Or(cmp.Compare(b.Harm, a.Harm), len(a.Path)-len(b.Path), cmp.Compare(a.Path, b.Path))
	})
	if gaps = slices.Compact(gaps); len(gaps) > most {
		gaps = gaps[:most+1]
		gaps[most].Reason += ", and so for more folders"
	}
	return gaps
}

// IsLoss reports whether a change took away content of which there is no copy, and which cannot be made again.
func IsLoss(c witness.Change) bool {
	if c.Before.NotKept == "" || c.Before.NotKept == whyRebuilt || c.Before.NotKept == whySpecial {
		return false
	}
	return c.After.Kind != c.Before.Kind || c.After.Size < c.Before.Size ||
		c.Before.Kind == witness.Skipped && !c.Before.SameContent(c.After)
}
