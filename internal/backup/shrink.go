package backup

import (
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
	size := measures{map[string]int64{}, map[string]map[string]int64{}, map[string]string{}}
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
		case has*2 >= had, had < small && has > 0:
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
