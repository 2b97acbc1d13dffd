package track

import (
	"io/fs"
	"os"
	"strconv"

	"herma/internal/base/fsutil"
	"herma/internal/record/witness"
)

// modeBits are the parts of a mode that chmod sets.
const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// StateOf is the state of what Lstat found at a path, without a file's Sum.
func StateOf(path string, info fs.FileInfo) witness.State {
	s := witness.State{Mode: info.Mode() & modeBits}
	s.UID, s.GID = ownerOf(info)
	switch info.Mode().Type() {
	case 0:
		s.Kind, s.Size = witness.File, info.Size()
		identity := strconv.AppendUint(make([]byte, 0, 48), inodeOf(info), 36)
		identity = strconv.AppendInt(append(identity, ':'), info.Size(), 36)
		s.Identity = string(strconv.AppendInt(append(identity, ':'), info.ModTime().UnixNano(), 36))
	case fs.ModeDir:
		s.Kind = witness.Folder
	case fs.ModeSymlink:
		target, _ := os.Readlink(path) // if it has just gone, it differs from any link that was there
		s.Kind, s.Mode, s.Target = witness.Link, 0, fsutil.Name(target)
	default:
		return skipped(path, info, whySpecial)
	}
	return s
}

// SkippedState is StateOf for something that tracking skipped.
func SkippedState(path string, info fs.FileInfo) witness.State { return skipped(path, info, "") }

// skipped is the state of something that is not looked into. Its time of birth tells it from a later one that got
// its inode, where the system has such times.
func skipped(path string, info fs.FileInfo, why string) witness.State {
	identity := strconv.FormatUint(inodeOf(info), 36) + ":"
	if born := birthOf(path); !born.IsZero() {
		identity += strconv.FormatInt(born.UnixNano(), 36)
	} else {
		identity += info.Name()
	}
	return witness.State{Kind: witness.Skipped, Identity: identity, NotKept: why}
}
