package fsutil

// Reserve is the part of a disk of this size that herma leaves free: 5% or 2 GB, whichever is less.
func Reserve(total int64) int64 { return min(total/20, 2<<30) }

// HasRoom reports whether so many bytes can be written into a folder without touching the Reserve.
// It is true if that cannot be told.
func HasRoom(dir string, size int64) bool {
	free, total, err := Space(dir)
	return err != nil || free-size >= Reserve(total)
}
