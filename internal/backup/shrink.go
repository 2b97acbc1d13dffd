package backup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
)

// measuresVersion is archive.Manifest.Measures for a new backup.
const measuresVersion = 1

// measures say how much of a home a backup holds.
type measures struct {
	Version int `json:"version,omitzero"`
	// Parts has the size of each thing whose loss would show that the home was emptied.
	Parts map[string]int64 `json:"parts"`
	// Prunable and PrunedUntil are those of archive.Database, by part. The latter has only the parts of sessions.
	Prunable    map[string]map[string]int64 `json:"prunable,omitempty"`
	PrunedUntil map[string]string           `json:"prunedUntil,omitempty"`
}

// The parts with these endings are of the user's other files: the number and the bytes of all, and the number in
// each folder at the top.
const filesPart, bytesPart, folderPart = "files", "data", "/"

// The parts with these endings are of a session database: the number of its messages, and the bytes of their text.
const sessionsPart, textPart = "sessions", "conversation text"

// The parts with these beginnings are the bytes of another database, the rows of any database's table, and the values
// in a column.
const databasePart, tablePart, columnPart = "database ", "table ", "column "

// The parts with these beginnings are whether a core file has any bytes, and the jobs in one that do not end.
const contentPart, jobsPart = "content of ", "jobs in "

func measure(m *archive.Manifest) measures {
	size := measures{
		Version: m.Measures, Parts: map[string]int64{}, Prunable: map[string]map[string]int64{}, PrunedUntil: map[string]string{},
	}
	for _, e := range m.Entries {
		if e.Type != archive.File || archive.IsOwn(e.Path) { // what lies behind a link is not in the backup
			continue
		}
		_, name := homefiles.SplitProfile(e.Path)
		if strings.Contains(name, "/") && isCoreFile(name) {
			size.Parts[e.Path] = 1 // memories and jobs come and go, but their files stay
			size.Parts[contentPart+e.Path] = min(e.Size, 1)
		}
		if e.Jobs > 0 {
			size.Parts[jobsPart+e.Path] = e.Jobs
		}
		if e.Size > 0 {
			size.addFile(&e)
		}
	}
	return size
}

func (m measures) addFile(e *archive.Entry) {
	profile, name := homefiles.SplitProfile(e.Path)
	top, _, inFolder := strings.Cut(name, "/")
	isUsers := homefiles.Classify(name) == homefiles.UserData
	if isUsers && (e.Database != nil || path.Ext(name) == ".db") { // an older manifest does not mark every database
		m.Parts[databasePart+strings.ToValidUTF8(e.Path, "?")] = e.Size
		m.addRows(e)
	}
	switch db := e.Database; {
	case homefiles.IsSessionDatabase(name) && db != nil:
		m.add(profile+sessionsPart, db.Messages, db.Prunable)
		m.add(profile+textPart, db.Text, db.PrunableText)
		m.PrunedUntil[profile+sessionsPart] = db.PrunedUntil
		m.addRows(e)
	case top == "memories" || top == ".env" || top == "config.yaml" || top == "SOUL.md":
		m.Parts[profile+top] += e.Size
	case top == "skills":
		m.Parts[profile+top]++
		if path.Base(name) == "SKILL.md" { // a skill's other files may outnumber it
			m.Parts[profile+"SKILL.md files"]++
		}
	case isUsers:
		m.Parts[profile+filesPart]++
		m.Parts[profile+bytesPart] += e.Size
		if inFolder {
			m.Parts[profile+top+folderPart]++
		}
	}
}

func (m measures) addRows(e *archive.Entry) {
	db := cmp.Or(e.Database, &archive.Database{})
	for name, rows := range db.Rows {
		kind := tablePart
		if homefiles.IsSessionDatabase(e.Path) && strings.Contains(name, ".") {
			kind = columnPart
		}
		m.add(kind+name+" of "+strings.ToValidUTF8(e.Path, "?"), rows, db.PrunableRows[name])
	}
}

// add notes a part that Hermes may prune.
func (m measures) add(part string, size int64, prunable map[string]int64) {
	m.Parts[part] += size
	if len(prunable) > 0 {
		m.Prunable[part] = prunable
	}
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
		for day, size := range before.size.Prunable[part] {
			if day <= after.size.PrunedUntil[sessionsOf(part)] {
				had -= size
			}
		}
		switch small := smallSize(part); {
		case has*100 >= had*leastPercent(part), had < small && (has > 0 || had == 1 || before.size.isOfOneFile(part)):
		case small > 0:
			others = append(others, part)
		default:
			parts = append(parts, part)
		}
	}
	return append(parts, others...)
}

// sessionsOf returns the part of the sessions with which Hermes prunes a part.
func sessionsOf(part string) string {
	if _, file, isRows := strings.Cut(part, " of "); isRows {
		part = file
	}
	profile, _ := homefiles.SplitProfile(part)
	return profile + sessionsPart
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

// smallSize is the size below which a part halves in ordinary work. Conversations, memories, skills and settings have none.
func smallSize(part string) int64 {
	switch {
	case strings.HasPrefix(part, databasePart):
		return 64 << 10
	case strings.HasPrefix(part, tablePart), strings.HasPrefix(part, columnPart),
		strings.HasSuffix(part, folderPart), path.Base(part) == filesPart:
		return 10
	case strings.HasPrefix(part, jobsPart):
		return 2
	case path.Base(part) == bytesPart:
		return 1 << 20
	}
	return 0
}

// isOfOneFile reports whether a part is the bytes of a single one of the user's other files, which may go in ordinary work.
func (m measures) isOfOneFile(part string) bool {
	return path.Base(part) == bytesPart && m.Parts[strings.TrimSuffix(part, bytesPart)+filesPart] == 1
}

// isComparable reports whether lost can tell all that a later backup lacks. An earlier herma measured less.
func isComparable(before, after *Contents) bool {
	return before == nil || after == nil || before.size.Version >= after.size.Version
}

// A loss is what a backup lacked of an earlier one. herma warns of it until it is made good, for at most lossMemory.
type loss struct {
	At    time.Time `json:"at"`
	Parts []string  `json:"parts"`
	// Before measures the earlier backup, and Since names it.
	Before measures `json:"before"`
	Since  string   `json:"since"`
}

const lossMemory = 7 * 24 * time.Hour

// newLoss compares the new backup with the one before it in its folder, and then with the last good one.
func (r *Result) newLoss(b *Backups, s *state) loss {
	if peers, _ := r.peers(b); len(peers) > 1 { // a file or an object has none
		before := peers[len(peers)-2]
		if parts := lost(before.Contents, r.Contents); parts != nil {
			return loss{r.Created, parts, before.Contents.size, before.Path + ", so the backups up to that one are kept"}
		}
	}
	if s.Last == nil || s.Last.Contents == nil || r.Partial {
		return loss{}
	}
	parts := lost(&Contents{size: s.LastSize}, r.Contents)
	if !r.Contents.sameChoices(s.Last.Contents) { // blanking changes all but the conversations
		isWhole := b.isWhole(&r.Info)
		parts = slices.DeleteFunc(parts, func(part string) bool { return !isWhole || !isConversation(part) })
	}
	return loss{r.Created, parts, s.LastSize, "the backup of " + s.Last.Created.Local().Format("2006-01-02 15:04")}
}

// warnIfEmptied tells of a new loss, and of the recent ones that the new backup still shows.
func (r *Result) warnIfEmptied(b *Backups, s *state) {
	losses := []loss{r.newLoss(b, s)}
	if !r.Partial && b.isWhole(&r.Info) {
		losses = append(losses, s.Losses...)
	}
	var named, warnings []string
	for _, l := range losses {
		still := lost(&Contents{size: l.Before}, r.Contents)
		l.Parts = slices.DeleteFunc(still, func(part string) bool { return !slices.Contains(l.Parts, part) })
		if len(l.Parts) == 0 || r.Created.Sub(l.At) > lossMemory {
			continue
		}
		r.losses = append(r.losses, l)
		parts := slices.DeleteFunc(slices.Clone(l.Parts), func(part string) bool { return slices.Contains(named, part) })
		if len(parts) > 0 {
			named = append(named, parts...)
			const format = "the home has lost some or all of its %s since %s"
			warnings = append(warnings, fmt.Sprintf(format, words.FirstOf(parts, 8), l.Since))
		}
	}
	r.emptied = strings.Join(warnings, "; ")
	r.Warnings = append(r.Warnings, warnings...)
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
