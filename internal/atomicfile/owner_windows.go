package atomicfile

// adopt has nothing to do, because a new file inherits its folder's access list.
func adopt(changeable, string) error { return nil }

func isRootsOwn(changeable) bool { return false }
