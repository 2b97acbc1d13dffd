package store

import "herma/internal/base/statefile"

const sourcesFile = "sources.json"

// Source is a database as it was when it was last looked at thoroughly.
type Source struct {
	State string `json:"state"` // of its files
	// Still says that no write can have been under way in that state.
	Still    bool `json:"still"`
	Schema   int  `json:"schema"`
	Sessions int  `json:"sessions"`
	Gone     int  `json:"gone"`
	// Reading is the version of what an import takes from a database. One that was read by another is read again.
	Reading int `json:"reading,omitzero"`
	// LastRow is the id of its latest message when all its sessions were last found recorded.
	// LastRowMark tells that message from another with its id.
	LastRow     int64  `json:"lastRow,omitzero"`
	LastRowMark string `json:"lastRowMark,omitempty"`
	// CaughtUp stands for the database and the record as they were after the last catch-up that left nothing behind.
	CaughtUp string `json:"caughtUp,omitempty"`
}

type sourceList struct {
	Version int               `json:"version"`
	Sources map[string]Source `json:"sources"`
}

// sources is a cache, so one that cannot be read is empty.
func (s *Store) sources() sourceList {
	var list sourceList
	if statefile.LoadIfThere(s.path(sourcesFile), &list, &list.Version, formatVersion) != nil || list.Sources == nil {
		return sourceList{formatVersion, map[string]Source{}}
	}
	return list
}

// Source returns what SetSource noted for the path, or the zero Source.
func (s *Store) Source(path string) Source { return s.sources().Sources[path] }

// SetSource notes the state of a database, which saves looking at it while that lasts.
func (w *Writer) SetSource(path string, source Source) error {
	list := w.sources()
	list.Sources[path] = source
	return statefile.Save(w.path(sourcesFile), list)
}

// Sources returns what SetSource noted, by path.
func (s *Store) Sources() map[string]Source { return s.sources().Sources }
