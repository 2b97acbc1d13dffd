package fsutil

import "io/fs"

// adopt has nothing to do, because a new file inherits its folder's access list.
func adopt(changeable, string) error { return nil }

func isRootsOwn(changeable) bool { return false }

// SameOwner is always true, since herma does not look at owners here.
func SameOwner(_, _ fs.FileInfo) bool { return true }

// BelongsToAnother is always false, for the same reason.
func BelongsToAnother(string) bool { return false }

// OwnerMay is always true, for the same reason.
func OwnerMay(_, _ string, _ Rights) bool { return true }
