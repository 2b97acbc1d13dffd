// Package archive reads and writes herma's backup format, and knows nothing of Hermes.
//
// # Format, version 1
//
// An archive is a tar stream compressed with zstd, perhaps in several frames, and perhaps
// encrypted as a whole with age. Its first member is herma-manifest.json, a [Manifest]. The others
// are the manifest's entries in the manifest's order: folders, regular files and symbolic links,
// under paths relative to the home. No entry lies under a file or a link. A link's target is only
// text: it may point anywhere, and is never followed.
//
// A file's size and SHA-256 are those of the bytes in the archive, which differ from the bytes in
// the home in three ways:
//
//   - A database is a snapshot in rollback-journal mode, perhaps without its search index: see
//     [Database].
//   - Unless Secrets is set, secrets are blanked, and [Entry.Blanked] names them. In a .env file the
//     whole value goes: "NAME=", or "# NAME=" where the line was commented out. In config.yaml the
//     secret becomes [REDACTED:NAME] inside its scalar, so a value that holds [Marker] is not a real
//     one. In any other file, and in comments, it becomes [REDACTED:NAME] too.
//   - In config.yaml, a scalar that is bound to the machine becomes a bare word such as
//     __HERMA_PATH_1__ or __HERMA_URL_2__. [Entry.Expand] gives back the exact bytes.
//
// Fields may be added to the manifest within a version. A reader refuses a newer version.
package archive

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// Version is the newest format that this program reads, and the one that it writes.
	Version = 1
	// ManifestName is the first member of an archive.
	ManifestName = "herma-manifest.json"
	// OwnFolder holds files of herma's own folder, and is no part of the home.
	OwnFolder = ".herma-own"
	// Marker starts a blanked secret, outside the values of a .env file.
	Marker = "[REDACTED:"

	maxManifest = 256 << 20
	// maxParsedSize bounds a manifest in memory, where the three bytes "{}," become a whole Entry.
	maxParsedSize = 3 * maxManifest
	// maxPath is the longest path of any system.
	maxPath = 32_767
)

// parsedSize estimates the memory that a piece of a manifest takes once it is parsed, apart from its texts.
func parsedSize(data []byte) int {
	const entry, text = 216, 16
	return entry*bytes.Count(data, []byte("{")) + text*bytes.Count(data, []byte(","))
}

// Manifest says what an archive holds and where it came from.
type Manifest struct {
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	Host    string    `json:"host"`
	// UserHome is the user's home folder, and Home the Hermes home that the paths are relative to.
	UserHome string `json:"userHome"`
	Home     string `json:"home"`
	// Profile is "default" for a root, whose profiles lie under profiles/.
	Profile string `json:"profile"`
	// Secrets, Sessions and Logs say whether these were kept.
	Secrets  bool `json:"secrets"`
	Sessions bool `json:"sessions"`
	Logs     bool `json:"logs"`
	// Excluded is what the user asked to leave out.
	Excluded []string `json:"excluded,omitempty"`
	// Origin is a random name for the home on its machine, which tells apart machines of the same name.
	Origin string `json:"origin,omitempty"`
	// Measures rises whenever the entries tell more about their content, such as Entry.Jobs.
	Measures int `json:"measures,omitzero"`
	// Missing is what should be in the archive and is not. An archive that has any is partial.
	Missing []Omission `json:"missing,omitempty"`
	Entries []Entry    `json:"entries"`
}

// An Omission is something that an archive does not hold.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Type is the kind of an entry.
type Type string

// The types.
const (
	File    Type = "file"
	Dir     Type = "dir"
	Symlink Type = "symlink"
)

// Entry is one member of an archive.
type Entry struct {
	// Path has forward slashes, and is relative to the home.
	Path string `json:"path"`
	Type Type   `json:"type"`
	// Mode has the nine permission bits only.
	Mode    fs.FileMode `json:"mode"`
	ModTime time.Time   `json:"mtime"`
	Size    int64       `json:"size,omitzero"`
	SHA256  string      `json:"sha256,omitempty"`
	// Link is the target of a Symlink.
	Link string `json:"link,omitempty"`
	// RawPath and RawLink carry a name that is not UTF-8 through JSON. Use Path and Link.
	RawPath []byte `json:"rawPath,omitempty"`
	RawLink []byte `json:"rawLink,omitempty"`

	// Database is set for a SQLite database.
	Database *Database `json:"database,omitzero"`
	// Jobs counts the scheduled jobs in the file that do not end by themselves.
	Jobs int64 `json:"jobs,omitzero"`
	// Blanked names the secrets that were taken out. For a .env file they are its variables.
	Blanked      []string      `json:"blanked,omitempty"`
	Placeholders []Placeholder `json:"placeholders,omitempty"`
}

// Database describes a snapshot.
type Database struct {
	// Index holds the statements that made the search index that was left out: virtual tables,
	// views and triggers, in an order in which they can be run. The tables then have to be filled.
	Index []string `json:"index,omitempty"`
	// WAL says that the original was in write-ahead-log mode.
	WAL bool `json:"wal,omitzero"`
	// Sessions and Messages count the rows of a session database.
	Sessions int64 `json:"sessions,omitzero"`
	Messages int64 `json:"messages,omitzero"`
	// Prunable counts the messages that Hermes deletes once they are old, by the UTC date from which their age counts.
	Prunable map[string]int64 `json:"prunable,omitempty"`
	// Text is the bytes of the messages' text, and PrunableText is Prunable for those.
	Text         int64            `json:"text,omitzero"`
	PrunableText map[string]int64 `json:"prunableText,omitempty"`
	// Rows counts those of each table, and PrunableRows is Prunable for each. A session database has only its lasting
	// tables here, and as TABLE.COLUMN the rows that have a value in a lasting column.
	Rows         map[string]int64            `json:"rows,omitempty"`
	PrunableRows map[string]map[string]int64 `json:"prunableRows,omitempty"`
	// PrunedUntil is the last such date whose messages Hermes has deleted.
	PrunedUntil string `json:"prunedUntil,omitempty"`
}

// Placeholder stands for a whole scalar of config.yaml.
type Placeholder struct {
	// Token occurs once in the file.
	Token string `json:"token"`
	// Key is the setting, such as terminal.cwd or custom_providers[0].base_url.
	Key string `json:"key"`
	// Original is the value, and Source its spelling in the file, with any quotes.
	Original string `json:"original"`
	Source   string `json:"source"`
}

// NoteRawNames readies an entry for JSON.
func (e *Entry) NoteRawNames() {
	if !utf8.ValidString(e.Path) {
		e.RawPath = []byte(e.Path)
	}
	if !utf8.ValidString(e.Link) {
		e.RawLink = []byte(e.Link)
	}
}

// UseRawNames gives an entry that was read from JSON its true names.
func (e *Entry) UseRawNames() {
	e.Path, e.Link = cmp.Or(string(e.RawPath), e.Path), cmp.Or(string(e.RawLink), e.Link)
}

// IsOwn reports whether a path is OwnFolder, or lies in it.
func IsOwn(name string) bool { return name == OwnFolder || strings.HasPrefix(name, OwnFolder+"/") }

// Expand puts the originals back into the entry's bytes.
func (e *Entry) Expand(data []byte) []byte {
	for _, p := range e.Placeholders {
		data = bytes.Replace(data, []byte(p.Token), []byte(p.Source), 1)
	}
	return data
}

// Size is the number of bytes in the files.
func (m *Manifest) Size() (size int64) {
	for i := range m.Entries {
		size += m.Entries[i].Size
	}
	return size
}

// Check refuses a manifest whose entries could land outside the folder or on each other.
func (m *Manifest) Check() error {
	if m.Version > Version {
		return fmt.Errorf("its format, version %d, is newer than this herma reads (%d): upgrade herma", m.Version, Version)
	}
	if m.Version < 1 {
		return errors.New("its manifest has no version")
	}
	types := make(map[string]Type, len(m.Entries))
	for _, e := range m.Entries {
		switch {
		case len(e.Path) > maxPath:
			return fmt.Errorf("the path that starts with %.40q is too long", e.Path)
		case !isInside(e.Path):
			return fmt.Errorf("the entry %q would land outside the home", e.Path)
		case types[e.Path] != "" || e.Path == ManifestName:
			return fmt.Errorf("the entry %q occurs twice", e.Path)
		case !e.isWellFormed():
			return fmt.Errorf("the entry %q is not a plain file, folder or link", e.Path)
		}
		types[e.Path] = e.Type
	}
	for _, e := range m.Entries {
		for parent := e.Path; strings.Contains(parent, "/"); {
			parent = parent[:strings.LastIndexByte(parent, '/')]
			if t := types[parent]; t == File || t == Symlink {
				return fmt.Errorf("the entry %q lies under the %s %q, and could land outside the home", e.Path, t, parent)
			}
		}
	}
	return nil
}

// isWellFormed reports whether an entry has a known type, plain permissions, and only the fields of its type.
func (e *Entry) isWellFormed() bool {
	if e.Mode != e.Mode.Perm() || (e.Type == Symlink) != (e.Link != "") {
		return false
	}
	return e.Type == File && e.Size >= 0 || (e.Type == Dir || e.Type == Symlink) && e.Size == 0
}

// isInside reports whether a path is in its one plain spelling, and stays inside the folder that it starts from.
func isInside(name string) bool {
	isPlain := path.Clean(name) == name && filepath.ToSlash(name) == name && !strings.ContainsRune(name, 0)
	return isPlain && name != "." && filepath.IsLocal(name)
}
