package fsutil

import "strconv"

// A Name is a path that survives JSON even if it is not UTF-8.
type Name string

// MarshalText writes the name as the inside of a Go string.
func (n Name) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(n))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText is the inverse of MarshalText.
func (n *Name) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = Name(plain)
	return err
}
