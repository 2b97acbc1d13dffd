package fsutil

import (
	"cmp"
	"io"
	"os"
)

// CopyNew copies a file to a path at which there is none yet. The copy is readable by its owner alone.
func CopyNew(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Close())
}

// Head returns at most limit bytes from the start of a regular file. It returns "" for what cannot be read, and for
// any other kind of file, since opening a pipe would wait for its writer.
func Head(path string, limit int64) string {
	if !IsFile(path) {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return string(data)
}
