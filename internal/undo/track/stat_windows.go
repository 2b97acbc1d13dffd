package track

import (
	"io/fs"
	"time"
)

// Windows gives none of these without opening the file, so there a file is known by its size and its time.

func inodeOf(fs.FileInfo) uint64 { return 0 }

func ownerOf(fs.FileInfo) (uid, gid int) { return 0, 0 }

func birthOf(string) time.Time { return time.Time{} }

// LinksOf counts the names of a file.
func LinksOf(fs.FileInfo) uint64 { return 1 }
