package filehistory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ReadFile reads a plain file, and follows no link at the end of its path.
func ReadFile(path string) (string, fs.FileInfo, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return "", nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return "", nil, errors.New("it is a link")
	case !info.Mode().IsRegular():
		return "", nil, errors.New("it is not a plain file")
	case info.Size() > maxFile:
		return "", nil, fmt.Errorf("it is over the limit of %d MB", maxFile>>20)
	}
	data, err := os.ReadFile(path)
	return string(data), info, err
}

// maxFile is twice the largest file that a log can prove.
const maxFile = 64 << 20
