package sqlite

// prepareSideFile has nothing to do on Windows, where a new file inherits its folder's access list.
func prepareSideFile(_, _ string) error { return nil }
