package undo

import (
	"herma/internal/record/witness"
)

func isClosed(string) bool { return false }

func setOwner(string, witness.State) error { return nil }
