package backup

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/base/words"
	"herma/internal/hermes"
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

// The parts with these endings are of a session database: the number of its messages, and the bytes of their text.
const sessionsPart, textPart = "sessions", "conversation text"

// The parts with these beginnings are the bytes of another database, and the rows of one of its tables.
const databasePart, tablePart = "database ", "table "

func measure(m *archive.Manifest) measures {
	size := measures{Parts: map[string]int64{}, Prunable: map[string]map[string]int64{}, PrunedUntil: map[string]string{}}
	for _, e := range m.Entries {
		if e.Type == archive.Dir {
			continue
		}
		profile, name := homefiles.SplitProfile(e.Path)
		top, _, inFolder := strings.Cut(name, "/")
		if inFolder && isCoreFile(name) {
			size.Parts[e.Path] = 1 // memories and jobs come and go, but their files stay
		}
		if e.Database != nil && homefiles.Classify(name) == homefiles.UserData {
			file := strings.ToValidUTF8(e.Path, "?")
			size.Parts[databasePart+file] = e.Size
			for table, rows := range e.Database.Rows {
				size.Parts[tablePart+table+" of "+file] = rows
			}
		}
		switch db := e.Database; {
		case homefiles.IsSessionDatabase(name) && db != nil:
			sessions, text := profile+sessionsPart, profile+textPart
			size.Parts[sessions] += db.Messages
			size.Parts[text] += db.Text
			size.Prunable[sessions], size.Prunable[text] = db.Prunable, db.PrunableText
			size.PrunedUntil[sessions], size.PrunedUntil[text] = db.PrunedUntil, db.PrunedUntil
		case top == "memories" || top == ".env" || top == "config.yaml" || top == "SOUL.md":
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

// lost names the parts of a home that shrank between two backups by more than ordinary work explains.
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
		case has*100 >= had*leastPercent(part), had < small && (has > 0 || before.size.isSingle(part)):
		case small > 0:
			others = append(others, part)
		default:
			parts = append(parts, part)
		}
	}
	return append(parts, others...)
}

// leastPercent is how much of a part must be left. Only an undo or a retry takes messages back, and then few.
func leastPercent(part string) int64 {
	if isConversation(part) {
		return 97
	}
	return 50
}

func isConversation(part string) bool {
	_, name := homefiles.SplitProfile(part)
	return name == sessionsPart || name == textPart
}

// smallSize is the size below which a part of the user's other files halves in ordinary work. The rest have none.
func smallSize(part string) int64 {
	switch {
	case strings.HasPrefix(part, databasePart):
		return 64 << 10
	case strings.HasPrefix(part, tablePart), strings.HasSuffix(part, folderPart), path.Base(part) == filesPart:
		return 10
	case path.Base(part) == bytesPart:
		return 1 << 20
	}
	return 0
}

// isSingle reports whether a part of the user's other files is a single file or row, which may go in ordinary work.
func (m measures) isSingle(part string) bool {
	if profile, ok := strings.CutSuffix(part, bytesPart); ok && path.Base(part) == bytesPart {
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
	} else if s.Last != nil && s.Last.Contents != nil && !r.Partial {
		parts = lost(&Contents{size: s.LastSize}, r.Contents)
		if !r.Contents.sameChoices(s.Last.Contents) { // blanking changes all but the conversations
			isWhole := b.isWhole(&r.Info)
			parts = slices.DeleteFunc(parts, func(part string) bool { return !isWhole || !isConversation(part) })
		}
		since = "the backup of " + s.Last.Created.Local().Format("2006-01-02 15:04")
	}
	if len(parts) > 0 {
		r.emptied = fmt.Sprintf("the home has lost some or all of its %s since %s", words.FirstOf(parts, 8), since)
		r.Warnings = append(r.Warnings, r.emptied)
	}
}

// emptiedDatabase returns a session database that had messages at the last good backup and has no bytes now, or "".
func (b *Backups) emptiedDatabase(s *state) string {
	for _, part := range slices.Sorted(maps.Keys(s.LastSize.Parts)) {
		if profile, name := homefiles.SplitProfile(part); name == sessionsPart && s.LastSize.Parts[part] > 0 {
			database := hermes.At(filepath.Join(b.Home.Dir, profile)).Database()
			if info, err := os.Stat(database); err == nil && info.Size() == 0 {
				return database
			}
		}
	}
	return ""
}
