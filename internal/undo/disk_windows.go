package undo

import (
	"io/fs"
	"os"
)

// A FileInfo on Windows tells neither links nor owners, and a new file takes its folder's rights.

func hardLinked(fs.FileInfo) bool { return false }

func keepOwner(*os.File, fs.FileInfo) error { return nil }
