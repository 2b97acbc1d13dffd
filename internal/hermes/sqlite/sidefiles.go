package sqlite

import (
	"fmt"
	"sync"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

// ownersVFS returns the name of the SQLite file system through which URI opens every database.
//
// Even a reader makes a -wal and a -shm file, and leaves them behind. The driver would give them to whoever runs
// herma, which locks Hermes out if that is root or a member of its group. This file system makes each side file
// with the owner and the mode of its database, or refuses with CANTOPEN.
var ownersVFS = sync.OnceValue(func() string {
	const name = "herma"
	vfs.Register(name, sideFileVFS{vfs.Find("os").(vfs.VFSFilename)})
	return name
})

type sideFileVFS struct{ vfs.VFSFilename }

// OpenFilename prepares the side files before SQLite opens them. SQLite holds a lock on the database by then, so a
// Hermes that is closing cannot delete them in between.
func (v sideFileVFS) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	var suffixes []string
	switch {
	case flags&vfs.OPEN_WAL != 0:
		suffixes = []string{"-wal", "-shm"}
	case flags&vfs.OPEN_MAIN_JOURNAL != 0 && flags&vfs.OPEN_CREATE != 0:
		suffixes = []string{"-journal"}
	}
	for _, suffix := range suffixes {
		if err := prepareSideFile(name.Database(), name.Database()+suffix); err != nil {
			err = fmt.Errorf("cannot make %s: %w", name.Database()+suffix, err)
			return nil, flags, vfs.SystemError(err, sqlite3.CANTOPEN)
		}
	}
	return v.VFSFilename.OpenFilename(name, flags)
}
