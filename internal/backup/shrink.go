package backup

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/hermes/homefiles"
)

// measures say how much of a home a backup holds.
type measures struct {
	// Parts has the size of each thing whose loss would show that the home was emptied.
	Parts map[string]int64 `json:"parts"`
	// Prunable and PrunedUntil are those of archive.Database, by the part of the sessions.
	Prunable    map[string]map[string]int64 `json:"prunable,omitempty"`
	PrunedUntil map[string]string           `json:"prunedUntil,omitempty"`
}

// The parts with these endings are of the user's other files: the number and the bytes of all, and the number in
// each folder at the top.
const filesPart, bytesPart, folderPart = "files", "data", "/"

func measure(m *archive.Manifest) measures {
	size := measures{Parts: map[string]int64{}, Prunable: map[string]map[string]int64{}, PrunedUntil: map[string]string{}}
	for _, e := range m.Entries {
		if e.Type == archive.Dir {
			continue
		}
		profile, name := homefiles.SplitProfile(e.Path)
		switch top, _, inFolder := strings.Cut(name, "/"); {
		case homefiles.IsSessionDatabase(name) && e.Database != nil:
			part := profile + "sessions"
			size.Parts[part] += e.Database.Messages
			size.Prunable[part], size.PrunedUntil[part] = e.Database.Prunable, e.Database.PrunedUntil
		case top == "memories" || top == ".env" || top == "config.yaml":
			size.Parts[profile+top] += e.Size
		case top == "skills":
			size.Parts[profile+top]++
		case homefiles.Classify(name) == homefiles.UserData:
			size.Parts[profile+filesPart]++
			size.Parts[profile+bytesPart] += e.Size
			if inFolder {
				size.Parts[profile+top+folderPart]++
			}
		}
	}
	return size
}

// lost names the parts of a home that shrank to less than half between two backups.
// Old sessions that Hermes has pruned by itself are no loss.
func lost(before, after *Contents) (parts []string) {
	if before == nil || after == nil {
		return nil
	}
	var others []string
	for _, part := range slices.Sorted(maps.Keys(before.size.Parts)) {
		had, has := before.size.Parts[part], after.size.Parts[part]
		for day, messages := range before.size.Prunable[part] {
			if day <= after.size.PrunedUntil[part] {
				had -= messages
			}
		}
		switch small := smallSize(part); {
		case has*2 >= had, had < small && (has > 0 || before.size.isOneFile(part)):
		case small > 0:
			others = append(others, part)
		default:
			parts = append(parts, part)
		}
	}
	return append(parts, others...)
}

// smallSize is the size below which a part of the user's other files halves in ordinary work. The rest have none.
func smallSize(part string) int64 {
	switch {
	case strings.HasSuffix(part, folderPart), path.Base(part) == filesPart:
		return 10
	case path.Base(part) == bytesPart:
		return 1 << 20
	}
	return 0
}

// isOneFile reports whether a part of the user's other files is a single file, which may go in ordinary work.
func (m measures) isOneFile(part string) bool {
	if profile, ok := strings.CutSuffix(part, bytesPart); ok {
		part = profile + filesPart
	}
	return m.Parts[part] == 1
}

// warnIfEmptied compares the new backup with the one before it in its folder, or else with the last good one.
func (r *Result) warnIfEmptied(b *Backups, s *state) {
	var parts []string
	var since string
	if peers, _ := r.peers(b); len(peers) > 1 { // a file or an object has none
		before := peers[len(peers)-2]
		parts = lost(before.Contents, r.Contents)
		since = before.Path + ", so the backups up to that one are kept"
	} else if s.Last != nil && s.Last.Contents != nil && !r.Partial && r.Contents.sameChoices(s.Last.Contents) {
		parts = lost(&Contents{size: s.LastSize}, r.Contents)
		since = "the backup of " + s.Last.Created.Local().Format("2006-01-02 15:04")
	}
	if len(parts) > 0 {
		r.emptied = fmt.Sprintf("the home has lost most of its %s since %s", strings.Join(parts, ", "), since)
		r.Warnings = append(r.Warnings, r.emptied)
	}
}
