package undo

import (
	"io/fs"

	"herma/internal/record/witness"
)

func linksOf(fs.FileInfo) uint64 { return 1 }

func setOwner(string, witness.State) error { return nil }
