package edits

import (
	"path"
	"strconv"
	"strings"

	"herma/internal/base/lists"
)

// A file's key is its path with forward slashes. While the shell's directory is not known, keys
// are relative to a stand-in: nothing for the directory in which the session began, and lost plus
// a number for one that a cd led to.
const lost = "\x00"

// HasDrive reports whether a recorded path is from Windows.
func HasDrive(p string) bool {
	return len(p) >= 3 && p[1] == ':' && (p[2] == '\\' || p[2] == '/')
}

// IsAbs reports whether a recorded path is absolute, whichever system it is from.
func IsAbs(p string) bool { return strings.HasPrefix(p, "/") || HasDrive(p) }

func isRelative(p string) bool { return !IsAbs(p) && !strings.HasPrefix(p, "~") }

// Clean gives a recorded path its one spelling, whichever system it is from.
func Clean(p string) string {
	if HasDrive(p) {
		p = strings.ReplaceAll(p, `\`, "/")
	}
	return path.Clean(p)
}

// join gives the key of a path that was used in a directory.
func join(dir, p string) string {
	switch {
	case !isRelative(p) || dir == "":
		return Clean(p)
	case strings.HasPrefix(dir, lost): // where ".." must not swallow the stand-in
		standIn, below, _ := strings.Cut(dir, "/")
		return standIn + "/" + path.Join(below, p)
	}
	return Clean(dir + "/" + p)
}

// anchor is what a key is relative to. Keys of different anchors may name one file.
func anchor(key string) string {
	switch first, _, _ := strings.Cut(key, "/"); {
	case IsAbs(key):
		return "/"
	case strings.HasPrefix(key, lost) || strings.HasPrefix(key, "~") || first == "..":
		return first
	}
	return ""
}

// shown is the path that a key stands for in the log, without any stand-in.
func shown(key string) string {
	if strings.HasPrefix(key, lost) {
		_, key, _ = strings.Cut(key, "/")
	}
	return key
}

func (t *Tracker) lostDir() string { return lost + strconv.Itoa(t.order) }

// aliases returns the other known files that may be the same file.
func (t *Tracker) aliases(key string) []*file {
	var files []*file
	for _, other := range t.byName[path.Base(key)] {
		if anchor(other) != anchor(key) {
			files = append(files, t.files[other])
		}
	}
	return files
}

// locate returns the key of a path that an edit named. Hermes's resolved path, if it gave one, is
// the truth, and may show where files that were only read really lie.
func (t *Tracker) locate(named, resolved string) string {
	guess := join(t.dir, named)
	if !IsAbs(resolved) {
		return guess
	}
	key := Clean(resolved)
	if key == guess {
		return key
	}
	if dir, ok := strings.CutSuffix(key, "/"+Clean(named)); ok && isRelative(named) && IsAbs(dir) {
		var wrong []string
		for k, f := range t.files {
			// What was read before a command or in an earlier turn may well have been read in the other directory.
			if f.guessed != "" && f.guessedIn == t.dir && (t.isFresh(f) || !IsAbs(t.dir)) {
				wrong = append(wrong, k)
			}
		}
		moved := lists.Map(wrong, t.take)
		for _, f := range moved {
			t.place(join(dir, f.guessed), f)
		}
		t.dir = dir
	} else if f := t.files[guess]; f != nil && (f.turn == t.turn || !IsAbs(guess)) { // a link, or "~"
		t.place(key, t.take(guess))
	}
	return key
}

// take removes what is known under a key that turned out wrong.
func (t *Tracker) take(key string) file {
	f := *t.files[key]
	t.remember(key, &file{prior: unknown})
	t.files[key].order = 0
	return f
}

// place files something under its right key, unless something newer is known there.
func (t *Tracker) place(key string, f file) {
	if there := t.files[key]; there == nil || there.order < f.order {
		turn, order := f.turn, f.order
		f.guessed = ""
		t.remember(key, &f)
		f.turn, f.order = turn, order
	}
}
