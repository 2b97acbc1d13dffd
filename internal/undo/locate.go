package undo

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/undo/filehistory"
)

func realDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// locate finds a recorded path on this disk, with no link among its folders.
func locate(h *filehistory.History, recorded string, scope Scope) (string, error) {
	file := filepath.FromSlash(recorded)
	switch name, inside := h.InProject(recorded); {
	case strings.Contains(recorded, "[REDACTED:"):
		return "", errors.New("its path is redacted")
	case scope.Dir == "" && !filepath.IsAbs(file):
		return "", errors.New("the log does not say which folder it is in: name the project's with --dir")
	case scope.Dir == "":
	case !inside || !filepath.IsLocal(filepath.FromSlash(name)):
		return "", errors.New("it is outside the session's project")
	default:
		file = filepath.Join(scope.Dir, filepath.FromSlash(name))
	}
	folder, err := realDir(filepath.Dir(file))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("its folder does not exist")
	}
	if err != nil {
		return "", err
	}
	file = filepath.Join(folder, filepath.Base(file))
	if scope.Dir == "" {
		return file, nil
	}
	name, inside := fsutil.Within(scope.Dir, file)
	if !inside {
		return "", errors.New("a link leads it out of --dir")
	}
	// Hidden files are where programs look for what to run or whom to let in: .git, .ssh, .envrc.
	if !scope.Local && strings.Contains("/"+name, "/.") {
		return "", errors.New("a log from elsewhere may not touch hidden files")
	}
	return file, nil
}
